import { isDeepStrictEqual } from 'node:util';
import type { Guard } from '../../spec/guard.js';
import { patternOf } from '../../spec/object-patterns.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, isFluxKind, objectId } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import type { Deletion } from '../compare.js';
import { readersOf } from '../graph.js';
import { isDeletedByUninstall, isDeletedByUpgrade } from '../helm/release.js';
import { appliedBy, Inventory } from '../inventory.js';
import {
  claims,
  clusterScopedId,
  helmCharts,
  helmReleases,
  inventoryEntries,
  inventoryOf,
  isApplier,
  isKind,
  isSuspended,
  isTerminating,
  kustomizations,
  parentRefOf,
  readyConditionOf,
  refOfEntry,
  statefulSets,
  targetsRemoteCluster,
} from '../objects.js';
import type { Loss, Stale } from '../prune.js';
import { findLosses, isExemptFromPruning } from '../prune.js';
import type { ClusterState } from '../world.js';
import { approval, guardedKinds, isExempt, isGuarded } from './rules.js';

/** What the deletion guard holds in a cluster now. A policy keeps no record, so it is worked out from Flux's objects. */

export interface Held {
  readonly object: KubeObject;
  /** The Flux object that wants the change. */
  readonly by: KubeObject;
  /** Flux does not try a `forgotten` deletion again, so it takes more than an approval. */
  readonly what: 'deletion' | 'forgotten' | 'update';
}

export interface Holdings {
  readonly held: readonly Held[];
  /** Objects that are not held, and that carry an approval. */
  readonly approved: readonly KubeObject[];
}

const denials = /guard holds the (deletion|update) of (\S+), since/g;

/** The objects whose deletion or update the guard may hold. It takes one list for each guarded kind. */
export async function listGuarded(guard: Guard, cluster: ClusterState): Promise<KubeObject[]> {
  const lists = guardedKinds(guard).map(async ({ group, kind }) => {
    const named = { apiVersion: group ? `${group}/v1` : 'v1', kind };
    return isFluxKind(named) ? cluster.list(named) : ((await cluster.metadataOf(named)) ?? []);
  });
  const sources = [helmCharts, { ...helmCharts, kind: 'OCIRepository' }].map((kind) => cluster.list(kind));
  return (await Promise.all([...lists, ...sources])).flat();
}

export async function findHeld(guard: Guard, cluster: ClusterState): Promise<Holdings> {
  const objects = await listGuarded(guard, cluster);
  const byPattern = new Map(objects.map((object) => [patternOf(object), object]));
  const byId = new Map(objects.map((object) => [objectId(object), object]));

  const reported = objects.flatMap((by) =>
    [...messagesOf(by).matchAll(denials)].flatMap(([, what, pattern = '']): Held[] => {
      const object = byPattern.get(pattern);
      return object ? [{ object, by, what: what === 'update' ? 'update' : 'deletion' }] : [];
    }),
  );
  const stuck = objects.filter(isStuck).flatMap((by) =>
    inventoryOf(by).flatMap((id): Held[] => {
      const object = byId.get(id) ?? byId.get(clusterScopedId(id));
      return object && isGuarded(guard, object) && isDeletedBy(by, object) ? [{ object, by, what: 'deletion' }] : [];
    }),
  );
  const inventories = new Map<KubeObject, Inventory>();
  const forgotten = objects.flatMap((object): Held[] => {
    const by = byId.get(objectId(parentRefOf(object) ?? object));
    if (!by || by === object || !isGuarded(guard, object) || !hasPruned(by) || !isDeletedBy(by, object)) return [];
    const inventory = remember(inventories, by, () => new Inventory(inventoryEntries(by)));
    return inventory.entriesOf(object).length === 0 ? [{ object, by, what: 'forgotten' }] : [];
  });
  const renamed = objects.filter(holdsBackChart).map((object): Held => ({ object, by: object, what: 'update' }));

  const found = [...reported, ...stuck, ...forgotten, ...renamed].filter(({ object }) => !isTerminating(object));
  const held = new Map(found.map((each) => [objectId(each.object), each]));
  const approved = objects.filter(
    (each) => each.metadata.annotations?.[approval] && !isTerminating(each) && !held.has(objectId(each)),
  );
  return { held: [...held.values()].sort((a, b) => (patternOf(a.object) < patternOf(b.object) ? -1 : 1)), approved };
}

