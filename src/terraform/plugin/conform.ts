import { isRecord, mapValues, valueAt } from '../../support/data.js';
import { Problem } from './problem.js';
import type { Attributes, ValueType } from './types.js';
import { type ObjectValue, unknown, type Value } from './value.js';

/** Fits data to the schema: absent attributes become null, undeclared ones are dropped, and a wrong type is refused. */
export function conform(data: unknown, attributes: Attributes, path: readonly string[] = []): ObjectValue {
  if (!isRecord(data)) throw mismatch('object', path);
  return mapValues(attributes, ({ type, nested }, name) => {
    const value = valueAt(data, name) ?? null;
    if (value === null || value === unknown) return value as Value;
    return type ? conformValue(value, type, [...path, name]) : conform(value, nested ?? {}, [...path, name]);
  });
}

/** The values as a plan or state holds them. */
export function withoutWriteOnly(values: ObjectValue, attributes: Attributes): ObjectValue {
  return mapValues(attributes, ({ writeOnly, nested }, name) => {
    const value = writeOnly ? null : (values[name] ?? null);
    return nested && isRecord(value) ? withoutWriteOnly(value as ObjectValue, nested) : value;
  });
}

function conformValue(data: unknown, type: ValueType, path: readonly string[]): Value {
  if (data === null || data === undefined) return null;
  if (data === unknown) return unknown;
  if (typeof type !== 'string') {
    const [kind, element] = type;
    const conformElement = (item: unknown): Value => conformValue(item, element, path);
    if (kind === 'map' && isRecord(data)) return mapValues(data, conformElement);
    if (kind !== 'map' && Array.isArray(data)) return data.map(conformElement);
    throw mismatch(kind, path);
  }
  if (type === 'string' && typeof data === 'string') return data;
  if (type === 'bool' && typeof data === 'boolean') return data;
  // Terraform sends a number as text when 64 bits cannot hold it exactly.
  const isNumeric = typeof data === 'number' || (typeof data === 'string' && data.trim() !== '');
  if (type === 'number' && isNumeric && !Number.isNaN(Number(data))) return Number(data);
  throw mismatch(type, path);
}

// The value is not quoted, because it may be a secret.
function mismatch(expected: string, path: readonly string[]): Problem {
  return new Problem({
    summary: 'A value does not match the schema',
    detail: `Expected a value of type ${expected} in ${path.join('.') || 'the resource'}. If the state was edited, restore it; otherwise report this as a bug in the provider.`,
    path,
  });
}
