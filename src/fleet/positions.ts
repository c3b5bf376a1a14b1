import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Pair, parseDocument } from 'yaml';
import { remember } from '../support/remember.js';

/** Keys and list indexes, from the top of the file. */
export type Place = readonly (string | number)[];

export interface Position {
  readonly line: number;
  readonly column: number;
}

export interface Positions {
  /** The position of a value. For a value that comes through an alias or a merge key, it is inside the anchor. */
  readonly of: (place: Place) => Position;
  readonly syntaxError: Position | undefined;
}

/** A second, slower parse that keeps positions. Only errors need it. */
export function positionsIn(text: string): Positions {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, uniqueKeys: false });
  const positionAt = (offset: number): Position => {
    const { line, col } = lineCounter.linePos(offset);
    return { line: Math.max(line, 1), column: Math.max(col, 1) };
  };
  const targets = new Map<unknown, unknown>();
  const follow = (node: unknown): unknown =>
    (isAlias(node) && remember(targets, node, () => node.resolve(document))) || node;
  const pairIn = (node: unknown, name: string): Pair | undefined => {
    const map = follow(node);
    if (!isMap(map)) return undefined;
    const own = (wanted: string): Pair | undefined =>
      map.items.find(({ key }) => isScalar(key) && String(key.value) === wanted);
    const merged = follow(own('<<')?.value);
    return own(name) ?? (isSeq(merged) ? merged.items : [merged]).map((source) => pairIn(source, name)).find(Boolean);
  };

  const of = (place: Place): Position => {
    let node: unknown = document.contents;
    let marked = node;
    for (const step of place) {
      const list = follow(node);
      const item = typeof step === 'number' && isSeq(list) ? list.items[step] : undefined;
      const found = item ? { key: item, value: item } : pairIn(node, String(step));
      if (!found) break;
      [marked, node] = [found.key, found.value];
    }
    return positionAt((isNode(marked) && marked.range?.[0]) || 0);
  };
  const [error] = document.errors;
  return { of, syntaxError: error && positionAt(error.pos[0]) };
}
