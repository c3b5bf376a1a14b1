import { textAt, valueAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { describeObject, groupOf, objectId } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import { Dependents, isContainer } from './dependents.js';
import { isDeletedByUninstall, isDeletedByUpgrade } from './helm/release.js';
import { appliedBy } from './inventory.js';
import {
  clusterScopedId,
  groupKindOf,
  helmReleases,
  isApplier,
  isDataKind,
  isKind,
  isLeftAlone,
  isMarked,
  isOperatorObject,
  isSuspended,
  isTerminating,
  kustomizations,
  ownerOf,
  refOfEntry,
  targetsRemoteCluster,
} from './objects.js';
import type { ClusterState, World } from './world.js';
import { isUnreadable, unreadable } from './world.js';

/**
 * How an object comes to be deleted:
 * - `prune`, `upgrade`: it has left the objects of a Kustomization, or of a HelmRelease.
 * - `uninstall`: its HelmRelease is deleted. `reinstall`: the release gets another name, namespace or chart.
 * - `replace`: it is created again, because `force` meets a field that cannot change, or because it is a Helm hook.
 * - `scale`: its StatefulSet gets fewer replicas.
 * - `contents`: it lies in a Namespace or a CRD. `owner`: it is collected with its owner. `claim`: a volume goes with its claim.
 * - `destroy`: the caller deletes it.
 */
export type Via =
  'prune' | 'upgrade' | 'uninstall' | 'reinstall' | 'replace' | 'scale' | 'contents' | 'owner' | 'claim' | 'destroy';

/** An object that Flux sets out to delete. */
export interface Stale {
  readonly ref: ObjectRef;
  /** The Kustomization or HelmRelease that deletes it, or the object that it is deleted with. */
  readonly cause: KubeObject;
  readonly via: Via;
  /** Whether a newer generated object takes its place. */
  readonly isSuperseded?: boolean;
}

export interface Loss extends Omit<Stale, 'ref'> {
  /** The live object's metadata, or only its name if it cannot be read. */
  readonly object: KubeObject;
  /** Whether it is a claim, a volume or a StatefulSet, has contents, or takes such an object with it. */
  readonly holdsData: boolean;
  /** For an object in another cluster: the name of the kubeconfig that leads there. */
  readonly cluster: string | undefined;
}

/** What the change does to an object's protection, before the object may be deleted. */
export interface Unprotected {
  /** The ids of the objects that lose an annotation which keeps Flux or Helm from deleting them. */
  readonly lifted: ReadonlySet<string>;
  /** The manifests that are applied to Kustomizations and HelmReleases, by id. */
  readonly appliers: ReadonlyMap<string, KubeObject>;
  /** Whether Flux goes on reconciling until the change arrives. */
  readonly isUpcoming?: boolean;
}

export type LiveWorld = Pick<World, 'cluster' | 'deleted' | 'prepared' | 'dataKinds'>;

/** Above this many objects of a kind, one list is cheaper than a request for each. */
const maxSingleReads = 10;

/** Tells apart objects of one name in different clusters. */
export function keyOfLoss({ object, cluster }: Pick<Loss, 'object' | 'cluster'>): string {
  return `${cluster ?? ''} ${objectId(object)}`;
}

/** The stale objects that Flux will really delete, and all that is deleted with them or with `world.deleted`. */
export async function findLosses(world: LiveWorld, stale: readonly Stale[], unprotected: Unprotected): Promise<Loss[]> {
  const found = new Map<string, Omit<Loss, 'holdsData'>>();
  const causes = new Map<string, string[]>();
  const dependents = new Dependents(world);
  const given = world.deleted ?? [];
  const excluded = new Set(given.map(objectId));
  // The controllers are stopped by then, so only Kubernetes acts on what the change itself deletes.
  const inert = new Set(excluded);
  let wave = [...stale, ...(await Promise.all(given.map((object) => dependents.of(object)))).flat()];
  while (wave.length > 0) {
    const next: Promise<Stale[]>[] = [];
    for (const { ref: _, ...loss } of await actualOf(world, wave, unprotected)) {
      const { object, cause, cluster, isSuperseded } = loss;
      if (!cluster && excluded.has(objectId(object))) continue;
      remember(causes, keyOfLoss(loss), () => []).push(keyOfLoss({ object: cause, cluster: undefined }));
      if (found.has(keyOfLoss(loss))) continue;
      found.set(keyOfLoss(loss), loss);
      if (inert.has(objectId(cause)) && loss.via === 'contents') inert.add(objectId(object));
      if (cluster || isSuperseded) continue;
      next.push(dependents.of(object, orphansOwned(loss)));
      if (!inert.has(objectId(object))) next.push(finalized(world, object, unprotected));
    }
    wave = (await Promise.all(next)).flat();
  }

  const holders = new Set<string>();
  for (const [key, loss] of found) {
    const { object, cause, via, cluster } = loss;
    // If we may not read an object, or it is in another cluster, we cannot see what lies in it or what it has applied.
    const isOpaque = isUnreadable(object) && (isContainer(object) || isApplier(object));
    const isData = isDataKind(object) || world.dataKinds?.includes(groupKindOf(object));
    if (isData || isOpaque || (await world.cluster.mayHideData?.(object))) holders.add(key);
    if (via === 'contents') holders.add(keyOfLoss({ object: cause, cluster }));
  }
  for (const key of holders) for (const cause of causes.get(key) ?? []) holders.add(cause);
  return [...found]
    .map(([key, loss]) => ({ name: describeObject(loss.object), loss: { ...loss, holdsData: holders.has(key) } }))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ loss }) => loss);
}

