import { bootstraps } from '../commands.js';
import { cost, count, megabyte, size, times } from '../format.js';
import { type Measurement, measure, measureSuccess, repeat, typical } from '../measure.js';
import { atMost, type Bench, type Row, race } from '../row.js';
import type { Seed } from '../seeds.js';

export function hugeHistoryRow({ scale, withSite, peerLimit }: Bench): Row {
  const work = `First bootstrap, ${count(scale.commits.huge, 'commit')}`;
  const runOurs = (repository: Seed): Promise<Measurement> =>
    withSite({ repository }, async (site) => measureSuccess(site, (await bootstraps('ours', site))[0]));

  return {
    work,
    async run() {
      // In turns, so that a change in the machine's load falls on both.
      const pairs = await repeat(scale.repeats, async () => ({
        flat: await runOurs('flat'),
        huge: await runOurs('huge'),
      }));
      const flat = typical(pairs.map((pair) => pair.flat));
      const ours = typical(pairs.map((pair) => pair.huge));
      const peer = await withSite({ repository: 'huge' }, async (site) =>
        measure(site, await bootstraps('peer', site), peerLimit),
      );
      return {
        ours: [cost(ours), `At 1 commit: ${cost(flat)}`],
        peer: [cost(peer)],
        checks: [
          atMost(1.3, ours.seconds / flat.seconds, times, 'our time at 1 commit'),
          atMost(megabyte, ours.fetchedBytes, size, 'fetched'),
          atMost(150 * megabyte, ours.peakBytes, size, 'peak'),
        ],
        races: [race(work, ours, peer)],
      };
    },
  };
}
