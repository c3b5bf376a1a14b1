import type { ClusterReader, Kind } from '../../cluster/client.js';
import { type KubeObject, objectId } from '../../support/kube-object.js';
import { wasCreatedElsewhere } from '../model/annotations.js';
import type { Removal } from '../model/facts.js';
import {
  anyFlux,
  deployments,
  distinctObjects,
  instanceSelector,
  isFluxPart,
  isKind,
  labelOf,
  namespaceRef,
  sourceOf,
} from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import { findRoots } from '../model/roots.js';
import { getAll, listFluxCrds, survey } from './cluster.js';

export interface Target {
  readonly namespace: string;
  readonly keepNamespace: boolean;
  /** What Git builds to, for names and labels that patches have changed. */
  readonly install?: Install | undefined;
}

const partKinds: readonly Kind[] = [
  { apiVersion: 'v1', kind: 'Service' },
  { apiVersion: 'v1', kind: 'ServiceAccount' },
  { apiVersion: 'v1', kind: 'ResourceQuota' },
  { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding' },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' },
];

const workloadKinds: readonly Kind[] = [
  deployments,
  { apiVersion: 'apps/v1', kind: 'StatefulSet' },
  { apiVersion: 'apps/v1', kind: 'DaemonSet' },
  { apiVersion: 'batch/v1', kind: 'CronJob' },
  { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
];

export async function observeRemoval(
  cluster: ClusterReader,
  { namespace, keepNamespace, install }: Target,
): Promise<Removal> {
  const labelSelector = instanceSelector(namespace);
  const isPart = (object: KubeObject): boolean =>
    labelOf(object, 'instance') === namespace && partKinds.some((kind) => isKind(object, kind));
  const built = install ? [...install.controllers, ...install.objects.filter(isPart), install.root] : [];
  const [known, everyController, definitions, named, labelled] = await Promise.all([
    survey(cluster, namespace),
    cluster.list(deployments, { labelSelector: anyFlux }),
    listFluxCrds(cluster),
    getAll(cluster, built),
    Promise.all(partKinds.map((kind) => cluster.list(kind, { labelSelector, metadataOnly: true }))),
  ]);

  const inNamespace = everyController.filter(({ metadata }) => metadata.namespace === namespace);
  const controllers = distinctObjects([
    ...known.controllers,
    ...inNamespace,
    ...named.filter((each) => isKind(each, deployments)),
  ]);
  const builtRoots = named.filter(({ kind }) => kind === 'Kustomization');
  const roots = findRoots(
    { ...known, kustomizations: distinctObjects([...builtRoots, ...known.kustomizations]) },
    install,
  );
  const ours = new Set(controllers.map(objectId));
  const { home } = known;
  const isBuilt = install?.objects.some((each) => objectId(each) === objectId(namespaceRef(namespace))) ?? true;
  const isSpared = home && (wasCreatedElsewhere(home) || !isBuilt || (await holdsWorkloads(cluster, namespace, ours)));
  return {
    roots,
    sources: await getAll(cluster, [...roots.map(sourceOf), ...(install ? [install.source] : [])]),
    controllers,
    parts: distinctObjects([...labelled.flat(), ...named.filter(isPart)]),
    definitions,
    neighbours: everyController.filter((each) => !ours.has(objectId(each))),
    namespace: keepNamespace || isSpared ? undefined : home,
    sparedNamespace: !keepNamespace && isSpared ? home : undefined,
  };
}

/** What runs in the namespace would go with it. */
async function holdsWorkloads(
  cluster: ClusterReader,
  namespace: string,
  controllers: ReadonlySet<string>,
): Promise<boolean> {
  const found = await Promise.all(workloadKinds.map((kind) => cluster.list(kind, { namespace, metadataOnly: true })));
  return found.flat().some((object) => !controllers.has(objectId(object)) && !isFluxPart(object));
}
