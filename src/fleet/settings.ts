import { type Field, type Fields, snakeCase, type ValueField } from '../spec/field.js';
import { problem } from '../spec/problems.js';
import { isRecord } from '../support/data.js';
import { nearestName } from '../support/nearest-name.js';
import type { Finding } from './findings.js';
import type { Place } from './positions.js';
import { isReference } from './references.js';

/** One attribute as it was written. */
export interface Setting {
  readonly field: Field;
  readonly at: Place;
  /** Null clears an inherited value. Undefined marks an invalid one. */
  readonly value: unknown;
}

/** By library path, such as `git.http.password`. A group comes before its members. */
export type Settings = ReadonlyMap<string, Setting>;

const useReference = 'Write { env: NAME } or { file: PATH } in its place.';

/** Checks names and shapes. Values are checked once a cluster has inherited them. */
export function readSettings(fields: Fields, group: unknown, place: Place, findings: Finding[]): Settings {
  const settings = new Map<string, Setting>();
  const visit = (members: Fields, values: object, from: Place, prefix: string): void => {
    const names = new Map(Object.keys(members).map((name) => [snakeCase(name), name]));
    for (const [key, value] of Object.entries(values)) {
      const [name = '', at] = [names.get(key), [...from, key]];
      const field = members[name];
      if (!field) {
        findings.push(unknownKey(at, prefix, [...names.keys()]));
        continue;
      }
      const faults = value === null ? [] : shapeFaults(field, value, prefix + name, at);
      for (const fault of faults) findings.push(fault);
      settings.set(prefix + name, { field, at, value: faults.length > 0 ? undefined : value });
      if (field.type === 'group' && isRecord(value)) visit(field.fields, value, at, `${prefix}${name}.`);
    }
  };
  if (isRecord(group)) visit(fields, group, place, '');
  return settings;
}

/** Merges groups key by key. Any other value is replaced whole. */
export function inherit(inherited: Settings, own: Settings): Settings {
  const merged = new Map(inherited);
  for (const [option, setting] of own) {
    if (setting.field.type === 'group' && !isRecord(setting.value)) {
      for (const member of merged.keys()) if (member.startsWith(`${option}.`)) merged.delete(member);
    }
    merged.set(option, setting);
  }
  return merged;
}

export function unknownKey(at: Place, prefix: string, known: readonly string[]): Finding {
  const key = String(at.at(-1));
  // A typo such as { password:secret } makes the secret part of the key.
  if (!/^[\w-]{1,64}$/.test(key)) {
    return { at, summary: 'This key is not an attribute', remedy: 'Write each as `key: value`, with the space.' };
  }
  const meant = nearestName(key, known);
  const remedy = meant ? `Did you mean ${meant}?` : `The attributes here are ${known.join(', ')}.`;
  // Quoted without backticks: a camel-case key in backticks would be rewritten to the correct attribute name.
  return { at, summary: `"${snakeCase(prefix)}${key}" is not an attribute`, remedy };
}

export function textFaults(value: unknown, option: string, at: Place): Finding[] {
  if (typeof value === 'string' || isReference(value)) return [];
  if (typeof value === 'number' || typeof value === 'boolean') {
    return [{ at, ...problem(option, `must be text, but YAML reads this as a ${typeof value}`, 'Put it in quotes.') }];
  }
  return [{ at, ...problem(option, 'must be text', 'Write the text itself, { env: NAME } or { file: PATH }.') }];
}

function shapeFaults(field: Field, value: unknown, option: string, at: Place): Finding[] {
  const fault = (place: Place, complaint: string, remedy: string): Finding[] => [
    { at: place, ...problem(option, complaint, remedy) },
  ];
  const text = (item: unknown, place: Place): Finding[] => {
    const secret = field.type !== 'group' && secretComplaint(field, item, option);
    return secret ? fault(place, secret, useReference) : textFaults(item, option, place);
  };
  const list = (items: unknown, place: Place): Finding[] =>
    Array.isArray(items)
      ? items.flatMap((item, index) => text(item, [...place, index]))
      : fault(place, 'must be a list', 'Write it like [a, b].');
  type Member = (item: unknown, place: Place) => Finding[];
  const map = (member: Member, items: unknown = value, place: Place = at): Finding[] =>
    isRecord(items)
      ? Object.entries(items).flatMap(([key, item]) => member(item, [...place, key]))
      : fault(place, 'must be a mapping', 'Write `key: value` lines below it.');

  switch (field.type) {
    case 'string':
      return text(value, at);
    case 'bool':
      return typeof value === 'boolean' ? [] : fault(at, 'must be true or false', 'Write one of them, without quotes.');
    case 'number':
      return typeof value === 'number' ? [] : fault(at, 'must be a number', 'Write digits, without quotes.');
    case 'list':
    case 'set':
      return list(value, at);
    case 'map':
      return map(text);
    case 'maps':
      return map((items, place) => map(text, items, place));
    case 'multimap':
      return map(list);
    case 'group':
      return map(() => []);
  }
}

function secretComplaint(field: ValueField, value: unknown, option: string): string | undefined {
  if (field.sensitive) return isReference(value) ? undefined : 'is a secret, and must not be written in the fleet file';
  const isAddress = /(url|mirror|manifestsPath)$/i.test(option) && typeof value === 'string';
  const holdsLogin = isAddress && /^\s*\w+:\/\/[^/:]*:[^/]+@/.test(value);
  return holdsLogin ? 'holds a password, which must not be written in the fleet file' : undefined;
}
