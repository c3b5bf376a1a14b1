/** The name that a mistyped one most likely stands for, if any is close. Case, `-` and `_` do not count. */
export function nearestName(typed: string, names: readonly string[]): string | undefined {
  const letters = (name: string): string => name.toLowerCase().replace(/[_-]/g, '');
  const given = letters(typed);
  const allowed = Math.min(3, Math.max(1, Math.floor(given.length / 4)));
  const close = names
    .filter((name) => Math.abs(letters(name).length - given.length) <= allowed)
    .map((name) => ({ name, slips: slipsBetween(given, letters(name)) }))
    .filter(({ slips }) => slips <= allowed);
  return close.sort((a, b) => a.slips - b.slips)[0]?.name;
}

/** The edit distance. A letter that is added, dropped, replaced or swapped with the next is one slip. */
function slipsBetween(a: string, b: string): number {
  const table: number[][] = [];
  const at = (i: number, j: number): number => (i === 0 || j === 0 ? i + j : (table[i]?.[j] ?? 0));
  for (let i = 1; i <= a.length; i++) {
    const row: number[] = [];
    table[i] = row;
    for (let j = 1; j <= b.length; j++) {
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      const replaced = at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]);
      row[j] = Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, replaced, isSwap ? at(i - 2, j - 2) + 1 : replaced);
    }
  }
  return at(a.length, b.length);
}
