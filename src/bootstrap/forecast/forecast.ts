import { isDeepStrictEqual } from 'node:util';
import { valueAt } from '../../support/data.js';
import type { Explanation } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject, groupOf, objectId } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { remember } from '../../support/remember.js';
import { isSuspendedByUser } from '../model/annotations.js';
import type { Facts } from '../model/facts.js';
import {
  crds,
  helmReleases,
  inventoryEntries,
  isKind,
  isSuspended,
  isTerminating,
  kustomizations,
  ownerOf,
  pathOf,
  refOfEntry,
  sourceOf,
} from '../model/flux-objects.js';
import type { Forecast, Obstacle } from '../model/forecast.js';
import { nothingLost } from '../model/forecast.js';
import { storedData } from '../model/secret.js';
import type { Plan, Step } from '../model/step.js';
import { only, stepsOf } from '../model/step.js';
import { getAtAnyVersion, listServed } from '../observe/cluster.js';
import type { Variables } from '../observe/variables.js';
import { variableSources, variablesOf } from '../observe/variables.js';
import type { Reader } from '../run.js';
import type { Checkout } from './artifact.js';
import type { Builds } from './compare.js';
import { compareBuilds } from './compare.js';
import type { Delivery } from './future.js';
import { Future } from './future.js';
import type { Stale } from './losses.js';
import { followLosses } from './losses.js';
import { recipeOf } from './recipe.js';

/** Each round follows the change one Kustomization deeper. */
const maxRounds = 30;

/** What one Kustomization does, with one state of its source and its variables. */
interface Effect {
  readonly stale?: readonly Stale[];
  /** What it applies that it would not have applied without the run. */
  readonly applied?: readonly KubeObject[];
  readonly unknown?: Explanation;
  readonly broken?: Explanation;
}

/**
 * What Flux will delete because of a plan: its future is compared with the future without it, so that a colleague's
 * deletion is not ours. A child may sync new files before its parent has updated it, so every round counts.
 */
