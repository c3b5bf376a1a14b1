import type { Kind } from '../cluster/client.js';
import { cleanPath } from '../spec/repository-path.js';
import { listAt, textAt, valueAt } from '../support/data.js';
import { groupOf, isFluxKind, type KubeObject, type ObjectRef, objectId } from '../support/kube-object.js';
import { remember } from '../support/remember.js';

/** Flux's kinds, and how to read their inventories and ownership. */

export const crds: Kind = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
export const kustomizations: Kind = { apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization' };
export const gitRepositories: Kind = { apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'GitRepository' };
export const helmRepositories: Kind = { apiVersion: gitRepositories.apiVersion, kind: 'HelmRepository' };
export const helmCharts: Kind = { apiVersion: gitRepositories.apiVersion, kind: 'HelmChart' };
export const externalArtifacts: Kind = { apiVersion: gitRepositories.apiVersion, kind: 'ExternalArtifact' };
export const helmReleases: Kind = { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease' };
export const artifactGenerators: Kind = {
  apiVersion: 'source.extensions.fluxcd.io/v1beta1',
  kind: 'ArtifactGenerator',
};
export const claims: Kind = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
export const volumes: Kind = { apiVersion: 'v1', kind: 'PersistentVolume' };
export const statefulSets: Kind = { apiVersion: 'apps/v1', kind: 'StatefulSet' };

/** The labels that name the Kustomization which last applied an object. */
export const ownerLabels = ['kustomize.toolkit.fluxcd.io/name', 'kustomize.toolkit.fluxcd.io/namespace'] as const;

/** kustomize-controller neither applies nor prunes an object that has this annotation, with the value `disabled`. */
export const reconcileSwitch = 'kustomize.toolkit.fluxcd.io/reconcile';

/** kustomize-controller neither applies nor prunes an object that has this annotation, with the value `Ignore`. */
export const applySwitch = 'kustomize.toolkit.fluxcd.io/ssa';
/** Flux does not prune an object that has this annotation or label, with the value `disabled`. */
export const noPruning = 'kustomize.toolkit.fluxcd.io/prune';

export function namespaceRef(name: string): ObjectRef {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
}

export function secretRef(name: string, namespace: string | undefined): ObjectRef {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace } };
}

/** The Secrets with an object's logins, certificates and keys. */
export function credentialsOf(object: KubeObject): ObjectRef[] {
  const holders = [[], ['decryption'], ['kubeConfig'], ['verify']].map((path) => valueAt(object, 'spec', ...path));
  const names = holders.flatMap((holder) =>
    ['secretRef', 'certSecretRef', 'proxySecretRef'].flatMap((field) => textAt(holder, field, 'name') ?? []),
  );
  return names.map((name) => secretRef(name, object.metadata.namespace));
}

export function isKind(object: ObjectRef, kind: Kind): boolean {
  return object.kind === kind.kind && groupOf(object) === groupOf(kind);
}

/** Whether an object is of one of source-controller's kinds. */
export function isSource(object: ObjectRef): boolean {
  return groupOf(object) === groupOf(gitRepositories);
}

export function isTerminating(object: KubeObject | undefined): boolean {
  return object?.metadata.deletionTimestamp !== undefined;
}

/** An ArtifactGenerator has no `suspend`, and is stopped with an annotation. */
export function isSuspended(object: KubeObject): boolean {
  if (!isKind(object, artifactGenerators)) return valueAt(object, 'spec', 'suspend') === true;
  return object.metadata.annotations?.['source.extensions.fluxcd.io/reconcile']?.toLowerCase() === 'disabled';
}

/** Empty where the Secret or the key is absent. */
export function secretText(secret: KubeObject | undefined, key: string): string {
  return Buffer.from(textAt(secret, 'data', key) ?? '', 'base64').toString();
}

/** The clean path that a Kustomization syncs. */
export function pathOf(kustomization: KubeObject): string {
  return cleanPath(textAt(kustomization, 'spec', 'path') ?? '');
}

export function sourceOf(kustomization: KubeObject): ObjectRef {
  return sourceAt(valueAt(kustomization, 'spec', 'sourceRef'), kustomization);
}

/** The source that a reference in `holder` names. */
export function sourceAt(reference: unknown, holder: KubeObject): ObjectRef {
  const part = (name: string): string | undefined => textAt(reference, name) || undefined;
  return {
    apiVersion: gitRepositories.apiVersion,
    kind: part('kind') ?? '',
    metadata: { name: part('name') ?? '', namespace: part('namespace') ?? holder.metadata.namespace },
  };
}

/** The ConfigMap or Secret that an entry of `substituteFrom` or `valuesFrom` in `holder` names. */
export function configAt(reference: unknown, holder: KubeObject): ObjectRef {
  const metadata = { name: textAt(reference, 'name') ?? '', namespace: holder.metadata.namespace };
  return { apiVersion: 'v1', kind: textAt(reference, 'kind') ?? '', metadata };
}

/** Whether an object is a Kustomization or a HelmRelease: one that applies others, and keeps an inventory of them. */
export function isApplier(object: ObjectRef): boolean {
  return isKind(object, kustomizations) || isKind(object, helmReleases);
}

/** Flux Operator's ResourceSets and their inputs. They apply and prune objects too, by templates that we cannot render. */
export function isOperatorObject(object: ObjectRef): boolean {
  return groupOf(object) === 'fluxcd.controlplane.io';
}

export function isConfig(object: ObjectRef): boolean {
  return groupOf(object) === '' && ['ConfigMap', 'Secret'].includes(object.kind);
}

