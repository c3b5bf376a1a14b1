import { isDeepStrictEqual } from 'node:util';
import { unlessForbidden } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { listServed } from '../../cluster/served.js';
import {
  crds,
  distinctObjects,
  isKind,
  isTerminating,
  kustomizations,
  namespaceRef,
  sourceOf,
} from '../../flux/objects.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import { definitionOf } from '../model/definitions.js';
import type { Facts, Live } from '../model/facts.js';
import type { Install, SyncedInstall } from '../model/install.js';
import { syncObjectsOf } from '../model/install.js';
import { anyFlux, instanceSelector, isFluxPart, labelOf } from '../model/parts.js';
import { recordIn } from '../model/record.js';
import type { Instance } from '../model/roots.js';
import { findRoots } from '../model/roots.js';
import { getAll } from './cluster.js';

/** Looks up the install's objects, and `others` beside them. */
export async function observeLive(
  cluster: ClusterReader,
  instance: Instance,
  { install, former }: { readonly install: Install; readonly former: SyncedInstall | undefined },
  others: readonly ObjectRef[],
): Promise<Live> {
  const { namespace, home } = instance;
  const rootNamespace = install.root?.metadata.namespace ?? namespace;
  const besideRoot = rootNamespace === namespace ? [] : await listServed(cluster, kustomizations, rootNamespace);
  const candidates = distinctObjects([...instance.kustomizations, ...besideRoot]);
  const surveyed = [...(home ? [home] : []), ...instance.controllers, ...candidates];
  const ids = new Set(surveyed.map(objectId));

  const roots = findRoots({ ...instance, kustomizations: candidates }, install, former);
  const namespaces = install.objects.flatMap(({ metadata }) =>
    metadata.namespace ? namespaceRef(metadata.namespace) : [],
  );
  const mayExist = (ref: ObjectRef): boolean =>
    home !== undefined || (ref.metadata.namespace !== namespace && objectId(ref) !== objectId(namespaceRef(namespace)));
  const wanted = [...install.objects, ...namespaces, ...others];
  const record = recordIn(home);
  const isUnseen = (ref: ObjectRef): boolean => !ids.has(objectId(ref)) && mayExist(ref);
  const parts = install.objects.filter((object) => home && isUnseen(object) && isFluxPart(object));
  const partIds = new Set(parts.map(objectId));
  const rest = [...(record?.objects ?? []), ...wanted, ...roots.map(sourceOf)].filter(
    (ref) => isUnseen(ref) && !partIds.has(objectId(ref)),
  );
  const found = await Promise.all([readParts(cluster, parts), getAll(cluster, rest)]);
  return liveOf([...surveyed, ...found.flat()], { ...instance, kustomizations: candidates }, install, wanted, former);
}

/** Builds `Live` from the objects that were read. `wanted` are those that a run may write, and their namespaces. */
export function liveOf(
  found: readonly KubeObject[],
  instance: Instance,
  install: Install,
  wanted: readonly ObjectRef[],
  former?: SyncedInstall,
): Live {
  const terminating = found.filter(isTerminating);
  const goingIds = new Set(terminating.map(objectId));
  const stays = (object: KubeObject): boolean =>
    !isTerminating(object) &&
    !goingIds.has(objectId(namespaceRef(object.metadata.namespace ?? ''))) &&
    !definitionOf(object, terminating);
  const objects = new Map(found.filter(stays).map((object) => [objectId(object), object]));
  const wantedIds = new Set(wanted.map(objectId));
  const roots = findRoots({ ...instance, kustomizations: instance.kustomizations.filter(stays) }, install, former);
  return {
    find: (ref) => objects.get(objectId(ref)),
    terminating: terminating.filter((object) => wantedIds.has(objectId(object))),
    controllers: instance.controllers.filter(stays),
    roots,
    formerRoots: roots.filter((root) => !install.root || objectId(root) !== objectId(install.root)),
  };
}

/** Whether the install is unchanged since it was observed. Changes to an object's status do not count. */
export async function isAsObserved(cluster: ClusterReader, { spec, install, live, secrets }: Facts): Promise<boolean> {
  const home = namespaceRef(spec.install.namespace);
  const refs = [home, ...syncObjectsOf(install), ...live.roots, ...install.controllers, ...secrets];
  const fingerprint = (object: KubeObject | undefined): unknown => {
    const { uid, generation, resourceVersion, deletionTimestamp } = object?.metadata ?? {};
    return [uid, generation ?? resourceVersion, deletionTimestamp];
  };
  const isSame = async (ref: ObjectRef): Promise<boolean> =>
    isDeepStrictEqual(fingerprint(await cluster.get(ref, { metadataOnly: true })), fingerprint(live.find(ref)));
  // If the namespace was absent, checking that it still is suffices.
  return (await Promise.all((live.find(home) ? distinctObjects(refs) : [home]).map(isSame))).every(Boolean);
}

/** Reads Flux's own objects with one list for each kind, which takes far fewer requests than a get for each. */
async function readParts(cluster: ClusterReader, wanted: readonly KubeObject[]): Promise<KubeObject[]> {
  const groups = new Map<string, KubeObject[]>();
  for (const object of wanted) {
    const place = [object.apiVersion, object.kind, object.metadata.namespace, labelOf(object, 'instance')].join();
    remember(groups, place, () => []).push(object);
  }
  const reads = [...groups.values()].map(async (group) => {
    const listed = await listGroup(cluster, group);
    const ids = new Set(listed.map(objectId));
    const unlisted = group.filter((each) => !ids.has(objectId(each)));
    return [...listed, ...(await getAll(cluster, unlisted))];
  });
  return (await Promise.all(reads)).flat();
}

/** Lists objects of one kind by Flux's labels, and so misses any that have lost them. */
async function listGroup(cluster: ClusterReader, group: readonly KubeObject[]): Promise<KubeObject[]> {
  const [first, second] = group;
  if (!first || !second) return [];
  // The instances on a cluster share its CRDs, so those may have the label of another.
  const labelSelector = isKind(first, crds) ? anyFlux : instanceSelector(labelOf(first, 'instance') ?? '');
  const listed = await unlessForbidden(cluster.list(first, { labelSelector, namespace: first.metadata.namespace }));
  const ids = new Set(group.map(objectId));
  return listed?.filter((each) => ids.has(objectId(each))) ?? [];
}
