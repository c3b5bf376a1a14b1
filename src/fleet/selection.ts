import type { Explanation } from '../support/errors.js';

export interface Shard {
  /** From 1 to `count`. */
  readonly index: number;
  readonly count: number;
}

export interface Selection {
  /** Names of clusters and waves. */
  readonly only?: readonly string[] | undefined;
  readonly shard?: Shard | undefined;
}

export interface Named {
  readonly name: string;
  readonly wave: string;
}

export interface Wave<T> {
  readonly name: string;
  /** This run's clusters, sorted by name. */
  readonly clusters: readonly T[];
  /** The clusters of the other shards. */
  readonly others: readonly T[];
}

/** The waves that hold a selected cluster in any shard, in their order. */
export function select<T extends Named>(waves: readonly string[], all: readonly T[], selection: Selection): Wave<T>[] {
  const { only, shard: { index, count } = { index: 1, count: 1 } } = selection;
  const named = only && new Set(only);
  // Clusters are assigned to shards before `only` filters them, so that `only` never moves one to another shard.
  let assigned = 0;
  return waves.flatMap((name) => {
    const wave = { name, clusters: [] as T[], others: [] as T[] };
    for (const cluster of all.filter((each) => each.wave === name).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const group = assigned++ % count === index - 1 ? wave.clusters : wave.others;
      if (!named || named.has(cluster.name) || named.has(name)) group.push(cluster);
    }
    return wave.clusters.length + wave.others.length > 0 ? wave : [];
  });
}

export function selectionProblems(
  waves: readonly string[],
  all: readonly Named[],
  { only = [] }: Selection,
): Explanation[] {
  const waveOf = new Map(all.map(({ name, wave }) => [name, wave]));
  return [...new Set(only)].flatMap((name): Explanation[] => {
    const [wave, isWave] = [waveOf.get(name), waves.includes(name)];
    if (wave === undefined && !isWave) {
      const remedy = `Name a cluster of the fleet file, or one of its waves: ${waves.join(', ')}.`;
      return [{ summary: `--only names "${name}", which is neither a cluster nor a wave`, remedy }];
    }
    if (wave === undefined || !isWave || wave === name) return [];
    return [
      { summary: `--only names "${name}", which is both a wave and a cluster of another wave`, remedy: 'Rename one.' },
    ];
  });
}
