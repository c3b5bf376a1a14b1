import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Checkout, commit, withCheckout } from '../diff/checkouts.js';
import { runDiff } from '../diff/commands.js';
import { clusterFolder, deployment, imageOf } from '../fleet-files.js';
import { count, effort, times } from '../format.js';
import { type Measurement, repeat, typical } from '../measure.js';
import { atMost, type Bench, type Row } from '../row.js';
import { plant, type Seed } from '../seeds.js';

export function diffHistoryRow({ lab, scale }: Bench): Row {
  const unreleased = scale.commits.huge;
  const withRequest = <T>(seed: Seed, work: (checkout: Checkout) => Promise<T>): Promise<T> =>
    withCheckout(lab, async (checkout) => {
      await plant(seed, scale, join(checkout.top, '.git'));
      // A new clone has none, and it would speed up any walk through the history.
      await rm(join(checkout.top, '.git/objects/info/commit-graph'));
      await commit(checkout, 'request', [deployment(0, unreleased)], 'main');
      // The request is now behind, so it needs a real merge.
      await commit(checkout, 'main', [deployment(1, unreleased)], 'main');
      return work(checkout);
    });
  // The work for all clusters would hide what the history costs.
  const flags = [`--path=${clusterFolder(0)}`];
  const run = (checkout: Checkout): Promise<Measurement> =>
    runDiff(checkout, { clusters: 1, changes: 1, text: imageOf(0, unreleased) }, { flags });

  return {
    work: `\`diff\` of one cluster, ${count(scale.commits.huge, 'commit')}`,
    async run() {
      // In turns, so that a change in the machine's load falls on both.
      const pairs = await withRequest('flat', (flat) =>
        withRequest('huge', (huge) =>
          repeat(scale.repeats, async () => ({ flat: await run(flat), huge: await run(huge) })),
        ),
      );
      const flat = typical(pairs.map((pair) => pair.flat));
      const ours = typical(pairs.map((pair) => pair.huge));
      const checks = [atMost(1.3, ours.seconds / flat.seconds, times, 'our time at 1 commit')];
      return { ours: [effort(ours), `At 1 commit: ${effort(flat)}`], peer: [], checks, races: [] };
    },
  };
}
