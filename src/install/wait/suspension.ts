import { conditionOf } from '../../cluster/readiness.js';
import { listServed } from '../../cluster/served.js';
import { helmReleases, isKind, kustomizations } from '../../flux/objects.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import type { ClusterRead } from '../model/connections.js';

/** A controller that was stopped in mid-sync never reports its end. */
const maxWaitMs = 30_000;

/** A suspension does not stop a sync that is under way, which could bring back an object that is deleted meanwhile. */
export async function awaitSyncsEnded(
  { cluster, operation }: ClusterRead,
  suspended: readonly KubeObject[],
): Promise<void> {
  const ids = new Set(suspended.map(objectId));
  // A Kustomization that is running its health checks has finished applying.
  const isApplying = (each: KubeObject): boolean =>
    ids.has(objectId(each)) &&
    conditionOf(each, 'Ready')?.status === 'Unknown' &&
    conditionOf(each, 'Healthy')?.status !== 'Unknown';
  const deadline = performance.now() + maxWaitMs;
  const kinds = [kustomizations, helmReleases].filter((kind) => suspended.some((each) => isKind(each, kind)));
  const list = async (): Promise<KubeObject[]> =>
    (await Promise.all(kinds.map((kind) => listServed(cluster, kind)))).flat();
  while ((await list()).some(isApplying) && performance.now() < deadline) await pause(250, operation.signal);
}
