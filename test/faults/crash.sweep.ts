import { afterAll, expect, test } from 'vitest';
import { type Scenario, scenarios } from './crash-goals.js';
import type { Point } from './crash-kill.js';
import { startSite } from './crash-site.js';
import { Trials } from './crash-trial.js';

// `npm run test:faults`. docs/lab.md describes the variables.
const known = scenarios.map(({ name }) => name);
const chosen = setting('SCENARIOS', known.join(), `((${known.join('|')})(,|$))+`);
const [first = 1, last] = setting('RANGE', '1-', '[1-9]\\d*-\\d*').split('-').map(Number);
const among = setting('AMONG', 'requests', 'requests|writes') as Point['among'];
const recovery = setting('RECOVERY', 'finish', 'finish|undo') as 'finish' | 'undo';

/** Each failure costs a new cluster, and often a timeout. */
const mostFailures = 3;

interface Sweep {
  readonly scenario: Scenario;
  readonly failures: string[];
  kills: number;
  afterWrites: number;
  isDone: boolean;
}

const sweeps = scenarios
  .filter(({ name }) => chosen.split(',').includes(name))
  .map((scenario): Sweep => ({ scenario, failures: [], kills: 0, afterWrites: 0, isDone: false }));

// A lane has one cluster. Create and destroy share theirs, as each prepares the other.
const lanes = [['create', 'destroy'], ['adopt'], ['upgrade'], ['rename']]
  .map((names) => sweeps.filter(({ scenario }) => names.includes(scenario.name)))
  .filter((lane) => lane.length > 0)
  .map((lane) => ({ lane, names: lane.map(({ scenario }) => scenario.name).join(' and ') }));

test.concurrent.each(lanes)('$names: every kill is survived', async ({ lane }) => {
  let trials = new Trials(await startSite());
  try {
    for (;;) {
      const open = lane.filter(({ isDone }) => !isDone);
      const sweep = open.find(({ scenario }) => trials.isReadyFor(scenario)) ?? open[0];
      if (!sweep) break;
      if (await tryNextPoint(trials, sweep)) continue;
      await trials.site.stop();
      trials = new Trials(await startSite());
    }
  } finally {
    await trials.site.stop();
  }
  expect(lane.flatMap(({ failures }) => failures)).toEqual([]);
  expect(
    lane.map(({ kills }) => kills),
    'kills in the range',
  ).not.toContain(0);
});

afterAll(() => {
  const rows = sweeps.map(({ scenario, kills, afterWrites, failures }) => [
    ...[scenario.name, kills, afterWrites, failures.length],
  ]);
  for (const row of [['scenario', 'kills', 'after a write', 'failed'], ...rows]) {
    print(row.map((cell) => String(cell).padEnd(15)).join(''));
  }
});

/** The number of requests is not known beforehand: a sweep is done when a run ends before its point. */
async function tryNextPoint(trials: Trials, sweep: Sweep) {
  const { scenario, kills, failures } = sweep;
  const point: Point = { among, nth: first + Math.floor(kills / 2), moment: kills % 2 === 0 ? 'before' : 'after' };
  const title = () => `${scenario.name}, ${point.moment} ${point.nth}: ${trials.killedAt ?? 'the run ended first'}`;
  sweep.isDone = point.nth === last && point.moment === 'after';
  try {
    const { killedAt, writes } = await trials.crash(scenario, point, recovery);
    if (killedAt) sweep.kills++;
    else sweep.isDone = true;
    if (killedAt && writes.length > 0) sweep.afterWrites++;
    print(`ok      ${title()}`);
    return true;
  } catch (error) {
    sweep.kills++;
    failures.push(title());
    sweep.isDone ||= failures.length === mostFailures;
    print(`FAILED  ${title()}\n${error instanceof Error ? error.stack : error}`);
    return false;
  }
}

function setting(name: string, fallback: string, pattern: string) {
  const value = process.env[`FLUXSTRAP_CRASH_${name}`] || fallback;
  if (!new RegExp(`^(${pattern})$`).test(value)) throw new Error(`FLUXSTRAP_CRASH_${name} must match ${pattern}`);
  return value;
}

/** Past vitest's console, which would put a heading over each line. */
function print(line: string) {
  process.stdout.write(`${line}\n`);
}
