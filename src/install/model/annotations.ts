import { isSuspended, reconcileSwitch } from '../../flux/objects.js';
import { isRecord, omit } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { isFluxPart } from './parts.js';

/** The annotations that we keep on live objects, so that what they record outlives any run and any state file. */

/** Marks a suspension as ours, so that the next run resumes the object if this run dies. */
const suspendedByUs = 'fluxstrap/held';
/** On a root, while a change is under way: a digest of the inputs that it and its workloads last synced. */
export const inputsMark = 'fluxstrap/held-at';
export const createdElsewhere = 'fluxstrap/created-elsewhere';
/** On the namespace: the Terraform resource that created or last adopted the install. */
export const ownerMark = 'fluxstrap/owner';
export const ownerManager = 'fluxstrap-owner';
/** On the namespace, from before a run's first approval until it has withdrawn them all. */
export const approvingMark = 'fluxstrap/approving';
export const approvingManager = 'fluxstrap-approvals';
const directMark = 'fluxstrap/direct';
/** On every object of a direct install, so that a root which still has Flux's manifests neither applies nor prunes it. */
export const directMarks: Readonly<Record<string, string>> = { [directMark]: 'true', [reconcileSwitch]: 'disabled' };

export function isSuspendedByUs({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[suspendedByUs] !== undefined;
}

export function isSuspendedByUser(object: KubeObject): boolean {
  return isSuspended(object) && !isSuspendedByUs(object);
}

/**
 * Why we suspend an object, as `fluxstrap/held` records it:
 * - `true`: it is a root, and may go on only once its source has fetched the change.
 * - `variables`: it is a root, and only variables or values change.
 * - `workload`: it is not a root. `ignored`: the same, and the user has turned its `reconcile` off.
 */
export type HoldReason = 'true' | 'variables' | 'workload' | 'ignored';

export function holdReasonOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[suspendedByUs];
}

export function workloadReason(object: KubeObject): HoldReason {
  return asResumed(object).metadata.annotations?.[reconcileSwitch] === 'disabled' ? 'ignored' : 'workload';
}

export function isSuspendedAsRoot(object: KubeObject): boolean {
  return ['true', 'variables'].includes(holdReasonOf(object) ?? '');
}

/** Whether a run has begun to change what this root syncs, and has not finished. */
export function isMidChange(root: KubeObject): boolean {
  return isSuspendedByUs(root) || root.metadata.annotations?.[inputsMark] !== undefined;
}

/**
 * A suspended Kustomization neither syncs nor, when deleted, prunes. Turning `reconcile` off keeps a sync that is already
 * under way from resetting `suspend`, or from pruning the object.
 */
export function suspendPatch(reason: HoldReason, inputs?: string): Record<'metadata' | 'spec', object> {
  const annotations = { [suspendedByUs]: reason, [reconcileSwitch]: 'disabled', [inputsMark]: inputs };
  return { metadata: { annotations }, spec: { suspend: true } };
}

/** A live object as it will be without our suspension. */
export function asResumed(object: KubeObject): KubeObject {
  if (!isSuspendedByUs(object)) return object;
  const staysOff = holdReasonOf(object) === 'ignored' || isDirect(object);
  const annotations = omit(object.metadata.annotations ?? {}, [suspendedByUs, ...(staysOff ? [] : [reconcileSwitch])]);
  const spec = isRecord(object.spec) ? omit(object.spec, ['suspend']) : undefined;
  return { ...object, metadata: { ...object.metadata, annotations }, spec };
}

/** Removes our suspension, and restores the `suspend` and `reconcile` that `wanted` has. */
export function resumePatch(wanted: KubeObject): object {
  const annotations = {
    [suspendedByUs]: null,
    [inputsMark]: null,
    [reconcileSwitch]: wanted.metadata.annotations?.[reconcileSwitch] ?? null,
  };
  return { metadata: { annotations }, spec: { suspend: isSuspended(wanted) || null } };
}

export function wasCreatedElsewhere(namespace: KubeObject): boolean {
  return !isFluxPart(namespace) || namespace.metadata.annotations?.[createdElsewhere] !== undefined;
}

export function ownerMarkOf(namespace: KubeObject | undefined): string | undefined {
  return namespace?.metadata.annotations?.[ownerMark];
}

export function hasApprovalsOut(namespace: KubeObject | undefined): boolean {
  return namespace?.metadata.annotations?.[approvingMark] !== undefined;
}

/** Whether a direct install wants, or has applied, this object. */
export function isDirect({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[directMark] !== undefined;
}
