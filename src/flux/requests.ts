import { textAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { helmReleases, isKind } from './objects.js';

/** A request to reconcile is an annotation with a new value. The controller answers by copying that value to the status. */

const requestedAt = 'reconcile.fluxcd.io/requestedAt';
const resetAt = 'reconcile.fluxcd.io/resetAt';

export function requestPatch(request: string): object {
  return { metadata: { annotations: { [requestedAt]: request } } };
}

/** A request that also resets a HelmRelease's count of failures, without which helm-controller does not try again. */
export function retryPatch(ref: ObjectRef, request: string): object {
  if (!isKind(ref, helmReleases)) return requestPatch(request);
  return { metadata: { annotations: { [requestedAt]: request, [resetAt]: request } } };
}

/** The latest request on an object, whether or not it has been answered. */
export function latestRequestOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[requestedAt];
}

/** Whether the last request that its controller has answered is one of these. */
export function hasAnswered(object: KubeObject, requests: Iterable<string | undefined>): boolean {
  const answered = textAt(object, 'status', 'lastHandledReconcileAt');
  return answered !== undefined && [...requests].includes(answered);
}
