import type { ClusterReader } from '../../cluster/client.js';
import { managersOf, ownManager } from '../../cluster/ownership.js';
import type { Deletion } from '../../flux/compare.js';
import { listGuarded, releasedBy } from '../../flux/guard/held.js';
import { approval } from '../../flux/guard/rules.js';
import { liveCluster } from '../../flux/live.js';
import { namespaceRef } from '../../flux/objects.js';
import type { Guard } from '../../spec/guard.js';
import { guardOf } from '../../spec/guard.js';
import type { KubeObject } from '../../support/kube-object.js';
import { hasApprovalsOut } from '../model/annotations.js';
import type { Facts } from '../model/facts.js';
import { readGuard } from '../observe/guard.js';

export interface GuardProbe {
  readonly guard: Guard | undefined;
  readonly leftApprovals: readonly KubeObject[];
  /** What the live guard holds, and the wanted one does not. */
  readonly released: readonly Deletion[];
}

export async function probeGuard(cluster: ClusterReader, { spec: { install }, live }: Facts): Promise<GuardProbe> {
  const home = live.find(namespaceRef(install.namespace));
  const guard = home && (await readGuard(cluster, install.namespace));
  const state = liveCluster(cluster);
  // An approval from Git or from kubectl is the user's own.
  const isOurs = (each: KubeObject): boolean =>
    managersOf(each, 'metadata', 'annotations', approval).includes(ownManager);
  const [released, guarded] = await Promise.all([
    guard && install.deletionGuard !== undefined ? releasedBy(guardOf(install), guard, state) : [],
    hasApprovalsOut(home) ? listGuarded(guard ?? { kinds: [], exempt: [] }, state) : [],
  ]);
  return { guard, released, leftApprovals: guarded.filter(isOurs) };
}
