import type yaml from 'js-yaml';

/** Aliases let a small text stand for a huge or endless value. */

const maxCharacters = 32 * 1024 * 1024;
const maxExpandedCharacters = 64 * 1024 * 1024;
const maxValues = 1_000_000;
const maxDepth = 100;

export class LimitExceeded extends Error {}

interface Size {
  readonly values: number;
  readonly characters: number;
}

/** A listener for one parse. It stops the parser early, since keys and merges are copied while it runs. */
export function watchSize(): (event: yaml.EventType, state: yaml.State & { anchor?: string | null }) => void {
  const anchored = new Map<unknown, Size>();
  const starts: Size[] = [];
  let total: Size = { values: 0, characters: 0 };
  return (event, { result, anchor }) => {
    if (event === 'open') {
      if (starts.push(total) > maxDepth) throw tooDeep();
      return;
    }
    const start = starts.pop() ?? total;
    const own = typeof result === 'string' ? { values: 1, characters: result.length } : anchored.get(result);
    // Not a sum, because the parser may report one value twice, with the second report enclosing the first.
    const values = Math.max(total.values - start.values, own?.values ?? 1);
    const characters = Math.max(total.characters - start.characters, own?.characters ?? 0);
    if (anchor && typeof result === 'object' && result !== null) anchored.set(result, { values, characters });
    total = { values: start.values + values, characters: start.characters + characters };
    if (total.values > maxValues) throw tooMuch(`${maxValues} values`);
    if (total.characters > maxExpandedCharacters) throw tooMuch('64 MiB');
  };
}

export function checkLength(text: string): void {
  if (text.length > maxCharacters) throw new LimitExceeded('It is larger than 32 MiB.');
}

/** Aliases can nest a value deeper than its text, or within itself. */
export function checkDepth(documents: readonly unknown[]): void {
  let containers = 0;
  const visit = (value: unknown, depth: number): void => {
    if (typeof value !== 'object' || value === null) return;
    if (depth > maxDepth) throw tooDeep();
    if (++containers > maxValues) throw tooMuch(`${maxValues} values`);
    for (const item of Object.values(value)) visit(item, depth + 1);
  };
  visit(documents, 0);
}

function tooDeep(): LimitExceeded {
  return new LimitExceeded(`It is nested more than ${maxDepth} levels deep.`);
}

function tooMuch(limit: string): LimitExceeded {
  return new LimitExceeded(`With its aliases expanded it holds more than ${limit}.`);
}
