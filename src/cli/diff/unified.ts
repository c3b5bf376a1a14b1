import { hunksOf } from '../../support/hunks.js';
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

const colours: Readonly<Record<string, Colour>> = { '@': 'cyan', '+': 'green', '-': 'red', '\\': 'dim' };

/** `prefix` replaces the `a` and `b` in the headers of Git's diffs. */
export function unified(prefix: string, { name, before, after }: Comparison): Line[] {
  const title = (text: string | undefined): string => (text === undefined ? '/dev/null' : `${prefix}/${name}`);
  return [
    { text: `--- ${title(before)}`, colour: 'bold' },
    { text: `+++ ${title(after)}`, colour: 'bold' },
    ...hunksOf(before ?? '', after ?? '').map(diffLine),
  ];
}

export function diffLine(text: string): Line {
  return { text, colour: colours[text.charAt(0)] };
}
