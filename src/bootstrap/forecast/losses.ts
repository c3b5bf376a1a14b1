import { hasStatus } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { textAt, valueAt } from '../../support/data.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeId, objectId } from '../../support/kube-object.js';
import {
  crds,
  helmReleases,
  inventoryEntries,
  isKind,
  isSuspended,
  isTerminating,
  kindOfCrd,
  kustomizations,
  labelOf,
  ownerOf,
  refOfEntry,
} from '../model/flux-objects.js';
import type { Loss } from '../model/forecast.js';
import { isSparedByUser } from '../model/protection.js';
import { getAtAnyVersion } from '../observe/cluster.js';
import { contentsOf } from '../observe/contents.js';

/** An object that a Kustomization has applied, and will no longer find in its build. */
export interface Stale {
  readonly ref: ObjectRef;
  readonly owner: KubeObject;
  readonly isSuperseded?: boolean;
  readonly isShared?: boolean;
  /** Set for a HelmRelease that stays, but may be given another release. */
  readonly becomes?: KubeObject;
}

/** Which of them Flux will really delete, and all that goes with those. */
export async function followLosses(cluster: ClusterReader, stale: readonly Stale[]): Promise<Loss[]> {
  const losses = new Map<string, Loss>();
  const lose = async (loss: Loss): Promise<void> => {
    const { object } = loss;
    if (losses.has(objectId(object)) || isTerminating(object)) return;
    losses.set(objectId(object), loss);
    if (isKind(object, kustomizations) && !isSuspended(object) && prunesOnDeletion(object)) {
      await Promise.all(inventoryEntries(object).map((entry) => prune({ ref: refOfEntry(entry), owner: object })));
    } else if (isKind(object, helmReleases) && !isSuspended(object)) await uninstall(object);
    else if (object.kind === 'Namespace' || isKind(object, crds)) {
      const contents =
        object.kind === 'Namespace'
          ? await contentsOf(cluster, object.metadata.name)
          : await cluster.list(kindOfCrd(object), { metadataOnly: true });
      await Promise.all(
        contents.map(async (each) =>
          lose({ object: (hasConsequences(each) && (await look(cluster, each, object))) || each, cause: object }),
        ),
      );
    }
  };
  const uninstall = async (release: KubeObject): Promise<void> => {
    const found = await Promise.all(
      inventoryEntries(release).map((entry) => look(cluster, refOfEntry(entry), release)),
    );
    // Helm never deletes what a chart has under crds/, and its labels are only on what it does manage.
    const goes = (object: KubeObject): boolean =>
      object.metadata.annotations?.['helm.sh/resource-policy'] !== 'keep' &&
      !(isKind(object, crds) && labelOf(object, 'managedBy') !== 'Helm');
    await Promise.all(found.flatMap((object) => (object && goes(object) ? lose({ object, cause: release }) : [])));
  };
  const prune = async ({ ref, owner, isSuperseded = false, isShared = false, becomes }: Stale): Promise<void> => {
    const object = await look(cluster, ref, owner);
    if (object && becomes) return releaseOf(object) === releaseOf(becomes) ? undefined : lose({ object, cause: owner });
    const applier = object && ownerOf(object);
    // One that could not be read has no uid.
    const isOwned = object?.metadata.uid === undefined || (applier && objectId(applier) === objectId(owner));
    if (object && isOwned && !isSparedByUser(object)) await lose({ object, cause: owner, isSuperseded, isShared });
  };
  await Promise.all(stale.map(prune));
  return [...losses].sort(([a], [b]) => describeId(a).localeCompare(describeId(b))).map(([, loss]) => loss);
}

/** One that we may not read, or that its applier keeps in another cluster, is taken to exist. */
async function look(
  cluster: ClusterReader,
  { apiVersion, kind, metadata }: ObjectRef,
  applier: KubeObject,
): Promise<KubeObject | undefined> {
  const ref = { apiVersion, kind, metadata: { name: metadata.name, namespace: metadata.namespace } };
  if (valueAt(applier, 'spec', 'kubeConfig') !== undefined) return ref;
  return getAtAnyVersion(cluster, ref).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    return ref;
  });
}

function hasConsequences(object: KubeObject): boolean {
  return isKind(object, kustomizations) || isKind(object, helmReleases);
}

/** Unless it is suspended. */
export function prunesOnDeletion(kustomization: KubeObject): boolean {
  const policy = textAt(kustomization, 'spec', 'deletionPolicy') ?? 'MirrorPrune';
  return policy === 'MirrorPrune' ? valueAt(kustomization, 'spec', 'prune') === true : policy !== 'Orphan';
}

/** helm-controller uninstalls a release whose name or namespaces change. */
function releaseOf(release: KubeObject): string {
  const { name, namespace } = release.metadata;
  const [given, target, storage] = ['releaseName', 'targetNamespace', 'storageNamespace'].map((field) =>
    textAt(release, 'spec', field),
  );
  return [given ?? (target ? `${target}-${name}` : name), target ?? namespace, storage ?? namespace].join(' ');
}
