import { isTerminating } from '../../flux/objects.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import type { ClusterRun } from '../model/connections.js';
import { labelOf } from '../model/parts.js';
import type { Batch } from '../model/step.js';
import { listFluxCrds } from '../observe/cluster.js';
import { awaitGone } from '../wait/deletion.js';
import { dropFluxFinalizer, listObjectsOf, runningComponents } from './finalizers.js';

/** The pause between checks grows with the number of objects that a check lists. */
const recheck = { minMs: 1000, maxMs: 10_000, msPerObject: 3 };

/** With up to this many orphans, dropping their finalizers is cheaper than waiting to see whether somebody else does. */
const fewOrphans = 20;

/** A deleted namespace takes the controllers with it. Nobody is then left to remove Flux's finalizers, so we do. */
export async function finishDeletion(run: ClusterRun, steps: Batch<'finish-deletion'>): Promise<void> {
  const { signal } = run.operation;
  const objects = steps.map(({ ref }) => ref);
  const [{ namespace, mayLinger = false }] = steps;
  const gone = awaitGone(run, objects, mayLinger);
  const orphanCounts = new Map<string, number>();
  try {
    // The controllers may disappear at any moment, which no single watch would show, so this polls.
    for (let delay = recheck.minMs; !(await Promise.race([gone, pause(delay, signal)])); ) {
      const listed = await dropOrphanFinalizers(run, objects, namespace, orphanCounts);
      delay = Math.min(recheck.maxMs, Math.max(recheck.minMs, listed * recheck.msPerObject));
    }
  } catch (error) {
    // At the deadline, the wait's own error says what holds the deletion up.
    if (signal.aborted) await gone;
    throw error;
  }
}

/** Returns how many objects it listed. `counts` has the number of orphans at the last check, by CRD. */
async function dropOrphanFinalizers(
  { cluster }: ClusterRun,
  blocked: readonly KubeObject[],
  namespace: string,
  counts: Map<string, number>,
): Promise<number> {
  const ids = new Set(blocked.map(objectId));
  const namespaces = blocked.filter(({ kind }) => kind === 'Namespace').map(({ metadata }) => metadata.name);
  const [definitions, running] = await Promise.all([listFluxCrds(cluster), runningComponents(cluster, namespace)]);
  let listed = 0;
  const isServed = (crd: KubeObject, component = labelOf(crd, 'component')): boolean =>
    component === undefined ? running.size > 0 : running.has(component);
  for (const crd of definitions.filter((each) => !isServed(each))) {
    const blocks = (object: KubeObject): boolean =>
      ids.has(objectId(crd)) || ids.has(objectId(object)) || namespaces.includes(object.metadata.namespace ?? '');
    const objects = await listObjectsOf(cluster, crd);
    const orphans = objects.filter((object) => isTerminating(object) && blocks(object));
    // While their number changes, Kubernetes or another Flux is at work on them, and our writes would conflict.
    const isBusy = orphans.length > fewOrphans && orphans.length !== counts.get(crd.metadata.name);
    if (!isBusy) await Promise.all(orphans.map((object) => dropFluxFinalizer(cluster, object)));
    counts.set(crd.metadata.name, orphans.length);
    listed += objects.length;
  }
  return listed;
}
