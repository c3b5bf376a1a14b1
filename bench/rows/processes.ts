import { bootstraps, type Tool } from '../commands.js';
import { count, seconds } from '../format.js';
import { type Measurement, measure } from '../measure.js';
import type { Bench, Check, Row } from '../row.js';

export function processesRow({ scale, withSite }: Bench): Row {
  const { few, many } = scale.processes;
  const runCrowd = async (tool: Tool, installs: number): Promise<Measurement> => {
    const run = await withSite({ repository: 'tiny', installs }, async (site) =>
      measure(site, await bootstraps(tool, site)),
    );
    if (run.failures.length > 0) console.error(`  One failure (${tool}) ends: ${run.failures[0]?.split('\n').at(-1)}`);
    return run;
  };

  return {
    work: `${few} and ${many} separate processes, one branch of a tiny repository`,
    async run() {
      const ours = [await runCrowd('ours', few), await runCrowd('ours', many)];
      const peer = await runCrowd('peer', few);
      return { ours: ours.map(summary), peer: [summary(peer)], checks: ours.map(allSucceed), races: [] };
    },
  };
}

function summary(run: Measurement): string {
  const time = `${run.wasCutOff ? 'cut off at ' : ''}${seconds(run.seconds)}`;
  return `${share(run)} succeeded, ${count(run.pushAttempts, 'push attempt')}, ${time}`;
}

function allSucceed(run: Measurement): Check {
  return { target: 'all succeed', found: share(run), isMet: run.failures.length === 0 };
}

function share({ successes, failures }: Measurement): string {
  return `${successes} of ${successes + failures.length}`;
}
