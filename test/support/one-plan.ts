import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import type { Write as AuditedWrite } from '../lab/audit.js';
import type { Lab } from '../lab/lab.js';
import { openedRepositories, type Repository } from '../lab/repository.js';
import { recordOutcome } from './one-plan-outcomes.js';

/** The invariant of every bootstrap: the dry run's steps = the reported steps = the writes that the servers saw. */

export interface Step {
  readonly action: string;
  readonly object: string;
}

const hostActions = /-(repository|visibility|team|deploy-key|deploy-token|pull-request)$/;
const watching = new Set<{ isAlone: boolean }>();

/** The steps in a log, as `--verbose` and Terraform's debug log print them. */
export function loggedSteps(log: string, verb: 'Planned' | 'Done'): Step[] {
  const lines = [...log.matchAll(new RegExp(`${verb}: ([a-z-]+) (.*?)(?:: timestamp=.*)?$`, 'gm'))];
  const steps = lines.map(([, action = '', object = '']) => ({ action, object }));
  return [...new Map(steps.map((step) => [JSON.stringify(step), step])).values()];
}

interface Steps {
  /** Undefined if the dry run failed. */
  readonly planned: readonly Step[] | undefined;
  readonly reported: readonly Step[];
}

export const runFailed = 'the run failed';

/** `run` does the dry run and then the real one. Where a run cannot be checked, `steps` gives the reason instead. */
export async function expectOnePlan<T>(
  lab: Lab,
  run: () => Promise<T>,
  steps: (result: T) => Steps | string,
): Promise<T> {
  const watch = { isAlone: watching.size === 0 };
  for (const other of watching) other.isAlone = false;
  watching.add(watch);
  try {
    const clusters = lab.clusters();
    const logs = () => Promise.all(clusters.map((cluster) => cluster.writes({ all: true })));
    const [earlier, heads] = await Promise.all([logs(), Promise.all(openedRepositories().map(headsOf))]);
    const result = await run().catch(async (error) => {
      await recordOutcome(`Not checked: ${runFailed}`);
      throw error;
    });
    // Runs that overlap change the ground under each other's plans, and the logs do not tell their writes apart.
    const found = watch.isAlone ? steps(result) : 'another run overlapped it';
    if (typeof found === 'string') {
      await recordOutcome(`Not checked: ${found}`);
      return result;
    }
    const audited = (await logs()).flatMap((log, index) => log.slice(earlier[index]?.length));
    const skippedDryRun = expectPlanned(found, audited);
    expectAudited(found.reported, audited);
    const skippedGit = await expectCommitted(found.reported, heads.flat());
    await recordOutcome([skippedDryRun, skippedGit].filter(Boolean).join('. ') || undefined);
    return result;
  } finally {
    watching.delete(watch);
  }
}

/** Returns the reason if it could not compare. */
function expectPlanned({ planned, reported }: Steps, audited: readonly AuditedWrite[]): string | undefined {
  const firstOwn = audited.findIndex(isOurs);
  const fluxMoved = audited.slice(0, firstOwn < 0 ? undefined : firstOwn).some(({ user }) => user === 'stand-in');
  // The dry run cannot know that a source will fail, which keeps the run from asking the root to reconcile.
  const stoppedAtSource = planned?.length === reported.length + 1 && planned.at(-1)?.action === 'reconcile';
  const expected = stoppedAtSource ? planned.slice(0, -1) : planned;
  // Flux's writes excuse a difference, but where there is none the check has been made.
  if (fluxMoved && !isDeepStrictEqual(reported, expected)) {
    return 'Dry run differs, excused: Flux wrote to the cluster between the dry run and the run';
  }
  expect(reported, 'The steps of the run, against those of its dry run').toEqual(expected);
  return stoppedAtSource
    ? "Dry run's last step not compared: the run ended before that request to reconcile"
    : undefined;
}