/**
 * All that is lost if somebody deletes these objects while Flux runs. Their Kustomizations are suspended first and prune
 * nothing, and their HelmReleases are resumed first and uninstall.
 */
export function lossesOfDeleting(cluster: ClusterState, objects: readonly KubeObject[]): Promise<Loss[]> {
  const isKustomization = (object: KubeObject): boolean => isKind(object, kustomizations);
  const world = { cluster, deleted: objects.filter(isKustomization) };
  const stale = objects.flatMap((ref): Stale[] =>
    isKustomization(ref) ? [] : [{ ref, cause: unreadable(ref), via: 'destroy' }],
  );
  const releases = objects.filter((object) => isKind(object, helmReleases));
  // An empty spec stands for the release once it is resumed.
  const appliers = new Map(releases.map((release) => [objectId(release), { ...release, spec: {} }]));
  return findLosses(world, stale, { lifted: new Set(), appliers });
}

/** Those of the stale objects that exist, and that nothing protects. */
export async function actualOf(
  world: LiveWorld,
  stale: readonly Stale[],
  { lifted, isUpcoming }: Pick<Unprotected, 'lifted' | 'isUpcoming'> = { lifted: new Set() },
): Promise<(Stale & Pick<Loss, 'object' | 'cluster'>)[]> {
  const clusterOf = ({ cause, via }: Stale): string | undefined =>
    ['contents', 'owner', 'claim'].includes(via) ? undefined : remoteClusterOf(cause);
  const local = stale.filter((each) => !clusterOf(each));
  const live = await lookUp(
    world,
    local.map(({ ref }) => ref),
  );
  return stale.flatMap((each) => {
    const { ref, cause, via } = each;
    const cluster = clusterOf(each);
    const object = cluster ? unreadable(ref) : live.get(objectId(ref));
    if (!object || isTerminating(object)) return [];
    const isLifted = lifted.has(objectId(object));
    const isOwn = (): boolean => isLastAppliedBy(cause, object) || (isUpcoming === true && mayRelabel(cause, object));
    const rules: Partial<Record<Via, () => boolean>> = {
      prune: () => isOwn() && (isLifted || !isExemptFromPruning(object)),
      upgrade: () => isLifted || isDeletedByUpgrade(object),
      uninstall: () => isLifted || isDeletedByUninstall(object),
      reinstall: () => isLifted || isDeletedByUninstall(object),
    };
    return (rules[via]?.() ?? true) ? { ...each, object, cluster } : [];
  });
}

