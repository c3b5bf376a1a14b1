import { isDeepStrictEqual } from 'node:util';
import { textAt, valueAt } from '../support/data.js';
import type { Explanation } from '../support/errors.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { isFluxKind, objectId } from '../support/kube-object.js';
import type { Render } from './controller.js';
import { doubtOnUpgrade } from './helm/doubts.js';
import { appliedBy, Inventory, stemOf } from './inventory.js';
import type { InventoryEntry } from './objects.js';
import {
  distinctObjects,
  helmReleases,
  isKind,
  isOperatorObject,
  readyConditionOf,
  refOfEntry,
  targetsRemoteCluster,
} from './objects.js';
import { hasPlaceholder } from './placeholders.js';
import type { Stale, Via } from './prune.js';
import { actualOf } from './prune.js';
import type { Pair, Renders } from './renders.js';
import { failedToApply } from './renders.js';
import { isForced, replacements } from './replace.js';
import { Unrendered } from './unrendered.js';
import type { World } from './world.js';

/** An object that differs between an applier's two renders. */
export interface Update {
  readonly before: KubeObject | undefined;
  readonly after: KubeObject;
  /** The name that it has in the cluster, or that its predecessor has, if it is generated. */
  readonly liveRef: ObjectRef | undefined;
  /** The manifest of that predecessor. */
  readonly predecessor: KubeObject | undefined;
}

/** What a Kustomization or HelmRelease does when its inputs change. */
export interface Effect {
  readonly updates: readonly Update[];
  /** The manifests that leave its render, whether or not it deletes their objects. */
  readonly dropped: readonly KubeObject[];
  readonly stale: readonly Stale[];
  /** Why it gives no objects, or why it may delete more than `stale`. */
  readonly problem?: Unrendered | undefined;
  /** What it could delete, for all that we know. */
  readonly atStake?: readonly ObjectRef[];
}

export const noEffect: Effect = { updates: [], dropped: [], stale: [] };

export interface Surroundings {
  readonly world: World;
  /** Whether any Kustomization or HelmRelease reads this ConfigMap or Secret. */
  isRead(ref: ObjectRef): boolean;
  renderAsSynced(live: KubeObject): Promise<Render | Unrendered>;
}

/** Compares an applier's two renders with each other, and with its inventory. */
export async function effectOf(pair: Pair, renders: Renders, surroundings: Surroundings): Promise<Effect> {
  const { applier } = pair.after;
  const { world } = surroundings;
  const inventory = new Inventory(await appliedBy(pair.live ?? applier, world.cluster));
  const isRelease = isKind(applier, helmReleases);
  const prunes = isRelease || valueAt(applier, 'spec', 'prune') === true;
  const staleOf = (entries: readonly InventoryEntry[], via: Via): Stale[] =>
    entries.map((entry) => ({ ref: refOfEntry(entry), cause: applier, via }));
  const deletable = async (entries: readonly InventoryEntry[]): Promise<ObjectRef[]> =>
    prunes ? (await actualOf(world, staleOf(entries, isRelease ? 'upgrade' : 'prune'))).map(({ ref }) => ref) : [];
  // A Kustomization that does not prune may still replace objects, or change the inputs of others that do.
  const atStake = inventory.entries
    .map(refOfEntry)
    .filter((ref) => prunes || isForced(applier) || isFluxKind(ref) || surroundings.isRead(ref));
  const unknown = (reason: Explanation): Unrendered => new Unrendered('unknown', reason);

  const { after, reinstalls, isPartial } = renders;
  const uninstalled = reinstalls ? staleOf(inventory.entries, 'reinstall') : [];
  if (after instanceof Unrendered) {
    const problem = reinstalls ? undefined : await problemOf(pair, renders.before, after, surroundings);
    return { ...noEffect, stale: uninstalled, problem, atStake: problem?.verdict === 'invalid' ? [] : atStake };
  }
  const before = renders.before instanceof Unrendered ? undefined : renders.before;
  inventory.match(before?.objects ?? []);
  const { updates, dropped } = differences(applier, before, after, inventory);
  if (reinstalls) return { updates, dropped, stale: uninstalled };

  const successors = new Set(after.objects.map((object) => stemOf(objectId(object), applier)));
  const hasSuccessor = ({ id }: InventoryEntry): boolean => successors.has(stemOf(id, applier) ?? id);
  const unaccounted = new Set(before ? inventory.without(before.objects) : []);
  const lost = prunes ? inventory.without(after.objects) : [];
  // An entry that neither render has is deleted without the change too, unless it is a chart's Job whose name we cannot compute.
  const going = lost.filter((entry) => !unaccounted.has(entry) || (isRelease && hasSuccessor(entry)));
  const strays = isPartial ? [] : lost.filter((entry) => unaccounted.has(entry) && !hasSuccessor(entry));
  const unnamed = updates.filter((each) => !each.before && hasPlaceholder(objectId(each.after)));
  const isUnsure = (entry: InventoryEntry): boolean =>
    unnamed.some(({ after }) => after.kind === refOfEntry(entry).kind);
  // An object that stays may fit the entry of one that is dropped, if we can compute neither name.
  const contested = dropped
    .flatMap((object) => (hasPlaceholder(objectId(object)) ? inventory.entriesOf(object) : []))
    .filter((entry) => !lost.includes(entry));
  const [replaced, undecided] = await replacements(pair, updates, after, inventory, world);

  const doubts: [Explanation | undefined | false, readonly ObjectRef[]][] = [
    [isRelease && inventory.entries.length > 0 && doubtOnUpgrade(applier, before, after, inventory), atStake],
    [
      { summary: 'A name has an encrypted value that changes, or a variable that cannot be read here' },
      await deletable([...going.filter(isUnsure), ...contested]),
    ],
    [{ summary: 'Only a dry run in its cluster can tell whether spec.force replaces an object' }, undecided],
    [
      { summary: 'It changes objects that apply and prune others in ways that are not modelled' },
      unfollowedIn(applier, updates),
    ],
  ];
  const misread = await misreadAmong(await deletable(strays), pair, inventory, surroundings);
  doubts.push([{ summary: 'Its inventory has objects that its sources do not seem to give' }, misread]);
  const raised = doubts.filter(([reason, objects]) => reason && objects.length > 0);
  const reason = raised[0]?.[0];
  const pruned = going
    .filter((entry) => !isUnsure(entry))
    .flatMap((entry) =>
      staleOf([entry], isRelease ? 'upgrade' : 'prune').map((each) => ({ ...each, isSuperseded: hasSuccessor(entry) })),
    );
  return {
    updates,
    dropped,
    stale: [...pruned, ...replaced],
    problem: reason ? unknown(reason) : undefined,
    // Consent depends on whether data is at stake, so the objects of every doubt count.
    atStake: distinctObjects(raised.flatMap(([, objects]) => objects)),
  };
}

