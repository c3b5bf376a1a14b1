import { valueAt } from '../../support/data.js';
import { type KubeObject, type ObjectRef, objectId } from '../../support/kube-object.js';
import type { Install } from '../model/install.js';
import type { Live } from '../observe/cluster.js';

/** Whether we wrote that key, or with no key, any data at all. */
export function wroteKey(secret: KubeObject | undefined, key?: string): boolean {
  const path = key === undefined ? ['f:data'] : ['f:data', `f:${key}`];
  const entries = secret?.metadata.managedFields ?? [];
  return entries.some(({ manager, fieldsV1 }) => manager === 'fluxstrap' && valueAt(fieldsV1, ...path) !== undefined);
}

/** A Secret that is also in Git is ours only until it exists. */
export function isLeftToFlux(ref: ObjectRef, install: Install, live: Live): boolean {
  return live.find(ref) !== undefined && install.objects.some((object) => objectId(object) === objectId(ref));
}