/** The metadata of the objects that exist, by the id of each reference. Requests grow with the number of kinds. */
export async function lookUp(
  { cluster, prepared }: LiveWorld,
  refs: readonly ObjectRef[],
): Promise<Map<string, KubeObject>> {
  const byKind = new Map<string, ObjectRef[]>();
  for (const ref of refs) remember(byKind, `${groupOf(ref)} ${ref.kind}`, () => []).push(ref);
  const found = new Map<string, KubeObject>();
  const read = async ([first, ...others]: readonly ObjectRef[]): Promise<void> => {
    if (!first) return;
    const listed = others.length >= maxSingleReads ? await cluster.metadataOf(first) : undefined;
    const byId = new Map(listed?.map((object) => [objectId(object), object]));
    const find = async (ref: ObjectRef): Promise<void> => {
      const id = objectId(ref);
      const object = listed ? (byId.get(id) ?? byId.get(clusterScopedId(id))) : await cluster.get(ref);
      if (object) found.set(id, prepared?.(object) ?? object);
    };
    await Promise.all([first, ...others].map(find));
  };
  await Promise.all([...byKind.values()].map(read));
  return found;
}

/** What the finalizer of a Kustomization, a HelmRelease or a ResourceSet deletes. */
async function finalized({ cluster }: LiveWorld, deleted: KubeObject, { appliers }: Unprotected): Promise<Stale[]> {
  const cause = isApplier(deleted) || isOperatorObject(deleted) ? await cluster.get(deleted) : undefined;
  if (!cause) return [];
  // Its parent may or may not update it before it is deleted.
  const versions = [cause, appliers.get(objectId(cause)) ?? cause];
  const acts = versions.some((each) => !isSuspended(each) && (!isKind(each, kustomizations) || prunesOnDeletion(each)));
  const via = isKind(cause, kustomizations) ? 'prune' : isKind(cause, helmReleases) ? 'uninstall' : 'owner';
  return acts ? (await appliedBy(cause, cluster)).map((entry) => ({ ref: refOfEntry(entry), cause, via })) : [];
}

function orphansOwned({ cause, via }: Pick<Stale, 'cause' | 'via'>): boolean {
  return via.endsWith('install') && textAt(cause, 'spec', 'uninstall', 'deletionPropagation') === 'orphan';
}

function remoteClusterOf(applier: KubeObject): string | undefined {
  const name = (field: string): string | undefined => textAt(applier, 'spec', 'kubeConfig', field, 'name');
  return targetsRemoteCluster(applier)
    ? `${applier.metadata.namespace}/${name('secretRef') ?? name('configMapRef') ?? ''}`
    : undefined;
}

/** A Kustomization prunes only the objects that it was the last to apply. */
function isLastAppliedBy(kustomization: KubeObject, object: KubeObject): boolean {
  const owner = ownerOf(object);
  return isUnreadable(object) || (owner !== undefined && objectId(owner) === objectId(kustomization));
}

/** Two Kustomizations that declare one object take it from each other at every reconciliation. */
function mayRelabel(kustomization: KubeObject, object: KubeObject): boolean {
  return ownerOf(object) !== undefined && !isSuspended(kustomization) && !isMarked(object, 'ssa', 'ifnotpresent');
}

export function isExemptFromPruning(object: KubeObject): boolean {
  return isMarked(object, 'prune', 'disabled') || isLeftAlone(object);
}

/** Whether deleting a Kustomization prunes its inventory, provided that it is not suspended. */
export function prunesOnDeletion(kustomization: KubeObject): boolean {
  const policy = textAt(kustomization, 'spec', 'deletionPolicy') ?? 'MirrorPrune';
  return policy === 'MirrorPrune' ? valueAt(kustomization, 'spec', 'prune') === true : policy !== 'Orphan';
}