/** Returns the reason if it could not compare. */
async function expectCommitted(reported: readonly Step[], formerHeads: readonly string[]): Promise<string | undefined> {
  const committed = (await Promise.all(openedRepositories().map((each) => pathsCommitted(each, formerHeads)))).flat();
  const named = (action: string) => reported.filter((step) => step.action === action).map(({ object }) => object);
  // The lab learns of a repository that a run creates on Gitea only when a test asks for it.
  if (committed.length === 0 && named('create-repository').length > 0) {
    return 'Commits not compared: the run created a repository that the lab has not opened';
  }
  // A proposal that its side branch holds already needs no commit, and a withdrawal has the main branch's files.
  const proposed = committed.length > 0 ? named('propose') : [];
  const moved = [...named('move'), ...named('propose-move')].flatMap((move) => move.split(' -> '));
  const said = [...named('commit'), ...proposed];
  const told = committed.filter(
    (path) => said.includes(path) || !moved.some((folder) => path.startsWith(`${folder}/`)),
  );
  expect(new Set(told), 'The paths committed').toEqual(new Set(said));
  return undefined;
}

const isOurs = ({ userAgent }: AuditedWrite) => userAgent.startsWith('fluxstrap/');

function expectAudited(steps: readonly Step[], audited: readonly AuditedWrite[]): void {
  const inCluster = steps.filter(
    ({ action }) =>
      !hostActions.test(action) && !['commit', 'propose', 'withdraw', 'move', 'propose-move'].includes(action),
  );
  // A migration, and the steps that lift finalizers, write to objects that they find as they go.
  const isLifting = ({ action }: Step) => ['finish-deletion', 'drop-finalizers'].includes(action);
  const said = inCluster.filter((step) => !isLifting(step)).map(keyOfStep);
  const migrated = inCluster.flatMap(({ action, object }) =>
    action === 'migrate' ? /\s(\w+)\./.exec(object)?.[1] : [],
  );
  const liftsFinalizers = inCluster.some(isLifting);
  const seen = audited
    .filter((write) => write.status < 300 && isOurs(write))
    // The lease is how a run takes its turn, and no part of its plan.
    .filter(({ object }) => !object.startsWith('leases '))
    .map((write) => ({ ...write, key: `${write.verb === 'delete' ? 'delete' : 'write'} ${write.object}` }))
    .filter(({ key, object, path }) => {
      const isIncidental = migrated.includes(object.split(' ')[0]) || (liftsFinalizers && path.includes('.fluxcd.io/'));
      // A Flux object is suspended just before it is deleted.
      return said.includes(key) || !(isIncidental || said.includes(`delete ${object}`));
    });
  expect(new Set(seen.map(({ key }) => key)), "The API server's audit log, against the steps").toEqual(new Set(said));
}

function keyOfStep({ action, object }: Step): string {
  const [kind = '', name] = object.split(' ');
  const resource = kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se').concat('s');
  return `${action === 'delete' ? 'delete' : 'write'} ${resource} ${name}`;
}

async function headsOf(repository: Repository): Promise<string[]> {
  return (await repository.git('for-each-ref', '--format=%(objectname)')).split('\n').filter(Boolean);
}

/** By anyone but the lab's own user. A proposal's last parent is the branch that it is for. */
async function pathsCommitted(repository: Repository, formerHeads: readonly string[]): Promise<string[]> {
  const log = await repository.git('log', '--format=%an\t%H\t%P', '--ignore-missing', '--all', '--not', ...formerHeads);
  const commits = log.split('\n').filter((line) => line && !line.startsWith('Another User\t'));
  const lists = commits.map((line) => {
    const [, commit = '', parents = ''] = line.split('\t');
    const base = parents.split(' ').filter(Boolean).slice(-1);
    return repository.git('diff-tree', '-r', '-z', '--root', '--no-commit-id', '--name-only', ...base, commit);
  });
  return (await Promise.all(lists)).flatMap((list) => list.split('\0').filter(Boolean));
}
