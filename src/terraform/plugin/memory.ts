// Private state has the format that terraform-plugin-framework insists on, so that a state can move to and
// from providers built on it: a JSON object of base64 values, each of which is JSON itself.
import { isRecord, mapValues } from '../../support/data.js';
import { parseJson } from '../../support/json.js';
import type { Stored } from './types.js';

type Memory = Stored['memory'];

// Keys that start with a dot belong to the server, here as in the framework.
const priorKey = '.prior';
const destroyKey = '.destroy';

/** A plan also carries the `prior` private state, because Terraform passes only the planned one to apply. */
export function encodeMemory(memory: Memory, prior?: Memory): Uint8Array {
  return encodeEntries(prior ? { ...memory, [priorKey]: prior } : memory);
}

/** The private part of a destroy's plan. The note never reaches a state, since `decodeMemory` drops it. */
export function withDestroyNote(bytes: Uint8Array, note: unknown): Uint8Array {
  return note === undefined ? bytes : encodeEntries({ ...decodePriorMemory(bytes), [destroyKey]: note });
}

export function destroyNoteIn(bytes: Uint8Array): unknown {
  return decodeEntries(bytes)[destroyKey];
}

function encodeEntries(entries: Readonly<Record<string, unknown>>): Uint8Array {
  if (Object.keys(entries).length === 0) return new Uint8Array();
  return Buffer.from(
    JSON.stringify(mapValues(entries, (value) => Buffer.from(JSON.stringify(value)).toString('base64'))),
  );
}

/** Ignores whatever cannot be read. */
export function decodeMemory(bytes: Uint8Array): Memory {
  return textEntries(decodeEntries(bytes));
}

/** The private state of the prior resource state, whether the bytes come from that state or from a plan. */
export function decodePriorMemory(bytes: Uint8Array): Memory {
  const entries = decodeEntries(bytes);
  const prior = entries[priorKey];
  return textEntries(isRecord(prior) ? prior : entries);
}

function decodeEntries(bytes: Uint8Array): Readonly<Record<string, unknown>> {
  const data = parseJson(bytes);
  if (!isRecord(data)) return {};
  return mapValues(data, (value) => (typeof value === 'string' ? parseJson(Buffer.from(value, 'base64')) : undefined));
}

function textEntries(entries: Readonly<Record<string, unknown>>): Memory {
  return Object.fromEntries(
    Object.entries(entries).filter(
      (entry): entry is [string, string] => !entry[0].startsWith('.') && typeof entry[1] === 'string',
    ),
  );
}
