import type { ActionName } from '../../fleet/actions.js';
import type { Selection, Shard } from '../../fleet/selection.js';
import { positiveDuration, positiveInteger } from '../../spec/checks.js';
import { refuseProblems } from '../../spec/problems.js';
import { listAt } from '../../support/data.js';
import { parseDuration } from '../../support/duration.js';
import type { Command, Flags, FlagValues, Invocation } from '../command.js';
import { clusterOptionsFrom } from '../flags/cluster.js';
import { fleetDocument } from '../output/fleet-json.js';

const defaultConcurrency = 16;
const defaultTimeout = '15m';

const flags: Flags = {
  concurrency: { type: 'number', default: String(defaultConcurrency), doc: 'How many clusters to work on at once.' },
  only: { type: 'list', doc: 'Only these clusters and waves.' },
  shard: { type: 'string', doc: 'Only one share of the fleet, such as 2/4 for the second of four.' },
  timeout: { type: 'string', default: defaultTimeout, doc: 'The deadline for each wave.' },
  json: { type: 'bool', doc: 'Print one JSON document in place of the table.' },
  verbose: { type: 'bool', doc: 'Print each request and retry, and list what a plan would change.' },
};

export const fleetCommands: readonly Command[] = [
  fleetCommand('plan', 'Show what apply would change on each cluster of a fleet file.', {
    'detailed-exitcode': { type: 'bool', doc: 'Exit with 2 when something would change.' },
  }),
  fleetCommand('apply', 'Install, update or repair Flux on each cluster, wave by wave.'),
  fleetCommand('status', "Show each cluster's Flux version, health and drift."),
];

function fleetCommand(action: ActionName, summary: string, ownFlags: Flags = {}): Command {
  return {
    name: `fleet ${action}`,
    summary,
    operand: 'FILE',
    flags: { ...flags, ...ownFlags },
    run: (invocation) => run(action, invocation),
    failureDocument: (errors) => fleetDocument(action, { errors }),
  };
}

async function run(action: ActionName, { flags: given, operand = '', terminal, signal }: Invocation): Promise<number> {
  const { selection, ...limits } = settingsFrom(given);
  const [{ loadFleet }, { runFleet }, { FleetProgress }, { fleetTable }] = await Promise.all([
    import('../../fleet/load.js'),
    import('../../fleet/run.js'),
    import('../output/fleet-progress.js'),
    import('../output/fleet-table.js'),
  ]);
  const kubeconfigs = listAt(await clusterOptionsFrom({}, {}), 'kubernetes', 'configPaths').map(String);
  const waves = await loadFleet(operand, { ...selection, kubeconfigs, gates: action === 'apply' });

  const progress = new FleetProgress(terminal, waves);
  const outcomes = await runFleet(action, waves, { ...limits, signal, onEvent: (event) => progress.show(event) });
  terminal.stop();

  const document = fleetDocument(action, { outcomes });
  if (given.json) terminal.printJson(document);
  else terminal.print(fleetTable(outcomes, given.verbose === true));
  if (!document.ok) return 1;
  return given['detailed-exitcode'] && outcomes.some(({ result }) => result === 'would-change') ? 2 : 0;
}

function settingsFrom(given: FlagValues): { selection: Selection; concurrency: number; timeout: number } {
  const concurrency = Number(given.concurrency ?? defaultConcurrency);
  const timeout = String(given.timeout ?? defaultTimeout);
  const only = Array.isArray(given.only) ? given.only : undefined;
  const shard = shardOf(String(given.shard ?? '1/1'));
  const complaints = Object.entries({
    concurrency: positiveInteger(concurrency),
    timeout: positiveDuration(timeout),
    // An unset variable in a script must not select the whole fleet.
    only: only?.length === 0 && 'must name a cluster or a wave',
    shard: !shard && 'must look like 2/4, with the first number from 1 to the second',
  });
  refuseProblems(complaints.flatMap(([flag, complaint]) => (complaint ? { summary: `--${flag} ${complaint}` } : [])));
  return { selection: { only, shard }, concurrency, timeout: parseDuration(timeout) ?? 0 };
}

function shardOf(text: string): Shard | undefined {
  const [index = 0, count = 0] = /^(\d{1,6})\/(\d{1,6})$/.exec(text.trim())?.slice(1).map(Number) ?? [];
  return index >= 1 && index <= count ? { index, count } : undefined;
}