export async function forecastPlan(reader: Reader, facts: Facts, plan: Plan, branch: Checkout): Promise<Forecast> {
  const { install, live, former } = facts;
  const written = writtenInputs(stepsOf(plan));
  if (facts.draft.files.size === 0 && written.length === 0) return nothingLost;
  const hasKustomizations = live.find({ ...crds, metadata: { name: `kustomizations.${groupOf(kustomizations)}` } });
  const existing = hasKustomizations ? await listServed(reader.cluster, kustomizations) : [];
  const running = new Map(existing.filter((each) => !isTerminating(each)).map((each) => [objectId(each), each]));
  if (running.size === 0) return nothingLost;

  const lookups = new Map<string, Promise<KubeObject | undefined>>();
  const findLive = (ref: ObjectRef): Promise<KubeObject | undefined> =>
    remember(
      lookups,
      objectId(ref),
      async () => live.find(ref) ?? running.get(objectId(ref)) ?? getAtAnyVersion(reader.cluster, ref),
    );
  const [without, withRun] = [
    new Future(reader, { ...branch, edits: new Map() }, findLive),
    new Future(reader, branch, findLive),
  ];
  // A source that somebody deleted delivered, until then, what Git says.
  if (former && !(await findLive(former.source))) without.set(former.source);
  for (const object of written) withRun.set(object);

  const tree = treeUnder(live.roots, [...running.values()]);
  const retired = new Set(live.formerRoots.map(objectId));
  const ourSources = new Set([install.source, ...live.roots.map(sourceOf)].map(objectId));
  const isConcerned = (each: KubeObject): boolean =>
    tree.has(objectId(each)) ||
    ourSources.has(objectId(sourceOf(each))) ||
    [each, sourceOf(each), ...variableSources(each)].some((ref) => withRun.changed.has(objectId(ref)));
  const isRoot = (each: KubeObject): boolean => objectId(each) === objectId(install.root);

  const fluxFolder = { before: (former ?? facts.committed).objects, after: facts.committed.objects };

  const effects: { readonly kustomization: KubeObject; readonly effect: Effect }[] = [];
  const latest = new Map<string, (typeof effects)[number]>();
  const judged = new Map<Delivery | undefined, Set<string>>();
  for (let round = 0, isMoving = true; isMoving && round < maxRounds; round++) {
    const subjects = [...new Map([...running, ...withRun.changed]).values()].filter(
      (each) => isKind(each, kustomizations) && !retired.has(objectId(each)) && isConcerned(each),
    );
    const results = await Promise.all(
      subjects.map(async (kustomization) => {
        const now = await stateOf(withRun, kustomization);
        const states = remember(judged, 'nothing' in now.delivery ? undefined : now.delivery, () => new Set<string>());
        const key = JSON.stringify([objectId(kustomization), kustomization.spec, now.variables]);
        if (states.has(key)) return [];
        states.add(key);
        const own = running.get(objectId(kustomization));
        const predecessor = own ?? (isRoot(kustomization) ? live.formerRoots[0] : undefined);
        const was = predecessor && (await stateOf(without, predecessor));
        return {
          kustomization,
          effect: effectOf(
            now.kustomization,
            own,
            await foresee(was, now, isRoot(kustomization) ? fluxFolder : untouched, reader.operation),
          ),
        };
      }),
    );
    isMoving = false;
    for (const result of results.flat()) {
      effects.push(result);
      latest.set(objectId(result.kustomization), result);
      for (const object of (result.effect.applied ?? []).filter(isInput)) {
        withRun.set(object);
        isMoving = true;
      }
    }
  }

  // Our own suspension ends with the run, and the root's is never a reason to let a loss pass.
  const isPaused = (each: KubeObject): boolean =>
    !isRoot(each) && (isSuspended(each) || isSuspendedByUser(running.get(objectId(each)) ?? each));
  // The run itself deletes a former root, alone.
  const staleOf = (paused: boolean): Stale[] =>
    effects
      .flatMap(({ kustomization, effect }) => (isPaused(kustomization) === paused ? (effect.stale ?? []) : []))
      .filter(({ ref }) => !retired.has(objectId(ref)));
  const obstacles = (kind: 'unknown' | 'broken', among: Iterable<(typeof effects)[number]>): Obstacle[] => {
    const found = [...among].flatMap(({ kustomization, effect: { [kind]: reason } }) =>
      reason && !isPaused(kustomization) ? { kustomization, reason } : [],
    );
    return [...new Map(found.map((obstacle) => [objectId(obstacle.kustomization), obstacle])).values()];
  };
  const [losses, postponed] = await Promise.all([
    followLosses(reader.cluster, staleOf(false)),
    followLosses(reader.cluster, staleOf(true)),
  ]);
  return { losses, postponed, unknown: obstacles('unknown', effects), broken: obstacles('broken', latest.values()) };
}

interface State {
  readonly kustomization: KubeObject;
  readonly delivery: Delivery;
  readonly variables: Variables | undefined;
}

async function stateOf(future: Future, kustomization: KubeObject): Promise<State> {
  const [delivery, variables] = await Promise.all([
    future.deliveryOf(sourceOf(kustomization)),
    variablesOf(kustomization, future.find),
  ]);
  return { kustomization, delivery, variables };
}

type Outcome = Builds | { readonly unknown: Explanation } | { readonly broken: Explanation };

const untouched: Builds = { before: [], after: [] };

/** `ourPart` stands for the builds where nothing but our commit differs, and the other files cannot be read. */
async function foresee(was: State | undefined, now: State, ourPart: Builds, operation: Operation): Promise<Outcome> {
  const { kustomization, delivery, variables } = now;
  if ('nothing' in delivery) return untouched;
  const unreadable = (unknown: Explanation): Outcome =>
    was && isSameButForOurCommit(was, now) ? ourPart : { unknown };
  if (!delivery.artifact) {
    return unreadable({
      summary: `${describeObject(sourceOf(kustomization))} is not the repository in \`git.url\`, so its files cannot be read`,
    });
  }
  const [former, recipe] = await Promise.all([
    was && 'address' in was.delivery && was.delivery.artifact
      ? recipeOf(was.delivery.artifact, was.kustomization)
      : undefined,
    recipeOf(delivery.artifact, kustomization),
  ]);
  if ('invalid' in recipe) return !was || (former && 'invalid' in former) ? untouched : { broken: recipe.invalid };
  if ('unknown' in recipe) return former && 'unknown' in former ? unreadable(recipe.unknown) : recipe;
  return compareBuilds(
    former && 'files' in former ? { recipe: former, variables: was?.variables } : undefined,
    { recipe, variables },
    operation,
  );
}

