import { isRecord } from '../support/data.js';
import { parseJson } from '../support/json.js';
import type { KubeObject } from '../support/kube-object.js';

/**
 * One manager's part of an object's `managedFields`, at some place in the object. The keys of `fields` are
 * `f:name` for a field, `k:{json}` for an item of a keyed list, `v:json` for a member of a set, and `.` for
 * the place itself. Without keys, the manager owns the value as a whole.
 */
interface Owner {
  readonly manager: string;
  readonly isFlux: boolean;
  readonly fields: Readonly<Record<string, unknown>>;
}

/** The field manager of what we create and patch. */
export const ownManager = 'fluxstrap';

export type Owners = readonly Owner[];

export function ownersOf({ metadata }: KubeObject): Owners {
  return (metadata.managedFields ?? []).map(({ manager = '', operation, subresource, fieldsV1 }) => ({
    manager,
    isFlux: manager === 'flux' && operation === 'Apply' && !subresource,
    fields: isRecord(fieldsV1) ? fieldsV1 : {},
  }));
}

export function ownersAt(owners: Owners, key: string | undefined): Owners {
  const inner: Owner[] = [];
  // A loop, since this runs for every field of every object.
  for (const { manager, isFlux, fields: outer } of owners) {
    const fields = key !== undefined && Object.hasOwn(outer, key) ? outer[key] : undefined;
    if (isRecord(fields)) inner.push({ manager, isFlux, fields });
  }
  return inner;
}

/** The field managers that own a field, or any part of it. */
export function managersOf(object: KubeObject | undefined, ...path: readonly string[]): string[] {
  const owners = path.map((field) => `f:${field}`).reduce(ownersAt, object ? ownersOf(object) : []);
  return owners.map(({ manager }) => manager);
}

export function ownedKeys(owners: Owners): string[] {
  const lists = owners.map(({ fields }) => Object.keys(fields));
  return lists.length > 1 ? [...new Set(lists.flat())] : (lists[0] ?? []);
}

/** Whether the value has owners, and none of them owns a part of it. */
export function isOwnedWhole(owners: Owners): boolean {
  return owners.length > 0 && owners.every(({ fields }) => Object.keys(fields).length === 0);
}

export function keysOfFlux(owners: Owners): string[] {
  return ownedKeys(owners.filter(({ isFlux }) => isFlux));
}

/** What a `k:` or `v:` key says of its list item. */
export function itemIdentity(key: string): unknown {
  return parseJson(key.slice(2));
}
