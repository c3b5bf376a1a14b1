import type { ClusterReader } from '../../cluster/client.js';
import type { Comparison } from '../../flux/compare.js';
import { LiveGraph } from '../../flux/live-graph.js';
import type { Reader } from '../../flux/readers.js';
import { changedConfigs, readersInOrder } from '../../flux/readers.js';
import { matchesAny } from '../../spec/object-patterns.js';
import { objectId } from '../../support/kube-object.js';
import { asResumed } from '../model/annotations.js';
import type { Facts } from '../model/facts.js';
import { syncObjectsOf } from '../model/install.js';
import type { Step } from '../model/step.js';
import { only } from '../model/step.js';
import { listFluxObjects } from '../observe/workloads.js';

/** The user's objects that must act on the run's change before it ends, or that `waitFor` needs. */
export async function findReaders(
  cluster: ClusterReader,
  { spec, install, live }: Facts,
  steps: readonly Step[],
  comparison: Comparison,
): Promise<Reader[]> {
  const { waitFor = [], healthCheck } = spec.install;
  // The health check has the source and the root sync anyway.
  const own = new Set([...syncObjectsOf(install), ...live.roots].map(objectId));
  const written = only('write-secret', steps).map(({ ref }) => ref);
  const resumed = only('resume', steps).map(({ ref }) => ref);
  const appliers = [...comparison.changes, ...comparison.unknown, ...comparison.broken].map(({ applier }) => applier);
  const others = [...resumed, ...appliers].filter((each) => !own.has(objectId(each)));
  const spreads = [waitFor, written, others, changedConfigs(comparison)].some(({ length }) => length > 0);
  if (healthCheck === 'skip' || live.controllers.length === 0 || !spreads) return [];

  const { objects, unlisted } = await listFluxObjects(cluster, waitFor);
  const graph = new LiveGraph({ objects: objects.map(asResumed), unlisted });
  const awaited = graph.objects.filter((object) => matchesAny(waitFor, object));
  const readers = readersInOrder(graph, {
    comparison,
    written,
    resumed: [...resumed, ...syncObjectsOf(install)],
    awaited,
  });
  // A root that applies its own variables needs a second sync to read them.
  return readers.filter(({ object, asked }) => !own.has(objectId(object)) || asked === 'stale');
}
