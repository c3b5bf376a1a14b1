import { createHash } from 'node:crypto';

/** A repeatable source of choices for property tests. */
export function seeded(seed: number | string) {
  let draws = 0;
  const fraction = () => createHash('sha256').update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const integer = (lowest: number, highest: number) => lowest + Math.floor(fraction() * (highest - lowest + 1));
  const pick = <T>(items: readonly T[]) => items[integer(0, items.length - 1)] as T;
  const chance = (probability = 0.5) => fraction() < probability;
  const shuffle = <T>(items: readonly T[]) =>
    items
      .map((item) => ({ item, rank: fraction() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ item }) => item);
  return {
    fraction,
    integer,
    pick,
    chance,
    shuffle,
    subset: <T>(items: readonly T[]) => shuffle(items.filter(() => chance())),
    text: (alphabet: string, shortest: number, longest: number) =>
      Array.from({ length: integer(shortest, longest) }, () => pick([...alphabet])).join(''),
  };
}

export type Random = ReturnType<typeof seeded>;
