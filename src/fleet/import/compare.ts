import { isDeepStrictEqual } from 'node:util';
import { isInRange, isVersion } from '../../spec/flux.js';
import { isRecord } from '../../support/data.js';

/** Values by the path of their option, such as `git.branch`. Undefined stands for an option that is not set. */
export type Values = ReadonlyMap<string, unknown>;

/** Whether an option's value in the fleet file (`stated`) matches its value in the cluster (`real`). */
export function isSameSetting(option: string, real: unknown, stated: unknown): boolean {
  if (option === 'version') {
    return !isVersion(String(real)) || (typeof stated === 'string' && isInRange(String(real), stated));
  }
  // Order matters in a controller's lists, because they are copied into its Deployment.
  if (option.startsWith('controllers.')) return isDeepStrictEqual(real, stated);
  return isDeepStrictEqual(normalized(real), normalized(stated));
}

/** Sorts lists and treats empty values as unset, because neither difference changes the manifests. */
function normalized(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.toSorted() : undefined;
  return isRecord(value) ? { ...value } : value || undefined;
}
