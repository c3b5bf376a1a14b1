import { retryConflicts } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { isSuspended, noPruning } from './flux-objects.js';

/**
 * A held Kustomization is one that we suspended: it neither syncs nor, when deleted, prunes. The mark tells
 * the next run, should this one die, that the suspension is ours to lift.
 */
const heldMark = 'fluxstrap/held';
// Keeps a sync that is already under way from resetting `suspend`, or from pruning the object.
const handsOff = 'kustomize.toolkit.fluxcd.io/reconcile';

export function isHeld({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[heldMark] !== undefined;
}

export function isSuspendedByUser(object: KubeObject): boolean {
  return isSuspended(object) && !isHeld(object);
}

export async function hold(cluster: Cluster, kustomization: KubeObject): Promise<void> {
  if (isSuspendedByUser(kustomization)) return;
  const annotations = { [heldMark]: 'true', [handsOff]: 'disabled' };
  await cluster.patch(kustomization, { metadata: { annotations }, spec: { suspend: true } });
}

/** Lifts a hold, back to what `wanted` says. */
export async function release(cluster: Cluster, wanted: KubeObject): Promise<void> {
  const annotations = { [heldMark]: null, [handsOff]: wanted.metadata.annotations?.[handsOff] ?? null };
  await cluster.patch(wanted, { metadata: { annotations }, spec: { suspend: isSuspended(wanted) || null } });
}

/** Where others push, a rename can arrive at any time, with no run there to hold the root. It must not prune itself. */
export async function shieldFromPruning(cluster: Cluster, roots: readonly KubeObject[]): Promise<void> {
  for (const root of roots.filter(({ metadata }) => metadata.annotations?.[noPruning] !== 'disabled')) {
    await cluster.patch(root, { metadata: { annotations: { [noPruning]: 'disabled' } } });
  }
}

/** Deletes a Flux object at a revision that is known to be suspended, so that nothing goes with it. */
export async function deleteAlone(cluster: Cluster, ref: ObjectRef): Promise<void> {
  await retryConflicts(async () => {
    const suspended = await cluster.patch(ref, { spec: { suspend: true } });
    if (suspended) await cluster.delete(ref, { resourceVersion: suspended.metadata.resourceVersion });
  });
}
