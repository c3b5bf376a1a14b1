import { listServed } from '../../cluster/served.js';
import { buildIn } from '../../flux/kustomize/build.js';
import { liveCluster, programRenderer } from '../../flux/live.js';
import { inventoryOf, isSource, kustomizations } from '../../flux/objects.js';
import { Simulation } from '../../flux/simulate.js';
import { Unrendered } from '../../flux/unrendered.js';
import { objectId } from '../../support/kube-object.js';
import type { ClusterRead } from '../model/connections.js';
import type { Facts, Probe } from '../model/facts.js';
import { isSynced } from '../model/install.js';
import { only, type Step } from '../model/step.js';
import type { UserManifests } from '../probe/forecast.js';
import { worldAfter } from '../probe/forecast.js';

/** Objects that this run deletes and Flux would recreate, as Git may still hold Flux's manifests after a change-over. */
export async function findRecreated(
  reader: ClusterRead,
  facts: Facts,
  steps: readonly Step[],
  manifests: UserManifests,
): Promise<NonNullable<Probe['recreated']>> {
  const { install, live } = facts;
  // A source that comes back is the user's from then on, and does no harm.
  const removed = [...only('stop-controller', steps), ...only('delete', steps)]
    .map(({ ref }) => ref)
    .filter((ref) => !isSource(ref));
  if (removed.length === 0) return [];
  const roots = new Set(live.roots.map(objectId));
  const others = (await listServed(reader.cluster, kustomizations)).filter((each) => !roots.has(objectId(each)));
  const appliers = others.map((applier) => ({ applier, ids: new Set(inventoryOf(applier)) }));
  if (isSynced(install)) {
    const after = new Simulation(worldAfter(liveCluster(reader.cluster), facts, steps, manifests));
    const built = await buildIn(after, install.root, programRenderer(reader.operation));
    const ids = built && !(built instanceof Unrendered) ? built.map(objectId) : live.roots.flatMap(inventoryOf);
    appliers.push({ applier: install.root, ids: new Set(ids) });
  }
  return removed.flatMap((object) => {
    const applier = appliers.find(({ ids }) => ids.has(objectId(object)))?.applier;
    return applier ? { object, applier } : [];
  });
}
