import type { ClusterReader } from '../../cluster/client.js';
import { isBuiltIn } from '../../cluster/normalize.js';
import type { Kind } from '../../cluster/resources.js';
import { liveCluster } from '../../flux/live.js';
import { distinctObjects, isKind, isMarked } from '../../flux/objects.js';
import type { Loss } from '../../flux/prune.js';
import { lossesOfDeleting } from '../../flux/prune.js';
import { listAt, textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { groupOf, isFluxKind, objectId } from '../../support/kube-object.js';
import { withoutOwnMarks } from '../model/protection.js';
import type { Teardown } from '../model/removal.js';
import { stagesOf } from '../plan/teardown.js';

const services: Kind = { apiVersion: 'v1', kind: 'Service' };

/** Adds what goes with the workloads. Whatever would take an object with the prune annotation along stays too. */
export async function probeTeardown(cluster: ClusterReader, observed: Teardown): Promise<Teardown> {
  const state = liveCluster(cluster);
  for (let { kept } = observed; ; ) {
    const losses = await lossesOfDeleting(state, stagesOf({ ...observed, kept }).flat());
    const byId = new Map(losses.map((loss) => [objectId(loss.object), loss]));
    const withCauses = (loss: Loss): KubeObject[] => {
      const chain = new Set([loss]);
      for (const link of chain) chain.add(byId.get(objectId(link.cause)) ?? link);
      return [...chain].map(({ object }) => object);
    };
    const known = new Set(kept.map(objectId));
    const exempt = losses.filter(({ object }) => isMarked(withoutOwnMarks(object), 'prune', 'disabled'));
    const added = exempt.flatMap(withCauses).filter((each) => !known.has(objectId(each)));
    kept = distinctObjects([...kept, ...added]);
    if (added.length > 0) continue;

    const hasServices = losses.some(({ object }) => isKind(object, services));
    const balanced = (hasServices ? await state.list(services) : []).filter(
      (each) => textAt(each, 'spec', 'type') === 'LoadBalancer',
    );
    const ids = new Set(balanced.map(objectId));
    const byUid = new Map(losses.map(({ object }) => [object.metadata.uid, object]));
    // An operator would make its Service again, so the resource that owns it is deleted in its place.
    const makerOf = (object: KubeObject): KubeObject => {
      const owner = byUid.get(textAt(listAt(object.metadata, 'ownerReferences')[0], 'uid') ?? '');
      return owner && !isBuiltIn(owner) && !isFluxKind(owner) ? owner : object;
    };
    const balancers = losses
      .filter(({ object, cluster: remote }) => !remote && (ids.has(objectId(object)) || isRouter(object)))
      .map(({ object }) => ({ balancer: object, maker: makerOf(object) }));
    return { ...observed, kept, losses, balancers };
  }
}

function isRouter(object: KubeObject): boolean {
  return ['networking.k8s.io Ingress', 'gateway.networking.k8s.io Gateway'].includes(
    `${groupOf(object)} ${object.kind}`,
  );
}
