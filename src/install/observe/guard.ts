import { unlessForbidden } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import type { Holdings } from '../../flux/guard/held.js';
import { findHeld } from '../../flux/guard/held.js';
import { guardAmong, policyRef } from '../../flux/guard/rules.js';
import { liveCluster } from '../../flux/live.js';
import { isKind } from '../../flux/objects.js';
import type { ClusterState } from '../../flux/world.js';
import type { Guard } from '../../spec/guard.js';
import type { KubeObject } from '../../support/kube-object.js';

/** The deletion guard of the Flux in a namespace, if it has one that the Kubernetes user may read. */
export async function readGuard(cluster: ClusterReader, namespace: string): Promise<Guard | undefined> {
  return guardAmong([await unlessForbidden(cluster.get(policyRef(namespace)))]);
}

/** What that guard holds. `fluxObjects` are all of Flux's objects, so that they need not be listed again. */
export async function readHoldings(
  cluster: ClusterReader,
  namespace: string,
  fluxObjects: readonly KubeObject[],
): Promise<Holdings> {
  const guard = await readGuard(cluster, namespace);
  const list: ClusterState['list'] = async (kind) => fluxObjects.filter((each) => isKind(each, kind));
  return guard ? findHeld(guard, { ...liveCluster(cluster), list }) : { held: [], approved: [] };
}
