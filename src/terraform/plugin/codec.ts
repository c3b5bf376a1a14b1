import { decode, ExtData, encode } from '@msgpack/msgpack';
import { isRecord, mapValues } from '../../support/data.js';
import { parseJson } from '../../support/json.js';
import { conform, withoutWriteOnly } from './conform.js';
import { Problem } from './problem.js';
import type { Attributes } from './types.js';
import { type ObjectValue, unknown } from './value.js';

/** Reads a configuration, plan or state. Terraform's null, for a resource that does not exist, is undefined. */
export function decodeObject(msgpack: Uint8Array | undefined, attributes: Attributes): ObjectValue | undefined {
  const data = msgpack?.length ? fromWire(decode(msgpack, losslessText)) : null;
  return data === null ? undefined : conform(data, attributes);
}

/** Writes a plan or state, without its write-only values. */
export function encodeObject(value: ObjectValue | undefined, attributes: Attributes): Uint8Array {
  return encode(value ? toWire(withoutWriteOnly(conform(value, attributes), attributes)) : null);
}

/** Reads a resource from the state file, which may have been written under another schema. */
export function decodeSavedState(json: Uint8Array | undefined, attributes: Attributes): ObjectValue {
  const data = json && parseJson(json);
  if (isRecord(data)) return conform(data, attributes);
  throw new Problem({
    summary: 'The saved state of the resource cannot be read',
    detail: 'It is not a JSON object. Remove the resource from the state, and import it.',
  });
}

// By default, the msgpack library drops a byte order mark from long strings and refuses the key `__proto__`.
// So we decode all text ourselves, and give keys a prefix that `fromWire` removes.
const losslessText = {
  rawStrings: true,
  keyDecoder: {
    canBeCached: (): boolean => true,
    decode: (bytes: Uint8Array, start: number, length: number): string =>
      `:${textOf(bytes.subarray(start, start + length))}`,
  },
};

function fromWire(data: unknown): unknown {
  // Extension 0 is an unknown value, and the others are unknown values with refinements, such as a known prefix.
  if (data instanceof ExtData) return unknown;
  if (data instanceof Uint8Array) return textOf(data);
  if (Array.isArray(data)) return data.map(fromWire);
  if (!isRecord(data)) return data;
  return Object.fromEntries(Object.entries(data).map(([key, item]) => [key.slice(1), fromWire(item)]));
}

function toWire(value: unknown): unknown {
  if (value === unknown) return new ExtData(0, Uint8Array.of(0));
  // Terraform compares numbers as decimals, and the float nearest to 1e30 is not 1e30.
  if (typeof value === 'number' && Number.isFinite(value) && !Number.isSafeInteger(value)) return String(value);
  if (Array.isArray(value)) return value.map(toWire);
  return isRecord(value) ? mapValues(value, toWire) : value;
}

function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}