/** `own` is the live object, whose inventory is at stake. */
function effectOf(kustomization: KubeObject, own: KubeObject | undefined, builds: Outcome): Effect {
  const inventory = own ? inventoryEntries(own) : [];
  const prunes = valueAt(kustomization, 'spec', 'prune') === true;
  // One that prunes nothing itself may still change others that do.
  const matters = inventory.some(({ id }) => prunes || /\.fluxcd\.io_\w+$/.test(id));
  if ('unknown' in builds) return matters ? builds : {};
  if ('broken' in builds) return builds;

  const [before, after] = [builds.before && byId(builds.before), byId(builds.after)];
  const applied = builds.after.filter(
    (object) => isInput(object) && !isDeepStrictEqual(before?.get(objectId(object)), object),
  );
  const gone = prunes ? inventory.filter(({ id }) => !after.has(id) && (before?.has(id) ?? true)) : [];
  const successors = new Set([...after.keys()].flatMap((id) => withoutHash(id) ?? []));
  const stale = gone.map(
    (entry): Stale => ({
      ref: refOfEntry(entry),
      owner: own ?? kustomization,
      isSuperseded: successors.has(withoutHash(entry.id) ?? ''),
    }),
  );
  const reinstalled = applied
    .filter((object) => isKind(object, helmReleases))
    .map((ref): Stale => ({ ref, owner: own ?? kustomization, becomes: ref }));
  return { applied, stale: [...stale, ...reinstalled] };
}

function isSameButForOurCommit(was: State, now: State): boolean {
  const fields = ['targetNamespace', 'namePrefix', 'nameSuffix', 'patches', 'components'];
  const essence = ({ kustomization, delivery, variables }: State): unknown => [
    'address' in delivery && delivery.address,
    variables,
    pathOf(kustomization),
    fields.map((field) => valueAt(kustomization, 'spec', field)),
  ];
  return isDeepStrictEqual(essence(was), essence(now));
}

/** An inventory has no namespace for a cluster-scoped object, whatever its manifest says. */
function byId(objects: readonly KubeObject[]): Map<string, KubeObject> {
  return new Map(
    objects.flatMap((object, _, __, id = objectId(object)) => [
      [id.slice(id.indexOf('_')), object] as const,
      [id, object] as const,
    ]),
  );
}

/** For the id of a ConfigMap or Secret whose name ends as those of kustomize's generators do. */
function withoutHash(id: string): string | undefined {
  const [, name, kind] = /^(.*)-[245-9bcdfghkmt]{10}__(ConfigMap|Secret)$/.exec(id) ?? [];
  return name && `${name} ${kind}`;
}

/** Whether an object bears on what Flux applies. */
function isInput(object: KubeObject): boolean {
  return (
    groupOf(object).endsWith('.fluxcd.io') ||
    (object.apiVersion === 'v1' && ['ConfigMap', 'Secret'].includes(object.kind))
  );
}

function writtenInputs(steps: readonly Step[]): KubeObject[] {
  const secrets = only('write-secret', steps).map(({ secret, live }): KubeObject => {
    const entries = Object.entries({ ...Object(live?.data), ...storedData(secret) });
    return { ...secret.ref, data: Object.fromEntries(entries.filter(([, value]) => value !== null)) };
  });
  return [...only('apply', steps).map(({ ref }) => ref), ...secrets].filter(isInput);
}

/** The ids of some Kustomizations, and of all under them. */
function treeUnder(roots: readonly KubeObject[], all: readonly KubeObject[]): Set<string> {
  const children = new Map<string, string[]>();
  for (const each of all) {
    const owner = ownerOf(each);
    if (owner) remember(children, objectId(owner), () => []).push(objectId(each));
  }
  const tree = new Set(roots.map(objectId));
  for (const id of tree) for (const child of children.get(id) ?? []) tree.add(child);
  return tree;
}
