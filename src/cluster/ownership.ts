import { isRecord, valueAt } from '../support/data.js';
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

export type Owners = readonly Owner[];

export function ownersOf({ metadata }: KubeObject): Owners {
  return (metadata.managedFields ?? []).map(({ manager = '', operation, subresource, fieldsV1 }) => ({
    manager,
    isFlux: manager === 'flux' && operation === 'Apply' && !subresource,
    fields: isRecord(fieldsV1) ? fieldsV1 : {},
  }));
}

export function ownersAt(owners: Owners, key: string | undefined): Owners {
  return owners.flatMap((owner) => {
    const fields = key === undefined ? undefined : valueAt(owner.fields, key);
    return isRecord(fields) ? [{ ...owner, fields }] : [];
  });
}

export function ownedKeys(owners: Owners): string[] {
  return [...new Set(owners.flatMap(({ fields }) => Object.keys(fields)))];
}

export function keysOfFlux(owners: Owners): string[] {
  return ownedKeys(owners.filter(({ isFlux }) => isFlux));
}

/** What a `k:` or `v:` key says of its list item. */
export function itemIdentity(key: string): unknown {
  return parseJson(key.slice(2));
}
