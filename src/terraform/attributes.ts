import { directFields } from '../spec/direct.js';
import {
  choicesNote,
  type Field,
  type Fields,
  fieldAt,
  type RawOptions,
  renameOptions,
  snakeCase,
} from '../spec/field.js';
import { pending } from '../spec/read-fields.js';
import { bootstrapFields } from '../spec/spec.js';
import { isRecord, valueAt } from '../support/data.js';
import type { Attribute, Attributes, ValueType } from './plugin/types.js';
import { isKnown, type ObjectValue, unknown, type Value } from './plugin/value.js';

/** Converts between the declared options and Terraform's attributes. */

const writeOnlySuffix = '_wo';

/** An option that the provider offers as an attribute. */
interface Offered {
  readonly name: string;
  readonly field: Field;
  /** The names of its attributes: the plain one, the write-only one, or both. */
  readonly forms: readonly string[];
}

interface Computing {
  readonly computeDefaults: boolean;
  /** Attributes that have no fixed default, but whose value the provider may compute. */
  readonly derived?: readonly string[];
}

export function attributesOf(fields: Fields, { computeDefaults, derived = [] }: Computing): Attributes {
  const describe = (field: Field, name: string): Attribute => {
    const fallback = field.type === 'group' ? undefined : field.default;
    const choices = field.type === 'group' ? undefined : choicesNote(field.doc, field.oneOf);
    const note = fallback === undefined ? undefined : `Defaults to \`${JSON.stringify(fallback)}\`.`;
    return {
      ...(field.type === 'group'
        ? { nested: attributesOf(field.fields, { computeDefaults: false }) }
        : { type: typeOf(field) }),
      description: [renameOptions(field.doc, attributeName), choices, note].filter(Boolean).join(' '),
      required: field.required,
      optional: !field.required,
      computed: (computeDefaults && fallback !== undefined) || derived.includes(name),
      sensitive: field.sensitive ?? field.mayHoldSecret,
      deprecated: field.deprecated,
    };
  };
  const entries = offered(fields).flatMap(({ field, forms }) =>
    forms.map((form) => [form, { ...describe(field, form), writeOnly: form.endsWith(writeOnlySuffix) }]),
  );
  return Object.fromEntries(entries);
}

/** Library options, with `pending` for whatever Terraform does not know yet. */
export function optionsOf(fields: Fields, values: ObjectValue): RawOptions {
  const convert = (field: Field, value: Value): unknown => {
    if (value === unknown) return pending;
    if (field.type === 'group') return isRecord(value) ? optionsOf(field.fields, value as ObjectValue) : undefined;
    if (!isKnown(value)) return pending;
    // A set has no order of its own, and the generated files need one.
    return field.type === 'set' && Array.isArray(value) ? value.toSorted() : (value ?? undefined);
  };
  const options: RawOptions = {};
  for (const { name, field, forms } of offered(fields)) {
    const given = forms.find((form) => (values[form] ?? null) !== null);
    options[name] = given && convert(field, values[given] ?? null);
  }
  return options;
}

/** The reverse of `optionsOf`. */
export function valuesOf(fields: Fields, options: object): ObjectValue {
  const entries = offered(fields).map(({ name, field }) => {
    const value = valueAt(options, name) ?? null;
    return [snakeCase(name), field.type === 'group' && isRecord(value) ? valuesOf(field.fields, value) : value];
  });
  return Object.fromEntries(entries);
}

export function withDefaults(fields: Fields, values: ObjectValue): ObjectValue {
  const filled = { ...values };
  for (const { name, field } of offered(fields)) {
    if (field.type !== 'group' && field.default !== undefined) filled[snakeCase(name)] ??= field.default;
  }
  return filled;
}

function namesOf(name: string, { writeOnly }: Field): string[] {
  const plain = snakeCase(name);
  return [...(writeOnly === 'only' ? [] : [plain]), ...(writeOnly ? [plain + writeOnlySuffix] : [])];
}

function offered(fields: Fields): readonly Offered[] {
  return Object.entries(fields)
    .filter(([, field]) => field.terraform !== false)
    .map(([name, field]) => ({ name, field, forms: namesOf(name, field) }));
}

function typeOf({ type }: Exclude<Field, { type: 'group' }>): ValueType {
  if (type === 'maps') return ['map', ['map', 'string']];
  if (type === 'multimap') return ['map', ['list', 'string']];
  return type === 'list' || type === 'set' || type === 'map' ? [type, 'string'] : type;
}

export function attributeName(path: string): string | undefined {
  const field = fieldAt(bootstrapFields, path) ?? fieldAt(directFields, path);
  return field && namesOf(path, field)[0];
}
