/** A value that Terraform will only learn during apply. */
export const unknown: unique symbol = Symbol('unknown');

/** Lists and sets are arrays; maps and objects are records. */
export type Value = null | typeof unknown | string | number | boolean | readonly Value[] | ObjectValue;

export interface ObjectValue {
  readonly [name: string]: Value;
}

/** Whether the value is known at every depth. */
export function isKnown(value: Value): boolean {
  if (typeof value === 'object' && value !== null) return Object.values(value).every(isKnown);
  return value !== unknown;
}

/** For comparing: Terraform keeps no order in a set. */
export function unordered(value: Value): unknown {
  return Array.isArray(value) ? new Set(value) : value;
}
