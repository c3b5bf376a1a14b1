import { copyFile } from 'node:fs/promises';
import { twoControllers } from '../../test/support/components.js';
import { Expression } from '../../test/support/hcl.js';
import { cost, count, seconds, times } from '../format.js';
import { type Measurement, measureSuccess, repeat, typical } from '../measure.js';
import { atMost, type Bench, type Row } from '../row.js';
import type { Site } from '../site.js';
import { terraformIn } from '../terraform.js';

export function planRow({ scale, withSite, baseline }: Bench): Row {
  return {
    work: `\`terraform plan\`, ${scale.planned} unchanged installs`,
    async run() {
      const { ours, earlier } = await withSite({ repository: 'long', installs: scale.planned }, async (site) => {
        const resource = forEachInstall(site);
        const [current, former] = [
          await terraformIn(site, { resource }),
          baseline === undefined ? undefined : await terraformIn(site, { resource, baseline }),
        ];
        // Only the plan is reported, so the apply may take the quickest way. The earlier build's state opens in both.
        await measureSuccess(site, (former ?? current).apply(`-parallelism=${scale.planned}`));
        if (former) await copyFile(former.stateFile, current.stateFile);
        await Promise.all(site.clusters.map((cluster) => scale.reusesCluster || cluster.stopControllers()));
        // In turns, so that a change in the machine's load falls on both.
        const rounds = await repeat(scale.repeats, async () => ({
          ours: await measureSuccess(site, current.plan),
          earlier: former ? [await measureSuccess(site, former.plan)] : [],
        }));
        return {
          ours: typical(rounds.map((round) => round.ours)),
          earlier: former && typical(rounds.flatMap((round) => round.earlier)),
        };
      });
      const checks = [atMost(3, ours.fetches, (value) => count(value, 'fetch', 'fetches'), 'of the branch')];
      if (earlier)
        checks.push(
          atMost(1 / 3, ours.providerCpuSeconds / earlier.providerCpuSeconds, times, "the baseline's provider CPU"),
        );
      return { ours: summary(ours), peer: earlier ? ['The baseline:', ...summary(earlier)] : [], checks, races: [] };
    },
  };
}

function summary(run: Measurement): string[] {
  return [cost(run), `${seconds(run.providerCpuSeconds)} of CPU in the provider`];
}

function forEachInstall({ installs }: Site): object {
  const entries = installs.map(({ namespace, path, cluster }) => [namespace, { path, kubeconfig: cluster.kubeconfig }]);
  return {
    for_each: Object.fromEntries(entries),
    namespace: new Expression('each.key'),
    path: new Expression('each.value.path'),
    kubernetes: { config_path: new Expression('each.value.kubeconfig') },
    watch_all_namespaces: false,
    components: twoControllers,
  };
}