/** Undefined where the change is not to blame, or nothing happens at all. */
async function problemOf(
  { before: former, live }: Pair,
  before: Renders['before'],
  after: Unrendered,
  { renderAsSynced }: Surroundings,
): Promise<Unrendered | undefined> {
  if (after.verdict === 'waiting') return undefined;
  if (!former || !(before instanceof Unrendered) || before.verdict !== after.verdict) return after;
  // It fails in both worlds. If Flux agrees, that is not our change's doing. If it does not, we cannot follow Flux.
  const isReady = textAt(live && readyConditionOf(live), 'status') === 'True';
  if (after.verdict === 'unknown') return after;
  if (after.verdict === 'failed')
    return live && failedToApply(live) && before.message === after.message ? undefined : after;
  const isMisread = live && isReady && (await renderAsSynced(live)) instanceof Unrendered;
  return isMisread
    ? new Unrendered('unknown', { summary: `Flux has applied it, although it seems that: ${after.summary}` })
    : undefined;
}

function differences(
  applier: KubeObject,
  before: Render | undefined,
  after: Render,
  inventory: Inventory,
): Pick<Effect, 'updates' | 'dropped'> {
  const formers = new Map(before?.objects.map((object) => [objectId(object), object]));
  const staying = new Set(after.objects.map(objectId));
  const dropped = [...formers].flatMap(([id, object]) => (staying.has(id) ? [] : object));
  const predecessors = new Map(dropped.map((object) => [stemOf(objectId(object), applier), object]));
  const updates = after.objects.flatMap((object): Update[] => {
    const former = formers.get(objectId(object));
    if (former === object || isDeepStrictEqual(former, object)) return [];
    const predecessor = former ?? predecessors.get(stemOf(objectId(object), applier) ?? '');
    const [entry] = inventory.entriesOf(predecessor ?? object);
    return [{ before: former, after: object, liveRef: entry && refOfEntry(entry), predecessor }];
  });
  return { updates, dropped };
}

/** Changed objects that act on others, where we cannot follow them: in another cluster, or in Flux Operator. */
function unfollowedIn(applier: KubeObject, updates: readonly Update[]): ObjectRef[] {
  const isUnfollowed = (object: KubeObject): boolean =>
    isOperatorObject(object) || (targetsRemoteCluster(applier) && isFluxKind(object));
  return updates.flatMap(({ before, after, liveRef }) =>
    liveRef && isUnfollowed(after) && !isDeepStrictEqual(before?.spec, after.spec) ? liveRef : [],
  );
}

/**
 * `strays` are in the inventory, but not in the base's render. If our render of the revision that Flux has applied has one,
 * Flux is merely behind. This returns the others, which show that we have misread something.
 */
async function misreadAmong(
  strays: readonly ObjectRef[],
  { live }: Pair,
  inventory: Inventory,
  { renderAsSynced }: Surroundings,
): Promise<readonly ObjectRef[]> {
  const synced = live && strays.length > 0 ? await renderAsSynced(live) : undefined;
  if (!synced || synced instanceof Unrendered) return strays;
  const then = new Inventory(inventory.entries);
  then.match(synced.objects);
  const missing = new Set(then.without(synced.objects).map(({ id }) => id));
  return strays.filter((ref) => missing.has(objectId(ref)));
}
