import { managersOf } from '../cluster/ownership.js';
import { listAt, textAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import type { Effect, Surroundings, Update } from './effect.js';
import { effectOf, noEffect } from './effect.js';
import { dependenciesOf } from './graph.js';
import { resourcePolicy } from './helm/release.js';
import {
  isApplier,
  isConfig,
  isFluxInput,
  isKind,
  isOperatorObject,
  isSuspended,
  kustomizations,
  sourceOf,
  targetsRemoteCluster,
} from './objects.js';
import type { Stale, Unprotected } from './prune.js';
import { findLosses, isExemptFromPruning } from './prune.js';
import type { Pair } from './renders.js';
import { changesSource, renderPair } from './renders.js';
import { isApplied } from './replace.js';
import { SecretValues, textsOf, unsealed, withTexts } from './secrets.js';
import type { Shared } from './simulate.js';
import { controllerOf, Simulation } from './simulate.js';
import { renderAsSynced } from './synced.js';
import { Unrendered } from './unrendered.js';
import type { Renderer, World } from './world.js';
import { isUnreadable } from './world.js';

/** Each round follows the change one step further: to a child, or past a dependency. */
const maxRounds = 100;

/** One reconciliation of a Kustomization or HelmRelease that the change causes. */
export interface Turn extends Effect {
  readonly applier: KubeObject;
  /** Whether it happens only once somebody resumes something, or raises a chart's version. */
  readonly isPostponed: boolean;
  /** Whether it has the applier's new settings, but the files from before the change. */
  readonly isMixed: boolean;
  /** Set if the change leaves it without a source. */
  readonly waitsFor?: Unrendered | undefined;
}

/**
 * Follows a change through two worlds. Flux's controllers do not wait for each other: a child may sync new files before
 * its parent has updated it, or the other way round. So every turn counts, and not only each applier's last.
 */
export class Rounds implements Unprotected {
  readonly turns: Turn[] = [];
  readonly lifted = new Set<string>();
  readonly appliers = new Map<string, KubeObject>();
  readonly isUpcoming = true;
  readonly shared: Shared = { parsed: new Map(), secrets: new SecretValues() };
  readonly #base: Simulation;
  readonly #head: Simulation;
  readonly #renderer: Renderer;
  readonly #seen = new Set<string>();
  /** For each object that Flux has applied so far, the applier that did. */
  readonly #appliedBy = new Map<string, KubeObject>();

  constructor(base: World, head: World, renderer: Renderer) {
    this.#base = new Simulation(base, this.shared);
    this.#head = new Simulation(head, this.shared);
    this.#renderer = renderer;
  }

  async run(): Promise<void> {
    const live = new Map(
      (await new Simulation({ ...this.#base.world, applied: [] }).listAppliers()).map((each) => [objectId(each), each]),
    );
    for (let round = 0; ; round++) {
      const appliers = await this.#head.listAppliers();
      const due = (await Promise.all(appliers.map((each) => this.#duePair(each, live.get(objectId(each)))))).flat();
      const [first] = due;
      if (!first) return;
      if (round === maxRounds) {
        const problem = new Unrendered('unknown', `The change reaches more than ${maxRounds} steps deep`);
        const applier = this.#head.world.roots[0] ?? first.after.applier;
        this.turns.push({
          ...noEffect,
          applier,
          problem,
          atStake: due.map(({ after }) => after.applier),
          isPostponed: false,
          isMixed: false,
        });
        return;
      }
      const byId = new Map(appliers.map((each) => [objectId(each), each]));
      const dueIds = new Set(due.map(({ after }) => objectId(after.applier)));
      const ready = due.filter((pair) => !awaitedBy(pair, byId).some((id) => dueIds.has(id)));
      const read = new Set(appliers.flatMap((each) => controllerOf(each).configsOf(each).map(objectId)));
      const surroundings: Surroundings = {
        world: this.#head.world,
        isRead: (ref) => read.has(objectId(ref)),
        renderAsSynced: (applier) => renderAsSynced(applier, this.#base.world, this.shared, this.#renderer),
      };
      // In a cycle of dependencies none is ready. We take them all, since Flux must not be assumed to be stuck.
      const taken = (ready.length > 0 ? ready : due).map((pair) =>
        this.#take(pair, awaitedBy(pair, byId), surroundings),
      );
      await this.#record((await Promise.all(taken)).flat());
    }
  }

  async #duePair(applier: KubeObject, live: KubeObject | undefined): Promise<Pair[]> {
    const id = objectId(applier);
    const isKnown = (live || this.#base.versionOf(applier)) && !this.#base.world.unsynced?.has(id);
    const former = isKnown ? await this.#base.find(applier) : undefined;
    const [before, after] = await Promise.all([former && this.#base.inputsOf(former), this.#head.inputsOf(applier)]);
    const [was, now] = [this.#base, this.#head].map(({ world }) => world.knownBuilds?.get(id));
    const known = was && now && was !== now ? { before: was, after: now } : undefined;
    const pair = { before, after, live, known, isRoot: this.#head.world.roots.some((root) => objectId(root) === id) };
    // An applier that has had a turn gets another even if its inputs are equal again, since its last turn decides.
    const isUntouched = before?.fingerprint === after.fingerprint && !known && !this.#seen.has(id);
    return isUntouched || this.#seen.has(stateOf(pair)) ? [] : [pair];
  }

  /** `awaited` are the ids of the Kustomizations that have applied the new revision before this one does. */
  async #take(pair: Pair, awaited: readonly string[], surroundings: Surroundings): Promise<Turn[]> {
    const { applier } = pair.after;
    this.#seen.add(stateOf(pair)).add(objectId(applier));
    const isPaused = !pair.isRoot && (isSuspended(applier) || staysSuspended(pair.live));
    const isTakenOver = ({ ref, via }: Stale): boolean => {
      const taker = this.#appliedBy.get(objectId(ref));
      return via === 'prune' && taker !== undefined && awaited.includes(objectId(taker));
    };
    const turnOf = async (state: Pair, isMixed: boolean): Promise<Turn & { readonly keepsFiles: boolean }> => {
      const renders = await renderPair(state, this.#renderer);
      const effect = renders ? await effectOf(state, renders, surroundings) : noEffect;
      const waitsFor = isWaiting(renders?.after) && !isWaiting(renders.before) ? renders.after : undefined;
      const isHeldBack = renders?.isHeldBack === true;
      const stale = effect.stale.filter((each) => !isTakenOver(each));
      return {
        ...effect,
        stale,
        applier,
        isMixed,
        waitsFor,
        isPostponed: isPaused || isHeldBack,
        keepsFiles: isWaiting(renders?.after) || isHeldBack,
      };
    };
    const turn = await turnOf(pair, false);
    if (!changesSource(pair) || !(turn.keepsFiles || this.#mayOutrunFiles(pair))) return [turn];
    // Flux also renders the new settings with the old files: for good if it keeps those, or else until the new ones arrive.
    const mixed = await turnOf(
      { ...pair, after: await this.#head.inputsOf(applier, this.#base), known: undefined },
      !turn.keepsFiles,
    );
    return turn.keepsFiles
      ? [turn, { ...mixed, waitsFor: turn.waitsFor }]
      : [{ ...mixed, updates: [], problem: mixed.problem?.verdict === 'unknown' ? mixed.problem : undefined }, turn];
  }

  /** Whether an applier's new settings can arrive before its new files: they come through another source, or no source. */
  #mayOutrunFiles({ after: { applier }, isRoot }: Pair): boolean {
    const sourceIdOf = (each: KubeObject): string | undefined =>
      isKind(each, kustomizations) ? objectId(sourceOf(each)) : undefined;
    const parents = [applier, ...controllerOf(applier).configsOf(applier)].flatMap(
      (ref) => this.#appliedBy.get(objectId(ref)) ?? [],
    );
    return !isRoot && parents.some((parent) => !sourceIdOf(applier) || sourceIdOf(parent) !== sourceIdOf(applier));
  }

  async #record(turns: readonly Turn[]): Promise<void> {
    this.turns.push(...turns);
    for (const { applier, updates } of turns) {
      if (!targetsRemoteCluster(applier)) await Promise.all(updates.map((update) => this.#apply(update, applier)));
    }
    const stale = turns.flatMap((turn) => (turn.isMixed ? [] : turn.stale));
    if (stale.length === 0) return;
    for (const { object, cause, cluster, via } of await findLosses({ ...this.#head.world, deleted: [] }, stale, this)) {
      const taker = this.#appliedBy.get(objectId(object));
      const returns = via === 'replace' || via === 'reinstall' || (taker && objectId(taker) !== objectId(cause));
      if (isFluxInput(object) && !cluster && !returns) this.#head.remove(object);
    }
  }

  async #apply({ before, after, liveRef, predecessor }: Update, applier: KubeObject): Promise<void> {
    const isProtected = (each: KubeObject): boolean =>
      isExemptFromPruning(each) || each.metadata.annotations?.[resourcePolicy] !== undefined;
    if (before && liveRef && isProtected(before) && !isProtected(after)) this.lifted.add(objectId(liveRef));
    if (!isFluxInput(after) && !isOperatorObject(after))
      return void this.#appliedBy.set(objectId(liveRef ?? after), applier);

    const { cluster, prepared = (each) => each } = this.#head.world;
    const found = await cluster.get(liveRef ?? after);
    const live = found && !isUnreadable(found) ? prepared(found) : undefined;
    const current =
      this.#head.world.applied?.find((each) => objectId(each) === objectId(after)) ??
      (before || !predecessor ? live : undefined);
    if (isKind(applier, kustomizations) && !isApplied(after, current)) return;
    const stored = (manifest: KubeObject): KubeObject =>
      withForeignKeys(unsealed(manifest, predecessor, live), before && live);
    this.#head.apply(stored(after));
    if (predecessor) this.#base.apply(stored(predecessor));
    this.#appliedBy.set(objectId(after), applier);
    if (isApplier(after)) this.appliers.set(objectId(after), after);
  }
}

function isWaiting(render: unknown): render is Unrendered {
  return render instanceof Unrendered && render.verdict === 'waiting';
}

function stateOf({ before, after }: Pair): string {
  return `${objectId(after.applier)} ${before?.fingerprint} ${after.fingerprint}`;
}

/** The ids of the Kustomizations that must apply a new revision before this one may: its dependencies on the same source. */
function awaitedBy(pair: Pair, appliers: ReadonlyMap<string, KubeObject>): string[] {
  const { applier } = pair.after;
  if (!isKind(applier, kustomizations) || !changesSource(pair)) return [];
  const awaited = new Set([applier]);
  for (const each of awaited) {
    for (const [index, dependency] of dependenciesOf(each).entries()) {
      const found = appliers.get(objectId(dependency));
      // An expression takes the place of the built-in check, which is what compares the revisions.
      const isChecked = found && !textAt(listAt(each.spec, 'dependsOn')[index], 'readyExpr');
      if (isChecked && objectId(sourceOf(found)) === objectId(sourceOf(applier))) awaited.add(found);
    }
  }
  return [...awaited].slice(1).map(objectId);
}

/** An apply keeps the entries of a ConfigMap or Secret that another controller has written. */
function withForeignKeys(manifest: KubeObject, live: KubeObject | undefined): KubeObject {
  if (!isConfig(manifest) || !live) return manifest;
  const isForeign = ([key]: [string, string]): boolean =>
    managersOf(live, 'data', key).some(
      (manager) => !/^(kustomize-controller|helm-controller|kubectl|flux$)/.test(manager),
    );
  return withTexts(manifest, {
    ...Object.fromEntries(Object.entries(textsOf(live)).filter(isForeign)),
    ...textsOf(manifest),
  });
}

/** A suspension that came from Git, or from kubectl, ends when Flux next applies the object without one. */
function staysSuspended(applier: KubeObject | undefined): boolean {
  const setters = applier && isSuspended(applier) ? managersOf(applier, 'spec', 'suspend') : [];
  return setters.some((manager) => !/^(kustomize-controller|kubectl)/.test(manager));
}
