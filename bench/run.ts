import { availableParallelism, cpus, totalmem } from 'node:os';
import type { Lab } from '../test/lab/lab.js';
import { outputOf } from '../test/lab/processes.js';
import { count, seconds } from './format.js';
import type { Options } from './options.js';
import type { Bench, Outcome, Row, RowName } from './row.js';
import { branchRow } from './rows/branch.js';
import { busyRow } from './rows/busy.js';
import { diffFleetRows } from './rows/diff-fleet.js';
import { diffHistoryRow } from './rows/diff-history.js';
import { diffReleasesRows } from './rows/diff-releases.js';
import { fleetRow } from './rows/fleet.js';
import { forecastRows } from './rows/forecast.js';
import { guardRow } from './rows/guard.js';
import { hugeHistoryRow } from './rows/huge-history.js';
import { largeFleetRows } from './rows/large-fleet.js';
import { longHistoryRows } from './rows/long-history.js';
import { planRow } from './rows/plan.js';
import { processesRow } from './rows/processes.js';
import { providerRow } from './rows/provider.js';
import { tinyRow } from './rows/tiny.js';
import { uninstallRow } from './rows/uninstall.js';
import { sitesIn } from './site.js';

export interface Result {
  readonly work: string;
  readonly machine: string;
  /** What played source-controller and kustomize-controller. Absent in older results, which all had the stand-in. */
  readonly controllers?: 'real' | 'stand-in';
  /** Undefined if the row failed. */
  readonly outcome?: Outcome | undefined;
}

export type Results = Partial<Record<RowName, Result>>;

/** One row at a time. A row that fails says why, and the next one runs. */
export async function runRows(lab: Lab, { rows: names, scale, peerLimit, provider }: Options): Promise<Results> {
  const bench: Bench = { lab, scale, peerLimit, provider, withSite: sitesIn(lab, scale) };
  const rows: Record<RowName, Row> = {
    ...longHistoryRows(bench),
    huge: hugeHistoryRow(bench),
    tiny: tinyRow(bench),
    branch: branchRow(bench),
    ...forecastRows(bench),
    guard: guardRow(bench),
    ...diffReleasesRows(bench),
    ...diffFleetRows(bench),
    'diff-history': diffHistoryRow(bench),
    uninstall: uninstallRow(bench),
    busy: busyRow(bench),
    processes: processesRow(bench),
    fleet: fleetRow(bench),
    ...largeFleetRows(bench),
    plan: planRow(bench),
    provider: providerRow(bench),
  };
  const machine = await describeMachine();
  const controllers = process.env.FLUXSTRAP_LAB_CONTROLLERS ? 'real' : 'stand-in';
  const results: Results = {};
  for (const name of names) {
    const { work, run } = rows[name];
    console.error(`${name}: ${work}`);
    const began = performance.now();
    const outcome = await run().catch((error: Error) => void console.error(`  Failed: ${error.message}`));
    for (const line of outcome?.ours ?? []) console.error(`  ${line}`);
    console.error(`  The row took ${seconds((performance.now() - began) / 1000)}`);
    results[name] = { work, machine, controllers, outcome };
  }
  return results;
}

async function describeMachine(): Promise<string> {
  const git = (await outputOf('git', ['--version'])).trim().replace(' version', '');
  const processor = `${count(availableParallelism(), 'core')} of ${cpus()[0]?.model.trim() ?? process.arch}`;
  return `${processor}, ${Math.round(totalmem() / 2 ** 30)} GiB, Linux, Node ${process.versions.node}, ${git}`;
}
