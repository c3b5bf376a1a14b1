import type { LoadOptions, Member } from '../../fleet/load.js';
import { isSuccess, type Outcome } from '../../fleet/outcome.js';
import type { FleetControls, Perform } from '../../fleet/run.js';
import type { Selection, Shard, Wave } from '../../fleet/selection.js';
import { positiveDuration, positiveInteger } from '../../spec/checks.js';
import { refuseProblems } from '../../spec/problems.js';
import { parseDuration } from '../../support/duration.js';
import type { Command, Flags, FlagValues, Invocation } from '../command.js';
import { defaultKubeconfigs } from '../flags/cluster.js';
import { type FleetCommand, fleetDocument } from '../output/fleet-json.js';
import { destroyFleet, fleetDestroyFlags } from './fleet-destroy.js';

const defaultConcurrency = 16;
const defaultTimeout = '15m';

export const selectionFlags: Flags = {
  concurrency: { type: 'number', default: String(defaultConcurrency), doc: 'How many clusters to work on at once.' },
  only: { type: 'list', doc: 'Only these clusters and waves.' },
  shard: { type: 'string', doc: 'Only one share of the fleet, such as 2/4 for the second of four.' },
};

const flags: Flags = {
  ...selectionFlags,
  timeout: { type: 'string', default: defaultTimeout, doc: 'The deadline for each wave.' },
  json: { type: 'bool', doc: 'Print one JSON document in place of the table.' },
  verbose: { type: 'bool', doc: 'Print each request and retry, and list what a plan would change.' },
};

export const fleetCommands: readonly Command[] = [
  fleetCommand('plan', 'Show what apply would change on each cluster of a fleet file.', {
    diff: { type: 'bool', doc: "Also print each cluster's whole diff." },
    'detailed-exitcode': { type: 'bool', doc: 'Exit with 2 when something would change.' },
  }),
  fleetCommand('apply', 'Install, update or repair Flux on each cluster, wave by wave.'),
  fleetCommand('status', "Show each cluster's Flux version, health and drift."),
  fleetCommand('import', "Write each cluster's current settings into the fleet file."),
  fleetCommand(
    'destroy',
    'Retire the clusters that --only names: remove Flux, its files in Git and its deploy key.',
    fleetDestroyFlags,
  ),
];

function fleetCommand(command: FleetCommand, summary: string, ownFlags: Flags = {}): Command {
  return {
    name: `fleet ${command}`,
    summary,
    operand: 'FILE',
    flags: { ...flags, ...ownFlags },
    run: (invocation) => run(command, invocation),
    failureDocument: ({ errors }) => fleetDocument(command, [], errors),
  };
}

async function run(command: FleetCommand, invocation: Invocation): Promise<number> {
  const { flags: given, operand = '', terminal, signal } = invocation;
  const { selection, ...limits } = fleetSettingsFrom(command, given);
  const [{ loadFleet }, { runFleet }, { FleetProgress }, { fleetReport }] = await Promise.all([
    import('../../fleet/load.js'),
    import('../../fleet/run.js'),
    import('../output/fleet-progress.js'),
    import('../output/fleet-table.js'),
  ]);
  const kubeconfigs = defaultKubeconfigs() ?? [];
  const loading: LoadOptions = { ...selection, kubeconfigs, gates: command === 'apply' };
  const diffOf = given.diff ? await loadDiff() : undefined;
  const perform: Perform = (action, waves) => {
    const progress = new FleetProgress(terminal, waves);
    return runFleet(action, waves, { ...limits, signal, diffOf, onEvent: (event) => progress.show(event) });
  };
  const report = (outcomes: readonly Outcome[]): void => terminal.print(fleetReport(outcomes, given.verbose === true));

  const outcomesOf = async (waves: readonly Wave<Member>[]): Promise<Outcome[]> => {
    if (command === 'import')
      return (await import('../../fleet/import/import.js')).importFleet(operand, loading, waves, perform);
    return command === 'destroy' ? destroyFleet(invocation, waves, perform, report) : perform(command, waves);
  };
  const outcomes = await outcomesOf(await loadFleet(operand, loading));

  if (given.json) terminal.printJson(fleetDocument(command, outcomes));
  else report(outcomes);
  if (!outcomes.every(isSuccess)) return 1;
  return given['detailed-exitcode'] && outcomes.some(({ result }) => result === 'would-change') ? 2 : 0;
}

async function loadDiff(): Promise<FleetControls['diffOf']> {
  const { dryRunDiff, plainText } = await import('../diff/dry-run-diff.js');
  return (dryRun) => plainText(dryRunDiff(dryRun));
}

export function fleetSettingsFrom(
  command: FleetCommand | 'diff',
  given: FlagValues,
): { selection: Selection; concurrency: number; timeout: number } {
  const concurrency = Number(given.concurrency ?? defaultConcurrency);
  const timeout = String(given.timeout ?? defaultTimeout);
  const only = Array.isArray(given.only) ? given.only : undefined;
  const shard = shardOf(String(given.shard ?? '1/1'));
  const complaints = Object.entries({
    concurrency: positiveInteger(concurrency),
    timeout: positiveDuration(timeout),
    // An unset variable in a script must not select the whole fleet.
    only: (only?.length === 0 || (command === 'destroy' && !only)) && 'must name a cluster or a wave',
    shard: !shard && 'must look like 2/4, with the first number from 1 to the second',
  });
  refuseProblems(complaints.flatMap(([flag, complaint]) => (complaint ? { summary: `--${flag} ${complaint}` } : [])));
  return { selection: { only, shard }, concurrency, timeout: parseDuration(timeout) ?? 0 };
}

function shardOf(text: string): Shard | undefined {
  const [index = 0, count = 0] = /^(\d{1,6})\/(\d{1,6})$/.exec(text.trim())?.slice(1).map(Number) ?? [];
  return index >= 1 && index <= count ? { index, count } : undefined;
}
