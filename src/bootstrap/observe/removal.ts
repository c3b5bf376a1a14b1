import type { Cluster, Kind } from '../../cluster/client.js';
import { type KubeObject, objectId } from '../../support/kube-object.js';
import { listFluxCrds } from '../execute/finalizers.js';
import { refuseForeign } from '../guards/owner.js';
import {
  anyFlux,
  deployments,
  instanceSelector,
  isFluxPart,
  isKind,
  labelOf,
  namespaceRef,
  ownerOf,
  sourceOf,
} from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import { wasCreatedElsewhere } from '../namespace.js';
import { getAll, rootsOf, survey } from './cluster.js';

export interface Target {
  readonly namespace: string;
  readonly keepNamespace: boolean;
  /** What Git builds to, for names and labels that patches have changed. */
  readonly install?: Install | undefined;
}

/** What uninstalling one instance deletes. */
export interface Removal {
  readonly roots: readonly KubeObject[];
  readonly sources: readonly KubeObject[];
  readonly controllers: readonly KubeObject[];
  /** Services, accounts, policies and roles. */
  readonly parts: readonly KubeObject[];
  readonly definitions: readonly KubeObject[];
  /** The controllers of other instances, for whose sake the CRDs stay. */
  readonly neighbours: readonly KubeObject[];
  readonly namespace: KubeObject | undefined;
  /** A namespace that stays although the user did not ask for that. */
  readonly sparedNamespace: KubeObject | undefined;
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

export async function planRemoval(cluster: Cluster, { namespace, keepNamespace, install }: Target): Promise<Removal> {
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
  const controllers = distinct([
    ...known.controllers,
    ...inNamespace,
    ...named.filter((each) => isKind(each, deployments)),
  ]);
  refuseForeign(controllers);
  const isSelfOwned = (root: KubeObject, owner = ownerOf(root)): boolean =>
    !owner || objectId(owner) === objectId(root);
  const roots = distinct([
    ...named.filter(({ kind }) => kind === 'Kustomization'),
    ...rootsOf(known, namespace).filter((root) => isSelfOwned(root)),
  ]);
  const ours = new Set(controllers.map(objectId));
  const home = known.namespace;
  const isBuilt = install?.objects.some((each) => objectId(each) === objectId(namespaceRef(namespace))) ?? true;
  const isSpared = home && (wasCreatedElsewhere(home) || !isBuilt || (await holdsWorkloads(cluster, namespace, ours)));
  return {
    roots,
    sources: await getAll(cluster, [...roots.map(sourceOf), ...(install ? [install.source] : [])]),
    controllers,
    parts: distinct([...labelled.flat(), ...named.filter(isPart)]),
    definitions,
    neighbours: everyController.filter((each) => !ours.has(objectId(each))),
    namespace: keepNamespace || isSpared ? undefined : home,
    sparedNamespace: !keepNamespace && isSpared ? home : undefined,
  };
}

/** What runs in the namespace would go with it. */
async function holdsWorkloads(cluster: Cluster, namespace: string, controllers: ReadonlySet<string>): Promise<boolean> {
  const found = await Promise.all(workloadKinds.map((kind) => cluster.list(kind, { namespace, metadataOnly: true })));
  return found.flat().some((object) => !controllers.has(objectId(object)) && !isFluxPart(object));
}

function distinct(objects: readonly KubeObject[]): KubeObject[] {
  return [...new Map(objects.map((object) => [objectId(object), object])).values()];
}
