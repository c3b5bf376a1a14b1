import { structuredPatch } from 'diff';
import type { Colour } from '../output/terminal.js';

/** A side is undefined where the file or object does not exist. */
export interface Comparison {
  readonly name: string;
  readonly before: string | undefined;
  readonly after: string | undefined;
}

export interface Line {
  readonly text: string;
  readonly colour?: Colour | undefined;
}

/** The search takes time by the square of this. */
const maxEdits = 5000;
const colours: Readonly<Record<string, Colour>> = { '+': 'green', '-': 'red', '\\': 'dim' };

/** `place` stands where Git's diffs have `a` and `b`. */
export function unified(place: string, { name, before, after }: Comparison): Line[] {
  const title = (text: string | undefined): string => (text === undefined ? '/dev/null' : `${place}/${name}`);
  const patch = structuredPatch('', '', before ?? '', after ?? '', '', '', { context: 3, maxEditLength: maxEdits });
  const hunks = (patch?.hunks ?? []).flatMap(({ oldStart, oldLines, newStart, newLines, lines }): Line[] => [
    { text: `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`, colour: 'cyan' },
    ...lines.map((text) => ({ text, colour: colours[text.charAt(0)] })),
  ]);
  const note = patch ? 'No key or value changes' : `More than ${maxEdits} lines change, which are not shown`;
  return [
    { text: `--- ${title(before)}`, colour: 'bold' },
    { text: `+++ ${title(after)}`, colour: 'bold' },
    ...(hunks.length > 0 ? hunks : [{ text: `\\ ${note}`, colour: colours['\\'] }]),
  ];
}

/** An empty range is named by the line before it. */
function range(start: number, count: number): string {
  return `${count === 0 ? start - 1 : start},${count}`;
}
