import { structuredPatch } from 'diff';

/** The diff's running time is quadratic in the number of edits. */
const maxEdits = 5000;

/** The lines of a unified diff, without its heading. */
export function hunksOf(before: string, after: string): string[] {
  const patch = structuredPatch('', '', before, after, '', '', { context: 3, maxEditLength: maxEdits });
  const lines = (patch?.hunks ?? []).flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
    ...lines,
  ]);
  const note = patch ? 'No key or value changes' : `More than ${maxEdits} lines change, which are not shown`;
  return lines.length > 0 ? lines : [`\\ ${note}`];
}

/** An empty range is named by the line before it. */
function range(start: number, count: number): string {
  return `${count === 0 ? start - 1 : start},${count}`;
}
