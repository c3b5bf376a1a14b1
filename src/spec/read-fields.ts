import { isRecord } from '../support/data.js';
import type { Explanation } from '../support/errors.js';
import { withoutLogins } from '../support/logins.js';
import { nearestName } from '../support/nearest-name.js';
import type { Check, Field, Fields, Filled, ValueField } from './field.js';
import { problem, refuseProblems } from './problems.js';

export interface Reading<F extends Fields> {
  /** Complete only when there are no problems. */
  readonly value: Filled<F>;
  readonly problems: readonly Explanation[];
}

/** Marks a value that is not known yet. It is neither checked nor reported as missing. */
export const pending = Symbol('pending');

const maxTextLength = 4 * 1024 * 1024;

/** Checks input of any shape against the declared fields, tidies it and fills in the defaults. */
export function readFields<F extends Fields>(fields: F, input: unknown): Reading<F> {
  const problems: Explanation[] = [];
  return { value: readGroup(fields, input, '', problems) as Filled<F>, problems };
}

/** Like `readFields`, but throws if there is any problem. */
export function checkedFields<F extends Fields>(fields: F, input: unknown): Filled<F> {
  const { value, problems } = readFields(fields, input);
  refuseProblems(problems);
  return value;
}

function readGroup(fields: Fields, input: unknown, path: string, problems: Explanation[]): object | undefined {
  if (!isRecord(input)) {
    problems.push(problem(path || 'options', 'must be an object'));
    return undefined;
  }
  const pathOf = (name: string): string => (path ? `${path}.${name}` : name);
  for (const name of Object.keys(input)) {
    if (Object.hasOwn(fields, name)) continue;
    const quoted = (other: string): string => `\`${pathOf(other)}\``;
    const known = Object.keys(fields);
    const meant = nearestName(name, known);
    const remedy = meant ? `Did you mean ${quoted(meant)}?` : `The options here are ${known.map(quoted).join(', ')}.`;
    problems.push(problem(pathOf(name), 'is not an option', remedy));
  }
  const group: Record<string, unknown> = {};
  for (const name of Object.keys(fields)) {
    const value = readField(fields[name] as Field, input[name], pathOf(name), problems);
    if (value !== undefined) group[name] = value;
  }
  return group;
}

function readField(field: Field, input: unknown, path: string, problems: Explanation[]): unknown {
  if (input === pending) return undefined;
  const value = field.type === 'string' && typeof input === 'string' ? tidyText(field, input) : input;
  if (value === undefined || value === null) {
    if (field.required) problems.push(problem(path, 'is required', field.doc));
    return field.type === 'group' ? undefined : field.default;
  }
  if (field.type === 'group') return readGroup(field.fields, value, path, problems);
  const complaint = checkShape(field, value) ?? checkValue(field, value);
  if (complaint === undefined) return value;
  problems.push(problem(path, complaint));
  return undefined;
}

function tidyText(field: ValueField, input: string): string | undefined {
  const text = field.tidy?.(input) ?? input;
  return text === '' && !field.keepsEmpty ? undefined : text;
}

function checkShape({ type }: ValueField, value: unknown): string | undefined {
  const isText = (item: unknown): boolean => typeof item === 'string';
  const isList = (items: unknown): boolean => Array.isArray(items) && items.every(isText);
  const isData = (item: unknown): boolean => isText(item) || item instanceof Uint8Array;
  const isMapOf = (map: unknown, isItem: (item: unknown) => boolean): boolean =>
    isRecord(map) && Object.values(map).every(isItem);
  switch (type) {
    case 'string':
      return isText(value) ? undefined : 'must be a string';
    case 'bool':
      return typeof value === 'boolean' ? undefined : 'must be true or false';
    case 'number':
      return Number.isFinite(value) ? undefined : 'must be a number';
    case 'list':
    case 'set':
      return isList(value) ? undefined : 'must be a list of strings';
    case 'map':
      return isMapOf(value, isText) ? undefined : 'must be a map of strings';
    case 'maps':
      return isMapOf(value, (map) => isMapOf(map, isData)) ? undefined : 'must be a map of maps of strings or bytes';
    case 'multimap':
      return isMapOf(value, isList) ? undefined : 'must be a map of lists of strings';
  }
}

function checkValue(field: ValueField, value: unknown): string | undefined {
  const texts: readonly string[] = typeof value === 'string' ? [value] : Array.isArray(value) ? value : [];
  for (const [index, text] of texts.entries()) {
    if (text.length > maxTextLength) return 'is larger than 4 MiB';
    if (text.includes('\0')) return 'must not hold a NUL character';
    const allowed = field.oneOf && !field.oneOf.includes(text) ? `must be one of ${field.oneOf.join(', ')}` : undefined;
    const complaint = allowed ?? field.checkText?.(text);
    if (complaint)
      return field.sensitive
        ? complaint
        : `${complaint}; got ${JSON.stringify(withoutLogins(text, '***@').slice(0, 100))}`;
    if (field.type === 'set' && texts.indexOf(text) < index) return `names ${JSON.stringify(text)} twice`;
  }
  // checkShape has shown that the value has the field's type.
  return (field.check as Check<unknown> | undefined)?.(value);
}
