import { compileGlob } from '../go-glob.js';
import { hasPlaceholder, placeholderFor } from '../placeholders.js';
import { Unrendered } from '../unrendered.js';

/**
 * Flux's substitution of `${name}`. It looks like a shell's, but `:?` and `:+` give defaults too, the text to replace is
 * never a pattern, and `${name-default}` is an error.
 */

/** `hasDefault` says whether the reference gives a default. */
export type LookUp = (name: string, hasDefault: boolean) => string;

/** Kubernetes stores no object of this size. */
const maxLength = 4 * 1024 * 1024;
const maxDepth = 50;
/** Trimming tries its pattern on every prefix. */
const maxTrimSteps = 50_000_000;
const defaults = ['=', ':=', ':-', ':?', ':+'];

export function envsubst(text: string, lookUp: LookUp): string {
  let at = 0;
  const take = (pattern: RegExp): string => {
    pattern.lastIndex = at;
    const [found = ''] = pattern.exec(text) ?? [];
    at += found.length;
    return found;
  };
  const expect = (pattern: RegExp): string => {
    const found = take(pattern);
    if (found) return found;
    // The text may be a Secret's, so it is not quoted.
    const remedy = 'Correct it, or write $$ for a dollar sign that is to stay.';
    throw new Unrendered('failed', { summary: 'A reference to a variable is malformed', remedy });
  };

  const reference = (depth: number): string => {
    if (depth > maxDepth) throw tooLarge(`References to variables are nested more than ${maxDepth} deep`);
    const argument = (plain: RegExp): string => (take(/\$\{/y) ? reference(depth + 1) : expect(plain));
    const escaped = (plain: RegExp): string =>
      take(/\$\{/y) ? reference(depth + 1) : expect(plain).replace(/\$(\$)|\\([\\/])/g, '$1$2');
    const isLength = take(/#/y);
    const name = expect(/[\p{L}\p{Nd}_]+/uy);
    const operator = isLength ? 'length' : take(/:[-=?+]?|=|[,^]{1,2}|\/[/#%]?|##?|%%?/y);
    const untilEnd = /(?:(?!\$\{)[^}])+/y;
    const values: string[] = [];
    if (defaults.includes(operator)) while (text[at] !== '}') values.push(argument(untilEnd));
    else if (/^[#%]/.test(operator)) values.push(argument(untilEnd));
    else if (operator === ':') {
      values.push(argument(/(?:(?!\$\{)[^:}])+/y));
      if (take(/:+/y)) values.push(argument(untilEnd));
    } else if (operator.startsWith('/')) {
      values.push(escaped(/(?:\$\$|\\[\\/]|(?!\$\{)[^/])+/y));
      expect(/\/+/y);
      if (text[at] !== '}') values.push(escaped(/(?:\$\$|(?!\$\{)[^}])+/y));
    }
    expect(/\}/y);
    const value = lookUp(name, defaults.includes(operator));
    const isOpaque = operator !== '' && hasPlaceholder(defaults.includes(operator) ? value : [value, values]);
    return isOpaque ? placeholderFor(JSON.stringify([value, operator, values])) : apply(operator, value, values);
  };

  let output = '';
  while (at < text.length) {
    if (take(/\$\$/y)) output += '$';
    else output += take(/\$\{/y) ? reference(1) : take(/.[^$]*/sy);
    checkLength(output.length);
  }
  return output;
}

function apply(operator: string, value: string, values: readonly string[]): string {
  const [first = '', second] = values;
  const [head = '', ...tail] = operator.length === 1 ? value : [];
  const reversed = (text: string): string => [...text].reverse().join('');
  if (defaults.includes(operator)) {
    checkLength(values.reduce((sum, each) => sum + each.length, 0));
    return value || values.join('');
  }
  switch (operator) {
    case 'length':
      return String(Buffer.byteLength(value));
    case ',':
      return head.toLowerCase() + tail.join('');
    case ',,':
      return value.toLowerCase();
    case '^':
      return head.toUpperCase() + tail.join('');
    case '^^':
      return value.toUpperCase();
    case ':':
      return substring(value, values);
    case '#':
    case '##':
      return trimStart(value, first, operator === '##');
    case '%':
    case '%%':
      return reversed(trimStart(reversed(value), reversed(first), operator === '%%'));
    case '/':
      return value.replace(first, () => second ?? '');
    case '//':
      checkLength((value.split(first).length - 1) * (second?.length ?? 0));
      return value.replaceAll(first, () => second ?? '');
    case '/#':
      return second !== undefined && value.startsWith(first) ? second + value.slice(first.length) : value;
    case '/%':
      return second !== undefined && value.endsWith(first)
        ? value.slice(0, value.length - first.length) + second
        : value;
    default:
      return value;
  }
}

/** Offsets count bytes. */
function substring(value: string, bounds: readonly string[]): string {
  if (!bounds.every((bound) => /^[-+]?\d+$/.test(bound))) return value;
  const bytes = Buffer.from(value);
  const [offset = 0, length = bytes.length] = bounds.map(Number);
  if (length < 0) throw new Unrendered('failed', 'A reference to a variable has a negative length');
  const start = offset < 0 ? Math.max(bytes.length + offset, 0) : offset;
  return bytes.subarray(start, start + length).toString();
}

function trimStart(value: string, pattern: string, takesLongest: boolean): string {
  if (value.length ** 2 * pattern.length > maxTrimSteps)
    throw tooLarge('A variable is too long to trim with a pattern');
  const fits = compileGlob(pattern);
  const lengths = Array.from({ length: value.length }, (_, index) => (takesLongest ? value.length - index : index + 1));
  return value.slice(lengths.find((length) => fits(value.slice(0, length))) ?? 0);
}

function checkLength(length: number): void {
  if (length > maxLength) throw tooLarge('Variables expand a text to more than 4 MiB');
}

function tooLarge(summary: string): Unrendered {
  return new Unrendered('unknown', { summary, remedy: 'Use fewer or shorter variables.' });
}
