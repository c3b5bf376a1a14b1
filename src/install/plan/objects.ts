import type { Difference } from '../../cluster/compare.js';
import { differences } from '../../cluster/compare.js';
import { crds, isKind, namespaceRef } from '../../flux/objects.js';
import { isEncrypted } from '../../flux/secrets.js';
import { isUnreadable } from '../../flux/world.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { directMarks, isDirect, ownerManager, ownerMark, ownerMarkOf } from '../model/annotations.js';
import type { Facts, Probe } from '../model/facts.js';
import { isHealthyOrSyncing } from '../model/health.js';
import { isFluxManager } from '../model/managers.js';
import { deployments, labelOf, labels } from '../model/parts.js';
import { protectionManager } from '../model/protection.js';
import type { Step, StepOf } from '../model/step.js';
import { markStep, withProgress } from '../model/step.js';

type Apply = StepOf<'apply'>;

export interface ApplyRules {
  /** Whether the manifests differ from those that the cluster has had so far. */
  readonly isRevised: boolean;
  /** Why applying an object counts as drift, if it does. */
  driftOf(wanted: KubeObject, differing: readonly Difference[]): string[];
}

/**
 * While Git is unchanged and Flux is healthy, fields that only Flux owns are left alone. They may come from patches and
 * variables outside the Flux folder, and Flux would revert our apply.
 */
export function planApplies(
  { install, live }: Facts,
  probe: Probe,
  rules: ApplyRules,
): { readonly applies: Apply[]; readonly deferred: Apply[] } {
  const isSettled = !rules.isRevised && isHealthyOrSyncing(install, live);
  const skipped = new Set([...probe.unaffected, ...probe.unserved.map(({ object }) => objectId(object))]);
  const [applies, deferred]: [Apply[], Apply[]] = [[], []];
  for (const ref of install.objects.filter((object) => !isEncrypted(object) && !skipped.has(objectId(object)))) {
    const found = live.find(ref);
    const differing =
      found && differences(ref, found).filter((each) => !isIgnoredDifference(ref, found, each, isSettled));
    if (differing?.length === 0 || (found && isUnreadable(found))) continue;
    const isSyncObject = ref === install.root || ref === install.source;
    const ownedByFlux = differing?.every(({ managers }) => managers.join() === 'kustomize-controller');
    const step: Apply = { do: 'apply', ref, live: found, drift: rules.driftOf(ref, differing ?? []) };
    (isSettled && ownedByFlux && !isSyncObject && !isDirect(ref) ? deferred : applies).push(step);
  }
  return { applies, deferred };
}

function isIgnoredDifference(
  wanted: KubeObject,
  found: KubeObject,
  { path, managers }: Difference,
  isSettled: boolean,
): boolean {
  const isMark = Object.keys(directMarks).some((key) => path.endsWith(key));
  // Without the direct marks, a root with Flux's old files would adopt the object, and prune it once they are deleted.
  if (isMark && isDirect(wanted) && labelOf(found, 'instance') === labelOf(wanted, 'instance')) return false;
  // All the instances on a cluster share its CRDs, and each would label them as its own.
  if (isKind(wanted, crds)) return path.includes(labels.instance) || (isSettled && isMark);
  // Managed platforms rewrite namespaces and resource limits, and do so again after every apply.
  const isPlatform = (manager: string): boolean =>
    !isFluxManager(manager) && !(isDirect(wanted) && manager.startsWith('kubectl'));
  const isResized =
    isKind(wanted, deployments) && /\]\.resources\b/.test(path) && managers.length > 0 && managers.every(isPlatform);
  return isSettled && (wanted.kind === 'Namespace' || isResized);
}

export function unprotect(ref: KubeObject): StepOf<'mark'> {
  return markStep(ref, protectionManager, {}, 'is no longer protected from being pruned');
}

/** Records the owner of the install, so that a destroy by another Terraform resource spares it. */
export function markOwner({ spec, live }: Facts, owner: string | undefined): Step[] {
  const ref = namespaceRef(spec.install.namespace);
  if (owner === undefined || ownerMarkOf(live.find(ref)) === owner) return [];
  return [markStep(ref, ownerManager, { [ownerMark]: owner }, "is marked as this resource's")];
}

/** Nothing can be applied over an object that is being deleted, or into such a namespace. */
export function finishDeletions(objects: readonly KubeObject[], namespace: string, mayLinger = false): Step[] {
  return withProgress(
    objects.map((ref) => ({ do: 'finish-deletion', ref, namespace, mayLinger })),
    { starting: `Waiting for ${objects.map(describeObject).join(', ')} to be deleted` },
  );
}

/** The drift of a wanted object that the cluster lacks. */
export function missingDrift(wanted: ObjectRef, terminating: readonly KubeObject[]): string {
  const isGoing = terminating.some((object) => objectId(object) === objectId(wanted));
  return `${describeObject(wanted)} is ${isGoing ? 'being deleted' : 'missing'}`;
}
