import { expect } from 'vitest';
import type { Write as AuditedWrite } from '../lab/audit.js';
import type { Lab } from '../lab/lab.js';
import { openedRepositories, type Repository } from '../lab/repository.js';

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

/** Call it before the dry run. `steps` gives nothing for a run that failed, or that was more than a bootstrap. */
export async function expectOnePlan<T>(
  lab: Lab,
  run: () => Promise<T>,
  steps: (result: T) => { planned: readonly Step[] | undefined; reported: readonly Step[] } | undefined,
): Promise<T> {
  const watch = { isAlone: watching.size === 0 };
  for (const other of watching) other.isAlone = false;
  watching.add(watch);
  try {
    const [clusters, repositories] = [lab.clusters(), openedRepositories()];
    const [counts, heads] = await Promise.all([
      Promise.all(clusters.map(async (cluster) => (await cluster.writes()).length)),
      Promise.all(repositories.map(headsOf)),
    ]);
    const result = await run();
    const found = steps(result);
    if (!found) return result;
    const { planned, reported } = found;
    // Runs that overlap change the ground under each other's plans, and the logs do not tell their writes apart.
    if (!watch.isAlone) return result;
    expect(reported, 'The steps of the run, against those of its dry run').toEqual(planned);

    const audited = await Promise.all(clusters.map(async (each, index) => (await each.writes()).slice(counts[index])));
    expectAudited(reported, audited.flat());
    const committed = await Promise.all(repositories.map((each, index) => pathsCommitted(each, heads[index] ?? [])));
    const named = (action: string) => reported.filter((step) => step.action === action).map(({ object }) => object);
    // A proposal that its side branch holds already needs no commit.
    const proposed = committed.flat().length > 0 ? named('propose') : [];
    expect(new Set(committed.flat()), 'The paths committed').toEqual(new Set([...named('commit'), ...proposed]));
    return result;
  } finally {
    watching.delete(watch);
  }
}

function expectAudited(steps: readonly Step[], audited: readonly AuditedWrite[]): void {
  const inCluster = steps.filter(({ action }) => !hostActions.test(action) && !['commit', 'propose'].includes(action));
  const said = inCluster.filter(({ action }) => action !== 'finish-deletion').map(keyOfStep);
  // These two kinds of step write to objects that they find as they go.
  const migrated = inCluster.flatMap(({ action, object }) =>
    action === 'migrate' ? /\s(\w+)\./.exec(object)?.[1] : [],
  );
  const liftsFinalizers = inCluster.some(({ action }) => action === 'finish-deletion');
  const seen = audited
    .filter(({ status, userAgent }) => status < 300 && userAgent.startsWith('fluxstrap/'))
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
  const log = await repository.git('log', '--format=%an\t%H\t%P', '--all', '--not', ...formerHeads);
  const commits = log.split('\n').filter((line) => line && !line.startsWith('Another User\t'));
  const lists = commits.map((line) => {
    const [, commit = '', parents = ''] = line.split('\t');
    const base = parents.split(' ').filter(Boolean).slice(-1);
    return repository.git('diff-tree', '-r', '-z', '--root', '--no-commit-id', '--name-only', ...base, commit);
  });
  return (await Promise.all(lists)).flatMap((list) => list.split('\0').filter(Boolean));
}
