import { flatten } from '../../flux/tree.js';
import type { TreePart } from '../../install/engine.js';
import { describeObject } from '../../support/kube-object.js';
import { oneLine, type Terminal } from './terminal.js';

/** More ready siblings than this are counted, and not named. */
const maxReadyNamed = 10;

const marks = {
  ready: ['green', '✔'],
  progressing: ['yellow', '…'],
  behind: ['yellow', '!'],
  suspended: ['yellow', '!'],
  failed: ['red', '✗'],
} as const;

/** A line for each object. A branch in which all is ready is folded into one line, unless it is the first tree. */
export function treeLines(parts: readonly TreePart[], terminal: Terminal, depth = 0): string[] {
  const line = (state: TreePart['state'], text: string): string => {
    const [colour, mark] = marks[state];
    return `${'  '.repeat(depth)}${terminal.paint(colour, mark)} ${oneLine(text)}`;
  };
  const isOpen = (part: TreePart, index: number): boolean =>
    (depth === 0 && index === 0) || flatten([part]).some(({ ready }) => !ready);
  const folded = parts.filter((part, index) => !isOpen(part, index));
  const opened = parts
    .filter(isOpen)
    .flatMap(({ ref, state, ready, message, children }) => [
      line(state, ready ? describeObject(ref) : `${describeObject(ref)} (${state}): ${message}`),
      ...treeLines(children, terminal, depth + 1),
    ]);
  if (folded.length > maxReadyNamed) return [...opened, line('ready', `${flatten(folded).length} objects are ready`)];
  const summary = ({ ref, children }: TreePart): string =>
    describeObject(ref) + (children.length > 0 ? `, and ${flatten(children).length} under it` : '');
  return [...opened, ...folded.map((part) => line('ready', summary(part)))];
}
