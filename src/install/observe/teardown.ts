import { unlessForbidden } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { getAtAnyVersion } from '../../cluster/served.js';
import { guardAmong } from '../../flux/guard/rules.js';
import {
  helmReleases,
  inventoryEntries,
  isKind,
  kustomizations,
  ownerOf,
  refOfEntry,
  targetsRemoteCluster,
} from '../../flux/objects.js';
import { isExemptFromPruning, prunesOnDeletion } from '../../flux/prune.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { isFluxComponent, isFluxCrd } from '../model/parts.js';
import { withoutOwnMarks } from '../model/protection.js';
import type { Removal, Synced, Teardown } from '../model/removal.js';

/** Kubernetes refuses to delete these. */
const systemNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

/** All that an install's roots sync, at any depth, apart from Flux itself. */
export async function observeTeardown(cluster: ClusterReader, removal: Removal): Promise<Teardown> {
  const { roots, sources, controllers, parts } = removal;
  const flux = new Set([...roots, ...sources, ...controllers, ...parts].map(objectId));
  const homes = [...systemNamespaces, ...[...roots, ...controllers].map(({ metadata }) => metadata.namespace)];
  const isFlux = (object: KubeObject): boolean =>
    flux.has(objectId(object)) ||
    (object.kind === 'Namespace' && homes.includes(object.metadata.name)) ||
    isFluxComponent(object);

  const kept: KubeObject[] = [];
  const seen = new Set(roots.map(objectId));
  const visit = async (kustomization: KubeObject, isKept: boolean): Promise<Synced> => {
    const refs = targetsRemoteCluster(kustomization) ? [] : inventoryEntries(kustomization).map(refOfEntry);
    const unseen = refs.filter((ref) => !flux.has(objectId(ref)) && !isFluxCrd(ref));
    const found = await Promise.all(unseen.map((ref) => getAtAnyVersion(cluster, ref)));
    const isOwn = (object: KubeObject | undefined): object is KubeObject => {
      const owner = object && ownerOf(object);
      const isNew = object !== undefined && !seen.has(objectId(object)) && !isFlux(object);
      return isNew && owner !== undefined && objectId(owner) === objectId(kustomization);
    };
    const own = found.filter(isOwn);
    for (const object of own) seen.add(objectId(object));
    const stays = (object: KubeObject): boolean =>
      isKept ||
      !prunesOnDeletion(kustomization) ||
      isExemptFromPruning(withoutOwnMarks(object)) ||
      (isKind(object, helmReleases) && targetsRemoteCluster(object));
    kept.push(...own.filter(stays));
    const children = await Promise.all(
      own.filter((object) => isKind(object, kustomizations)).map((child) => visit(child, stays(child))),
    );
    return {
      kustomization,
      objects: own.filter((object) => !isKind(object, kustomizations) && !stays(object)),
      children: children.filter((child) => !stays(child.kustomization)),
    };
  };
  const [trees, volumes = []] = await Promise.all([
    Promise.all(roots.map((root) => visit(root, false))),
    unlessForbidden(cluster.list({ apiVersion: 'v1', kind: 'PersistentVolume' })),
  ]);
  return { trees, kept, volumes, guard: guardAmong(parts), losses: [], balancers: [] };
}