/** As in `StatefulSet.apps`. */
export function groupKindOf(kind: Kind): string {
  return groupOf(kind) ? `${kind.kind}.${groupOf(kind)}` : kind.kind;
}

/** Whether an object is of a kind whose deletion loses data by itself. */
export function isDataKind(object: ObjectRef): boolean {
  const isSnapshot = groupOf(object) === 'snapshot.storage.k8s.io' && !object.kind.endsWith('Class');
  return isSnapshot || [claims, volumes, statefulSets].some((kind) => isKind(object, kind));
}

/** Whether an object has one of kustomize-controller's settings, such as `prune: disabled`, as an annotation or a label. */
export function isMarked({ metadata }: KubeObject, setting: string, value: string): boolean {
  return [metadata.annotations, metadata.labels].some(
    (marks) => textAt(marks, `kustomize.toolkit.fluxcd.io/${setting}`)?.toLowerCase() === value,
  );
}

/** Whether kustomize-controller neither applies nor prunes an object. */
export function isLeftAlone(object: KubeObject): boolean {
  return isMarked(object, 'reconcile', 'disabled') || isMarked(object, 'ssa', 'ignore');
}

export function readyConditionOf(object: KubeObject): unknown {
  return listAt(object, 'status', 'conditions').find((condition) => textAt(condition, 'type') === 'Ready');
}

/** The Kustomization that last applied an object. */
export function ownerOf(object: KubeObject): ObjectRef | undefined {
  const [name, namespace] = ownerLabels.map((label) => object.metadata.labels?.[label]);
  return name && namespace ? { ...kustomizations, metadata: { name, namespace } } : undefined;
}

/** The Kustomization or HelmRelease that applied an object. */
export function parentRefOf(object: KubeObject): ObjectRef | undefined {
  const [name, namespace] = ['name', 'namespace'].map(
    (key) => object.metadata.labels?.[`helm.toolkit.fluxcd.io/${key}`],
  );
  return ownerOf(object) ?? (name && namespace ? { ...helmReleases, metadata: { name, namespace } } : undefined);
}

/** The ids of the objects that a Kustomization or HelmRelease has applied. */
export function inventoryOf(applier: KubeObject): string[] {
  return inventoryEntries(applier).map(({ id }) => id);
}

export interface InventoryEntry {
  readonly id: string;
  /** The API version of the object's manifest, such as `v1`. */
  readonly version: string;
}

export function inventoryEntries(applier: KubeObject): InventoryEntry[] {
  return listAt(applier, 'status', 'inventory', 'entries').map((entry) => ({
    id: (textAt(entry, 'id') ?? '').replaceAll(':', '__'),
    version: textAt(entry, 'v') ?? '',
  }));
}

export function refOfEntry({ id, version }: InventoryEntry): ObjectRef {
  const [, namespace, name = '', group, kind = ''] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(id) ?? [];
  const metadata = { name: name.replaceAll('__', ':'), namespace: namespace || undefined };
  return { apiVersion: group ? `${group}/${version}` : version, kind, metadata };
}

/** The id that an object has if it is cluster-scoped. Manifests and Helm's inventories may give such an object a namespace. */
export function clusterScopedId(id: string): string {
  return id.slice(id.indexOf('_'));
}

/** The served kind that a CRD stores. */
export function kindOfCrd(crd: KubeObject): Kind {
  const served = listAt(crd, 'spec', 'versions').filter((version) => valueAt(version, 'served') === true);
  const version = served.find((candidate) => valueAt(candidate, 'storage') === true) ?? served[0];
  const apiVersion = `${textAt(crd, 'spec', 'group')}/${textAt(version, 'name')}`;
  return { apiVersion, kind: textAt(crd, 'spec', 'names', 'kind') ?? '' };
}

export function distinctObjects<T extends ObjectRef>(objects: readonly T[]): T[] {
  return [...new Map(objects.map((object) => [objectId(object), object])).values()];
}

/** The ids of `roots`, and of the objects in `all` that they apply, at any depth. */
export function treeUnder(roots: readonly KubeObject[], all: readonly KubeObject[]): Set<string> {
  const children = new Map<string, string[]>();
  for (const each of all) {
    const owner = parentRefOf(each);
    if (owner) remember(children, objectId(owner), () => []).push(objectId(each));
  }
  const tree = new Set(roots.map(objectId));
  for (const id of tree) for (const child of children.get(id) ?? []) tree.add(child);
  return tree;
}

/** Whether a Kustomization or HelmRelease applies its objects to another cluster. */
export function targetsRemoteCluster(applier: KubeObject): boolean {
  return valueAt(applier, 'spec', 'kubeConfig') !== undefined;
}

/** Whether an object can affect what Flux applies. */
export function isFluxInput(object: ObjectRef): boolean {
  return isFluxKind(object) || isConfig(object);
}

/** Whether all objects of a kind only record, reflect or run other objects. */
export function isDerivedKind({ kind }: Kind): boolean {
  return /^(Pod|ReplicaSet|ControllerRevision|Event|Endpoints|EndpointSlice|Lease|ComponentStatus)$/.test(kind);
}

/** The start of the name of each Secret in which Helm keeps a revision of a release. */
export const helmRecordPrefix = 'sh.helm.release.v1.';

/** Whether an object is one that comes and goes by itself, so that its deletion is not worth reporting. */
export function isDerived(object: KubeObject): boolean {
  const isScheduled = listAt(object.metadata, 'ownerReferences').some((owner) => textAt(owner, 'kind') === 'CronJob');
  const isHelmRecord = object.kind === 'Secret' && object.metadata.name.startsWith(helmRecordPrefix);
  return isDerivedKind(object) || isScheduled || isHelmRecord;
}
