import { cost, count } from '../format.js';
import { type Measurement, measureSuccess, repeat, typical } from '../measure.js';
import { type Bench, type Row, race } from '../row.js';
import type { Install } from '../site.js';
import { terraformIn } from '../terraform.js';

const steps = ['apply', 'plan'] as const;
type Pair = Readonly<Record<(typeof steps)[number], Measurement>>;

export function providerRow({ scale, withSite, provider }: Bench): Row {
  const commits = count(scale.commits.long, 'commit');
  const runPair = (peer?: string): Promise<Pair> =>
    withSite({ repository: 'long' }, async (site) => {
      const { path, namespace, watchesAllNamespaces, cluster } = site.installs[0] as Install;
      const { apply, plan } = await terraformIn(site, {
        resource: { path, namespace, watch_all_namespaces: watchesAllNamespaces, embedded_manifests: true },
        kubernetes: { config_path: cluster.kubeconfig },
        peer,
      });
      return { apply: await measureSuccess(site, apply), plan: await measureSuccess(site, plan) };
    });

  return {
    work: `Terraform beside the provider \`fluxcd/flux\`, ${commits}`,
    async run() {
      const pairs = await repeat(scale.repeats, () => runPair());
      const ours = (step: keyof Pair): Measurement => typical(pairs.map((pair) => pair[step]));
      const peer = await runPair(provider);
      return {
        ours: steps.map((step) => `\`${step}\`: ${cost(ours(step))}`),
        peer: steps.map((step) => `\`${step}\`: ${cost(peer[step])}`),
        checks: [],
        races: steps.map((step) => race(`terraform ${step}, ${commits}`, ours(step), peer[step], 'fluxcd/flux')),
      };
    },
  };
}
