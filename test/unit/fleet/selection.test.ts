import { expect, test } from 'vitest';
import { select, selectionProblems } from '../../../src/fleet/selection.js';

const waves = ['canary', 'middle', 'rest'];
const fleetOf = (sizes: number[]) =>
  waves.flatMap((wave, w) =>
    Array.from({ length: sizes[w] ?? 0 }, (_, i) => ({ name: `c${(i * 7) % 31}-${w}`, wave })),
  );
const spread = (counts: number[]) => Math.max(...counts) - Math.min(...counts);

test.each([1, 2, 3, 7, 50])(
  '%i shards cover a fleet once, evenly in each wave and in all, in any file order',
  (count) => {
    for (const fleet of [fleetOf([1, 1, 1]), fleetOf([2, 0, 30]), fleetOf([5, 11, 23])]) {
      const shards = Array.from({ length: count }, (_, i) => {
        const shard = { index: i + 1, count };
        expect(select(waves, fleet.toReversed(), { shard })).toEqual(select(waves, fleet, { shard }));
        return select(waves, fleet, { shard }).flatMap(({ clusters }) => clusters);
      });
      const names = (clusters: typeof fleet) => clusters.map(({ name }) => name).sort();
      expect(names(shards.flat())).toEqual(names(fleet));
      expect(spread(shards.map(({ length }) => length))).toBeLessThanOrEqual(1);
      for (const wave of waves) {
        expect(spread(shards.map((shard) => shard.filter((each) => each.wave === wave).length))).toBeLessThanOrEqual(1);
      }
    }
  },
);

test('--only takes clusters and waves, moves none to another shard, and leaves the rest out of the gates', () => {
  const fleet = fleetOf([2, 2, 2]);
  expect(select(waves, fleet, { only: ['c7-0', 'rest'], shard: { index: 1, count: 2 } })).toEqual([
    { name: 'canary', clusters: [], others: [fleet[1]] },
    { name: 'rest', clusters: [fleet[4]], others: [fleet[5]] },
  ]);
});

test('a name that is both a wave and a cluster of another wave selects nothing', () => {
  const only = ['rest'];
  expect(selectionProblems(waves, [{ name: 'rest', wave: 'rest' }], { only })).toEqual([]);
  expect(selectionProblems(waves, [{ name: 'rest', wave: 'canary' }], { only })).toHaveLength(1);
});
