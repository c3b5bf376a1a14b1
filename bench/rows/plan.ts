import { twoControllers } from '../../test/support/components.js';
import { Expression } from '../../test/support/hcl.js';
import { fleetCommand } from '../commands.js';
import { cost, count, seconds } from '../format.js';
import { type Measurement, measureSuccess, repeat, typical } from '../measure.js';
import { atMost, type Bench, type Row } from '../row.js';
import type { Site } from '../site.js';
import { terraformIn } from '../terraform.js';

export function planRow({ scale, withSite }: Bench): Row {
  return {
    work: `\`terraform plan\`, ${scale.planned} unchanged installs`,
    async run() {
      const ours = await withSite({ repository: 'long', installs: scale.planned }, async (site) => {
        const terraform = await terraformIn(site, { resource: forEachInstall(site) });
        // Only the plan is reported. A fleet needs one push, and can keep the installs from crowding on their shared CRDs.
        await measureSuccess(site, await fleetCommand(site, ['apply', '--concurrency=3']));
        await measureSuccess(site, terraform.apply);
        await Promise.all(site.clusters.map((cluster) => scale.reusesCluster || cluster.stopControllers()));
        return typical(await repeat(scale.repeats, () => measureSuccess(site, terraform.plan)));
      });
      const checks = [atMost(3, ours.fetches, (value) => count(value, 'fetch', 'fetches'), 'of the branch')];
      return { ours: summary(ours), peer: [], checks, races: [] };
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
