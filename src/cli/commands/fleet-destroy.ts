import type { Member } from '../../fleet/load.js';
import type { Outcome } from '../../fleet/outcome.js';
import { retire } from '../../fleet/retire.js';
import type { Perform } from '../../fleet/run.js';
import type { Wave } from '../../fleet/selection.js';
import { counted, firstNames } from '../../support/wording.js';
import type { Flags, Invocation } from '../command.js';
import { confirmDestroy, silentFlag } from '../prompts.js';

export const fleetDestroyFlags: Flags = {
  'dry-run': { type: 'bool', doc: 'Only list what would be removed.' },
  force: {
    type: 'bool',
    doc: 'Destroy even if the cluster has no Flux, or syncs another repository or branch. The force attribute in the fleet file is ignored.',
  },
  silent: silentFlag,
};

/** Unless it is silent, it plans first, shows the plan through `report`, and asks. */
export async function destroyFleet(
  invocation: Invocation,
  waves: readonly Wave<Member>[],
  perform: Perform,
  report: (outcomes: readonly Outcome[]) => void,
): Promise<Outcome[]> {
  const { flags: given, terminal } = invocation;
  const warnings = new Set<string>();
  const onKept = ({ name }: Member, users: readonly string[]): void => {
    const summary = `The files of ${name} stay in Git, for ${firstNames(users, 3)}`;
    if (!warnings.has(summary)) terminal.show({ type: 'warning', summary });
    warnings.add(summary);
  };
  let confirmed: ReadonlyMap<string, readonly string[] | undefined> = new Map();
  const bound = (wave: Wave<Member>): Wave<Member> => ({
    ...wave,
    clusters: wave.clusters.map((member) => ({ ...member, prior: { confirmed: confirmed.get(member.name) } })),
  });
  const run = (action: 'plan-destroy' | 'destroy'): Promise<Outcome[]> =>
    retire(waves, { force: given.force === true, onKept, perform: (chosen) => perform(action, chosen.map(bound)) });
  if (given['dry-run'] || !given.silent) {
    const planned = await run('plan-destroy');
    const isDone = planned.every(({ result }) => result === 'unchanged');
    if (given['dry-run'] || isDone || planned.some(({ error }) => error)) return planned;
    if (!given.json) report(planned);
    const workloads = planned.flatMap(({ deletions = [] }) => deletions).length;
    await confirmDestroy(invocation, `the Flux of ${counted(planned.length, 'cluster')}`, workloads);
    confirmed = new Map(planned.map(({ cluster, deletions }) => [cluster.name, deletions]));
  }
  return run('destroy');
}
