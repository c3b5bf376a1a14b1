import { twoControllers } from '../../test/support/components.js';
import { Expression } from '../../test/support/hcl.js';
import { cost, count } from '../format.js';
import { measureSuccess } from '../measure.js';
import { atMost, type Bench, type Row } from '../row.js';
import type { Site } from '../site.js';
import { terraformIn } from '../terraform.js';

export function planRow({ scale, withSite }: Bench): Row {
  return {
    work: `\`terraform plan\`, ${scale.planned} unchanged installs`,
    async run() {
      const ours = await withSite({ repository: 'long', installs: scale.planned }, async (site) => {
        const { apply, plan } = await terraformIn(site, { resource: forEachInstall(site) });
        // Only the plan is reported, so the apply may take the quickest way.
        await measureSuccess(site, apply(`-parallelism=${scale.planned}`));
        return measureSuccess(site, plan);
      });
      const checks = [atMost(3, ours.fetches, (value) => count(value, 'fetch', 'fetches'), 'of the branch')];
      return { ours: [cost(ours)], peer: [], checks, races: [] };
    },
  };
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