/** All that is lost if these are let through. For an update, that is all that it may cost. */
export async function lossesOfHeld(held: readonly Held[], cluster: ClusterState): Promise<Loss[]> {
  const stale = held.map(async ({ object, by, what }): Promise<Stale[]> => {
    if (what !== 'update') return [{ ref: object, cause: by, via: 'destroy' }];
    const prefix = new RegExp(`-${object.metadata.name.replaceAll('.', '\\.')}-\\d+$`);
    const isItsClaim = ({ metadata }: KubeObject): boolean =>
      metadata.namespace === object.metadata.namespace && prefix.test(metadata.name);
    if (isKind(object, statefulSets))
      return ((await cluster.metadataOf(claims)) ?? [])
        .filter(isItsClaim)
        .map((ref) => ({ ref, cause: object, via: 'scale' }));
    const uninstalled = (await releasesBehind(object, cluster)).map(async (cause) =>
      (await appliedBy(cause, cluster)).map((entry): Stale => ({ ref: refOfEntry(entry), cause, via: 'reinstall' })),
    );
    return (await Promise.all(uninstalled)).flat();
  });
  return findLosses({ cluster }, (await Promise.all(stale)).flat(), { lifted: new Set(), appliers: new Map() });
}

/** What Flux deletes at its next attempt, once `guard` gives way to a `successor` that holds less, or to none. */
export async function releasedBy(
  successor: Guard | undefined,
  guard: Guard,
  cluster: ClusterState,
): Promise<Deletion[]> {
  if (isDeepStrictEqual(guard, successor)) return [];
  const staysHeld = ({ object, what }: Held): boolean => {
    if (!successor) return false;
    if (isApplier(object)) return inventoryEntries(object).some((entry) => isGuarded(successor, refOfEntry(entry)));
    return what === 'update' ? !isExempt(successor, object) : isGuarded(successor, object);
  };
  const released = (await findHeld(guard, cluster)).held.filter(
    (each) => each.what !== 'forgotten' && !staysHeld(each),
  );
  return (await lossesOfHeld(released, cluster)).map((loss) => ({
    ...loss,
    via: loss.via === 'destroy' ? 'prune' : loss.via,
    holdsData: loss.holdsData || isGuarded(guard, loss.object),
    isShared: false,
    returnsWith: undefined,
  }));
}

/** The releases that an update to a HelmRelease, or to the source of a chart, may reinstall. */
export async function releasesBehind(object: KubeObject, cluster: ClusterState): Promise<KubeObject[]> {
  return isKind(object, helmReleases) ? [object] : readersOf([object], await cluster.list(helmReleases));
}

export function describeHeld({ object, by, what }: Held): string {
  const cause = by === object ? 'whose chart has a new name' : `by ${describeObject(by)}`;
  // An object that was orphaned on purpose looks the same as one whose deletion Flux has given up.
  const doubt = what === 'forgotten' ? ', which has left it behind' : '';
  return `${what === 'update' ? 'Update' : 'Deletion'} of ${patternOf(object)}, ${cause}${doubt}`;
}

function messagesOf(object: KubeObject): string {
  const failures = listAt(object, 'status', 'conditions').filter((each) => textAt(each, 'status') === 'False');
  return failures.map((each) => textAt(each, 'message')).join('\n');
}

/** Whether an applier cannot get rid of its objects. Flux does not say why. */
function isStuck(object: KubeObject): boolean {
  const reasons = listAt(object, 'status', 'conditions').map((each) => textAt(each, 'reason'));
  return isApplier(object) && !isSuspended(object) && (isTerminating(object) || reasons.includes('UninstallFailed'));
}

/** Whether an applier's inventory is that of its last attempt, and it has tried to delete all else. */
function hasPruned(applier: KubeObject): boolean {
  const ready = readyConditionOf(applier);
  const hasApplied =
    textAt(ready, 'status') === 'True' ||
    ['PruneFailed', 'HealthCheckFailed', 'UpgradeFailed'].includes(textAt(ready, 'reason') ?? '');
  const prunes = isKind(applier, helmReleases) || valueAt(applier, 'spec', 'prune') === true;
  return (
    hasApplied && prunes && valueAt(applier, 'status', 'inventory') !== undefined && !targetsRemoteCluster(applier)
  );
}

function isDeletedBy(applier: KubeObject, object: KubeObject): boolean {
  // An operator may copy the labels of its resource to the objects that it makes. A hook is in no inventory.
  if (listAt(object.metadata, 'ownerReferences').length > 0 || object.metadata.annotations?.['helm.sh/hook'])
    return false;
  if (objectId(parentRefOf(object) ?? object) !== objectId(applier)) return false;
  if (isKind(applier, kustomizations)) return !isExemptFromPruning(object);
  return !isKind(object, helmCharts) && (isStuck(applier) ? isDeletedByUninstall : isDeletedByUpgrade)(object);
}

/** source-controller reports the chart that it has built in a condition, which the guard lets through. */
function holdsBackChart(object: KubeObject): boolean {
  const built = /^(?:packaged|pulled) '([^']+)' chart/.exec(textAt(readyConditionOf(object), 'message') ?? '')?.[1];
  return (
    isKind(object, helmCharts) &&
    built !== undefined &&
    built !== (textAt(object, 'status', 'observedChartName') ?? built)
  );
}
