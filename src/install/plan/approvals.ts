import { sourcesReadBy } from '../../flux/graph.js';
import { guardedAmong, isApproved, mayHoldUpdate } from '../../flux/guard/rules.js';
import {
  distinctObjects,
  helmCharts,
  isKind,
  namespaceRef,
  statefulSets,
  targetsRemoteCluster,
} from '../../flux/objects.js';
import { guardOf } from '../../spec/guard.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { approvingManager, approvingMark, hasApprovalsOut } from '../model/annotations.js';
import type { Facts, Probe } from '../model/facts.js';
import type { Step } from '../model/step.js';
import { markStep, only } from '../model/step.js';

/**
 * Lets through the deletion guard what the user has agreed to. An approval that stayed would let a later commit through
 * too, so a run withdraws its approvals once Flux has synced. Where it cannot, a mark makes the next run do so.
 */

export interface ApprovalSteps {
  /** They precede the change. */
  readonly granting: readonly Step[];
  /** They follow Flux's sync. */
  readonly withdrawing: readonly Step[];
}

/** The forecast's deletions have the user's consent by the time that these steps run. */
export function planApprovals({ spec, live }: Facts, probe: Probe): ApprovalSteps {
  const { guard, forecast, leftApprovals = [] } = probe;
  const guards = [guard, guardOf(spec.install)].flatMap((each) => each ?? []);
  const deleted = guards.flatMap((each) => guardedAmong(each, forecast.deletions));
  const updated = guards.length > 0 ? heldUpdatesIn(forecast) : [];
  const granted = approvals(deleted, updated);
  const ref = namespaceRef(spec.install.namespace);
  const home = live.find(ref);
  const granting = granted.length > 0 ? [...openApprovals(home), ...granted] : [];
  // Without the health check we cannot tell when Flux has used the approvals.
  if (deleted.length + updated.length > 0 && spec.install.healthCheck === 'skip') return { granting, withdrawing: [] };
  if (granted.length === 0 && !hasApprovalsOut(home)) return { granting, withdrawing: [] };
  const approved = distinctObjects([...leftApprovals, ...only('approve', granted).map((step) => step.ref)]);
  const drift = hasApprovalsOut(home) ? ['An earlier run has left approvals for the deletion guard'] : [];
  return { granting, withdrawing: [{ do: 'withdraw-approvals', ref, approved, drift }] };
}

function heldUpdatesIn({ changes, deletions }: Probe['forecast']): ObjectRef[] {
  const scalers = new Set(deletions.flatMap(({ via, cause }) => (via === 'scale' ? objectId(cause) : [])));
  const updated = changes.flatMap(({ applier, before, after }) => {
    if (!after || targetsRemoteCluster(applier)) return [];
    const losesClaims = isKind(after, statefulSets) && scalers.has(objectId(applier));
    return losesClaims || (before && mayHoldUpdate(before, after)) ? after : [];
  });
  const chartsOf = (release: KubeObject): ObjectRef[] =>
    sourcesReadBy(release).filter((each) => isKind(each, helmCharts));
  return [
    ...updated,
    ...deletions.flatMap(({ via, cause }) => (via === 'reinstall' ? [cause, ...chartsOf(cause)] : [])),
  ];
}

/** Approves the deletion of some objects, and the update of others. An approved deletion covers an update too. */
export function approvals(deleted: readonly KubeObject[], updated: readonly ObjectRef[] = []): Step[] {
  const going = new Set(deleted.map(objectId));
  const staying = distinctObjects(updated).filter((ref) => !going.has(objectId(ref)));
  return [
    ...distinctObjects(deleted).flatMap((ref): Step[] =>
      isApproved(ref) ? [] : [{ do: 'approve', ref, approval: 'true' }],
    ),
    ...staying.map((ref): Step => ({ do: 'approve', ref, approval: 'update' })),
  ];
}

/** Marks Flux's namespace, unless that is marked already or has yet to be made. */
export function openApprovals(home: KubeObject | undefined): Step[] {
  if (!home || hasApprovalsOut(home)) return [];
  return [markStep(home, approvingManager, { [approvingMark]: 'true' }, 'is marked for as long as approvals are out')];
}

export function grantsApprovals(step: Step): boolean {
  return step.do === 'approve' || (step.do === 'mark' && step.manager === approvingManager);
}
