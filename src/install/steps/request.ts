import type { Cluster } from '../../cluster/client.js';
import { isSuspended, isTerminating } from '../../flux/objects.js';
import { hasAnswered, latestRequestOf, requestPatch } from '../../flux/requests.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import type { ClusterRun } from '../model/connections.js';

/** Requests to reconcile. */

export async function requestReconcile(cluster: Cluster, ref: ObjectRef): Promise<string> {
  const request = new Date().toISOString();
  await cluster.patch(ref, requestPatch(request));
  return request;
}

/** Returns the object once its controller has answered, whatever the result. Undefined if it is gone or suspended. */
export async function refreshObject({ cluster }: ClusterRun, ref: ObjectRef): Promise<KubeObject | undefined> {
  for (;;) {
    const requests = new Set([await requestReconcile(cluster, ref)]);
    const outcome = await cluster.watchObject(ref, (found) => {
      if (!found || isSuspended(found) || isTerminating(found)) return 'skipped';
      // Any request that we see is ours or a later one.
      const request = latestRequestOf(found);
      if (request) requests.add(request);
      if (hasAnswered(found, requests)) return found;
      return request ? undefined : 'removed';
    });
    if (outcome !== 'removed') return outcome === 'skipped' ? undefined : outcome;
  }
}
