import { connectTo, type Manifest } from '../../test/lab/kube-api.js';
import { release } from '../../test/support/objects.js';
import { bootstraps } from '../commands.js';
import { times } from '../format.js';
import { measureSuccess } from '../measure.js';
import type { Bench, Row } from '../row.js';
import type { Install, Site } from '../site.js';

/** No policy matches the update of a ConfigMap, as of most kinds. The guard evaluates each update of a HelmRelease. */
const subjects: Readonly<Record<string, (round: string) => Manifest>> = {
  ConfigMap: (round) => ({
    ...{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'subject', namespace: 'default' } },
    data: { round },
  }),
  HelmRelease: (round) => release('subject', { values: { round } }),
};

/** Two clusters take turns, so that both meet the same noise. */
export function guardRow({ scale, withSite }: Bench): Row {
  const options = { repository: 'tiny', ownCluster: true } as const;
  return {
    work: 'An apply by Flux under the deletion guard',
    run: () =>
      withSite(options, (guarded) =>
        withSite(options, async (plain) => {
          const apis = [await asFlux(guarded, '--deletion-guard'), await asFlux(plain)] as const;
          const [ours, peer]: [string[], string[]] = [[], []];
          for (const [kind, make] of Object.entries(subjects)) {
            const took = apis.map((): number[] => []);
            for (let round = 0; round < scale.repeats * 100; round++) {
              for (const [index, api] of apis.entries()) {
                const began = performance.now();
                await api.applyAs('kustomize-controller', make(String(round)));
                took[index]?.push(performance.now() - began);
              }
            }
            const [withGuard = 0, without = 0] = took.map((all) => all.sort((a, b) => a - b)[all.length / 2]);
            ours.push(`${kind}: ${withGuard.toFixed(1)} ms, ${times(withGuard / without)}`);
            peer.push(`${kind} without the guard: ${without.toFixed(1)} ms`);
          }
          for (const api of apis) api.close();
          return { ours, peer, checks: [], races: [] };
        }),
      ),
  };
}

async function asFlux(site: Site, ...flags: string[]): Promise<ReturnType<typeof connectTo>> {
  const { cluster } = site.installs[0] as Install;
  await measureSuccess(site, (await bootstraps('ours', site, ...flags))[0]);
  await cluster.stopControllers();
  return connectTo(cluster, 'bench').as('system:serviceaccount:flux-system:kustomize-controller');
}
