import type { Explanation } from '../support/errors.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import {
  distinctObjects,
  helmReleases,
  inventoryEntries,
  inventoryOf,
  isKind,
  kustomizations,
  refOfEntry,
} from './objects.js';
import type { Loss } from './prune.js';
import { findLosses, keyOfLoss } from './prune.js';
import type { Turn } from './rounds.js';
import { Rounds } from './rounds.js';
import type { SecretValues } from './secrets.js';
import { Unrendered } from './unrendered.js';
import type { Renderer, World } from './world.js';

/** What Flux does in one world that it would not do in another. */
export interface Comparison {
  readonly changes: readonly Change[];
  readonly deletions: readonly Deletion[];
  /** The deletions that follow once somebody resumes what is suspended, or raises a chart's version. */
  readonly postponed: readonly Deletion[];
  /** The Kustomizations and HelmReleases whose inputs change, with a result that we cannot tell. */
  readonly unknown: readonly Obstacle[];
  /** Those that will fail to render. Flux then applies and deletes nothing for them. */
  readonly broken: readonly Obstacle[];
  /** Those that the change leaves without a source. They keep what they have, and sync no more. */
  readonly stalled?: readonly Obstacle[];
  /** The values that were read from Secrets, which `changes` may hold. */
  readonly secrets?: SecretValues;
}

/** A manifest that differs. Without `before` it is added, and without `after` it is dropped. Secrets are not masked. */
export interface Change {
  readonly applier: KubeObject;
  readonly before: KubeObject | undefined;
  readonly after: KubeObject | undefined;
}

export interface Deletion extends Loss {
  /** Whether another Kustomization has it in its inventory too. */
  readonly isShared: boolean;
  /** Whether it is deleted only once something is resumed, or a chart's version is raised. */
  readonly isPostponed?: boolean;
  /** The Kustomization or HelmRelease that applies it once the change is through. It is then created again. */
  readonly returnsWith: KubeObject | undefined;
}

export interface Obstacle {
  /** A Kustomization or a HelmRelease. */
  readonly applier: KubeObject;
  readonly reason: Explanation;
  /** What it could delete, for all that we know. For one that is broken, that is if Flux succeeds where we failed. */
  readonly atStake: readonly ObjectRef[];
}

type Finding = Pick<Turn, 'applier' | 'problem' | 'atStake'>;

export const noDifference: Comparison = { changes: [], deletions: [], postponed: [], unknown: [], broken: [] };

/** What Flux does in `head` and not in `base`. A deletion that is due in both worlds is not reported. */
export async function compare(base: World, head: World, renderer: Renderer): Promise<Comparison> {
  const rounds = new Rounds(base, head, renderer);
  await rounds.run();
  const { turns, shared } = rounds;
  const last = [...new Map(turns.map((turn) => [objectId(turn.applier), turn])).values()];

  const lossesIn = (some: readonly Turn[]): Promise<Loss[]> =>
    findLosses(
      head,
      some.flatMap(({ stale }) => stale),
      rounds,
    );
  const active = turns.filter((turn) => !turn.isPostponed);
  const losses = await lossesIn(active);
  const all = active.length < turns.length ? await lossesIn(turns) : [];
  const immediate = new Set(losses.map(keyOfLoss));
  const describe = await describer(head, last, losses);
  // An unknown effect at any moment counts. A render that fails only until a later round does not.
  const unknown = turns.filter(({ problem }) => problem?.verdict === 'unknown');
  return {
    changes: last.flatMap(({ applier, updates, dropped }) => [
      ...updates.map(({ before, after }) => ({ applier, before, after })),
      ...dropped.map((before) => ({ applier, before, after: undefined })),
    ]),
    deletions: losses.map(describe),
    postponed: all
      .filter((loss) => !immediate.has(keyOfLoss(loss)))
      .map((loss) => ({ ...describe(loss), isPostponed: true })),
    secrets: shared.secrets,
    stalled: obstaclesOf(
      last.map(({ applier, waitsFor }) => ({ applier, problem: waitsFor })),
      shared.secrets,
    ),
    unknown: obstaclesOf([...(await unlistedChildren(head)), ...unknown], shared.secrets),
    broken: obstaclesOf(
      last.filter(({ problem }) => problem && problem.verdict !== 'unknown'),
      shared.secrets,
    ),
  };
}

/** Adds to a loss what only the whole comparison can tell. `last` has each applier's last turn. */
async function describer(
  { cluster, deleted = [] }: World,
  last: readonly Turn[],
  losses: readonly Loss[],
): Promise<(loss: Loss) => Deletion> {
  const gone = new Set(deleted.map(objectId));
  const holders = new Map<string, number>();
  for (const id of (await cluster.list(kustomizations))
    .filter((each) => !gone.has(objectId(each)))
    .flatMap(inventoryOf))
    holders.set(id, (holders.get(id) ?? 0) + 1);
  const added = new Map(
    last.flatMap(({ applier, updates }) =>
      updates.flatMap(({ before, after }) => (before ? [] : [[objectId(after), applier] as const])),
    ),
  );
  // An applier that is itself deleted keeps nothing, whatever its last turn applied.
  const lost = new Set(losses.map(({ object }) => objectId(object)));
  const finalStale = new Map(
    last.flatMap(({ applier, stale }) =>
      lost.has(objectId(applier)) ? [] : [[objectId(applier), new Set(stale.map(({ ref }) => objectId(ref)))] as const],
    ),
  );
  return (loss) => {
    const id = objectId(loss.object);
    const staysIn = finalStale.get(objectId(loss.cause))?.has(id) === false;
    return {
      ...loss,
      isShared: (holders.get(id) ?? 0) > 1,
      returnsWith: added.get(id) ?? (staysIn ? loss.cause : undefined),
    };
  };
}

/** We cannot follow a Kustomization or HelmRelease that we may not list. Only its parent's inventory shows that it exists. */
async function unlistedChildren({ cluster, roots }: World): Promise<Finding[]> {
  const kinds = [kustomizations, helmReleases];
  const rights = await Promise.all(kinds.map((kind) => cluster.mayList?.(kind)));
  const unlisted = kinds.filter((_, index) => rights[index] === false);
  if (unlisted.length === 0) return [];
  const problem = new Unrendered('unknown', {
    summary: `It has applied objects that we may not list: ${unlisted.map(({ kind }) => kind).join(', ')}`,
    remedy: 'Let the Kubernetes user list them in all namespaces.',
  });
  const parents = (await Promise.all([...roots.map(cluster.get), ...kinds.map((kind) => cluster.list(kind))])).flat();
  return parents.flatMap((applier) => {
    if (!applier) return [];
    const applied = inventoryEntries(applier).map(refOfEntry);
    const atStake = applied.filter((ref) => unlisted.some((kind) => isKind(ref, kind)));
    return atStake.length > 0 ? { applier, problem, atStake } : [];
  });
}

/** One obstacle for each applier. It has the last reason, and all that any of them puts at stake. */
function obstaclesOf(findings: readonly Finding[], secrets: SecretValues): Obstacle[] {
  const obstacles = new Map<string, Obstacle>();
  for (const { applier, problem, atStake = [] } of findings) {
    if (!problem) continue;
    const earlier = obstacles.get(objectId(applier))?.atStake ?? [];
    const reason = secrets.maskExplanation(problem);
    obstacles.set(objectId(applier), { applier, reason, atStake: distinctObjects([...earlier, ...atStake]) });
  }
  return [...obstacles.values()];
}
