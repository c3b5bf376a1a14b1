import { twoControllers } from '../../test/support/components.js';
import { writeLeanRelease } from '../../test/support/lean-release.js';
import { bootstraps } from '../commands.js';
import { count, seconds } from '../format.js';
import { type Measurement, measure } from '../measure.js';
import { allSucceed, atMost, type Bench, type Row, successShare } from '../row.js';
import type { Site } from '../site.js';

const timeoutMinutes = 15;
/** The row reports no memory, and sampling hundreds of processes would hold up the Git server, which runs in this one. */
const sampleEveryMs = 60_000;

export function processesRow({ scale, withSite }: Bench): Row {
  const { few, many } = scale.processes;
  return {
    work: `${many} reduced bootstraps at once (the peer: ${few} default ones)`,
    async run() {
      const ours = await withSite({ repository: 'tiny', installs: many }, async (site) => {
        const run = await runScaledDown(site);
        if (scale.reusesCluster) await site.clusters[0]?.startControllers();
        return run;
      });
      if (ours.failures.length > 0) console.error(`  One failure ends: ${ours.failures[0]}`);
      const peer = await withSite({ repository: 'tiny', installs: few }, async (site) =>
        measure(site, await bootstraps('peer', site)),
      );
      const attempts = atMost(
        8,
        ours.pushAttempts / many,
        (value) => value.toFixed(1),
        'push attempts each on average',
      );
      return { ours: [summary(ours)], peer: [summary(peer)], checks: [allSucceed(ours), attempts], races: [] };
    },
  };
}

async function runScaledDown(site: Site): Promise<Measurement> {
  const flags = [
    `--release-mirror=${await writeLeanRelease(site.lab)}`,
    `--components=${twoControllers.join(',')}`,
    '--network-policy=false',
    '--health-check=skip',
    `--timeout=${timeoutMinutes}m`,
  ];
  await Promise.all(site.clusters.map((cluster) => cluster.stopControllers()));
  return measure(site, await bootstraps('ours', site, ...flags), (timeoutMinutes + 2) * 60, sampleEveryMs);
}

function summary(run: Measurement): string {
  const time = `${run.wasCutOff ? 'cut off at ' : ''}${seconds(run.seconds)}`;
  return `${successShare(run)} succeeded, ${count(run.pushAttempts, 'push attempt')}, ${time}`;
}
