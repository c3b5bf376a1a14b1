import { isDeepStrictEqual } from 'node:util';
import type { Change } from '../flux/compare.js';
import type { Renderer } from '../flux/world.js';
import type { KubeObject } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';

/** Takes random values and timestamps out of a comparison, by rendering once more the charts that may have them. */

const noise = '(differs at each render)';

/** A renderer that shares all results with `first`, apart from the volatile ones. */
export function repeating(first: Renderer): Renderer {
  const again = new Map<string, Promise<unknown>>();
  const storeOf = (key: string): Renderer['results'] => (first.volatile?.has(key) ? again : first.results);
  const results: Renderer['results'] = {
    has: (key) => storeOf(key).has(key),
    get: (key) => storeOf(key).get(key),
    set: (key, result) => storeOf(key).set(key, result),
  };
  return { ...first, results };
}

/**
 * The changes without the values that differ from their repetition. `repeated` must have been rendered after all of
 * `changes`: if the clock ticked between a change's two sides, the earlier side then differs from its repetition too.
 */
export function steadyChanges(changes: readonly Change[], repeated: readonly Change[]): Change[] {
  const keyOf = ({ applier, before, after }: Change): string =>
    `${objectId(applier)} ${objectId(after ?? before ?? applier)}`;
  const twins = new Map(repeated.map((change) => [keyOf(change), change]));
  return changes.flatMap((change) => {
    const twin = twins.get(keyOf(change));
    if (!twin) return [];
    const [before, after] = steadied([change.before, change.after], [twin.before, twin.after]) as (
      | KubeObject
      | undefined
    )[];
    return isDeepStrictEqual(before, after) ? [] : { ...change, before, after };
  });
}

/** Both sides, with the same text in each place where either differs from its repetition. */
function steadied(sides: readonly unknown[], repeats: readonly unknown[]): unknown[] {
  if (isDeepStrictEqual(sides, repeats)) return [...sides];
  const present = [...sides, ...repeats].filter((each) => each !== undefined);
  if (present.every((each) => typeof each === 'object' && each !== null)) {
    const partOf =
      (key: string) =>
      (each: unknown): unknown =>
        each === undefined ? undefined : Object(each)[key];
    const keys = [...new Set(present.flatMap((each) => Object.keys(Object(each))))];
    const parts = keys.map((key) => [key, steadied(sides.map(partOf(key)), repeats.map(partOf(key)))] as const);
    return sides.map((side, index) => {
      const entries = parts.flatMap(([key, values]) => (values[index] === undefined ? [] : [[key, values[index]]]));
      return side && (Array.isArray(side) ? entries.map(([, value]) => value) : Object.fromEntries(entries));
    });
  }
  // A file in a ConfigMap may have a real change in another line.
  if (!present.every((each) => typeof each === 'string' && each.includes('\n')))
    return sides.map((side) => (side === undefined ? side : noise));
  const linesOf = (text: unknown): string[] => String(text).split('\n');
  const [lines, repeatedLines] = [sides.map(linesOf), repeats.map(linesOf)];
  const isSteady = (at: number): boolean => lines.every((own, index) => own[at] === repeatedLines[index]?.[at]);
  return sides.map((side, index) => side && lines[index]?.map((line, at) => (isSteady(at) ? line : noise)).join('\n'));
}
