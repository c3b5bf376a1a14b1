import { isSuspended, kindOfCrd } from '../../flux/objects.js';
import { listAt, mapValues, textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { directMarks, isDirect, ownerManager } from '../model/annotations.js';
import { isProtectedByUs } from '../model/protection.js';
import { recordManager } from '../model/record.js';
import type { Removal, Teardown } from '../model/removal.js';
import { isFluxOwner } from '../model/removal.js';
import type { Plan, Step } from '../model/step.js';
import { markStep, only, withProgress } from '../model/step.js';
import { finishDeletions, unprotect } from './objects.js';
import { planSuspension, planTeardown, workloadsOf } from './teardown.js';

/**
 * The plan of a destroy or an uninstall, and the workloads that it deletes. A sync in progress may add objects until
 * the suspension takes effect, and the teardown may empty Flux's namespace, so we plan again after each.
 */
export function planDestroy(
  removal: Removal,
  teardown: Teardown | undefined,
  repository: Plan,
  namespace: string,
): { readonly plan: Plan; readonly workloads: string[] } {
  const deleting = teardown ? planTeardown(teardown, namespace) : [];
  const stages = [teardown ? planSuspension(teardown) : [], deleting].filter((steps) => steps.length > 0);
  const [setup = [], ...later] = stages;
  // A login that cannot remove the deploy key must fail before the first deletion.
  const checks = only('check-key-rights', repository.before);
  const before = [...checks, ...later.flat(), ...planUninstall(removal, namespace), ...repository.before];
  return {
    plan: { ...repository, setup: setup.length > 0 ? [...checks, ...setup] : [], before },
    workloads: teardown ? workloadsOf(teardown) : [],
  };
}

/** Removes Flux and keeps the workloads. They survive only because the controllers stop before Flux's objects are deleted. */
export function planUninstall(removal: Removal, namespace: string): Step[] {
  const { roots, sources, controllers, parts, definitions, neighbours, namespace: home, keptNamespace } = removal;
  const isShared = neighbours.length > 0;
  const suspending = roots
    .filter((root) => !isSuspended(root))
    .map((ref): Step => ({ do: 'suspend', ref, reason: 'true' }));
  const stopping = [...suspending, ...controllers.map((ref): Step => ({ do: 'stop-controller', ref, namespace }))];
  // Another instance may watch our namespace, and would prune or uninstall for whatever is deleted unsuspended.
  // Kustomizations come first, as they would bring HelmReleases back.
  const pruning = ['Kustomization', 'HelmRelease'].flatMap((kind) =>
    definitions.filter((crd) => home && kindOfCrd(crd).kind === kind),
  );
  const freeing = isShared
    ? pruning.map((ref): Step => ({ do: 'delete-objects', ref, namespace }))
    : definitions.map((ref): Step => ({ do: 'drop-finalizers', ref }));
  const awaited = [...(isShared ? [] : definitions), ...(home ? [home] : [])];
  // These lose the marks of a direct install. The CRDs keep them if another direct install shares them.
  const staying = [
    ...(keptNamespace ? [keptNamespace] : []),
    ...(isShared && !neighbours.some(isDirect) ? definitions : []),
  ];
  const others = firstNames([...new Set(neighbours.flatMap(({ metadata }) => metadata.namespace ?? []))], 5);
  const ofSync = [...roots, ...sources].map((ref): Step => ({ do: 'delete', ref, alone: isShared, orphaned: true }));
  const isOfSync = (owner: unknown): boolean =>
    [...roots, ...sources].some(({ metadata }) => metadata.uid === textAt(owner, 'uid'));
  const ofRest = [...parts, ...awaited].map((ref): Step => ({ do: 'delete', ref }));
  // Until the namespace is deleted, the suspended root tells a later bootstrap to resume the Kustomizations under it.
  const deleting = [
    ...removal.dependents.flatMap((ref) => disown(ref, isShared ? isOfSync : isFluxOwner)),
    ...freeing,
    ...(isShared && home ? [...ofRest, ...ofSync] : [...ofSync, ...ofRest]),
  ];
  return [
    ...withProgress(stopping, { starting: 'Stopping the controllers' }),
    ...(controllers.length > 0 ? [] : [{ do: 'await-pods', namespace } as const]),
    ...withProgress(deleting, {
      starting: "Deleting Flux's objects",
      done: isShared ? `The CRDs stay for the Flux in ${others}` : undefined,
    }),
    ...finishDeletions(awaited, namespace, true),
    ...staying.filter(isDirect).map(unmark),
    ...(keptNamespace && isProtectedByUs(keptNamespace) ? [unprotect(keptNamespace)] : []),
    ...(keptNamespace && removal.owner ? [markStep(keptNamespace, ownerManager, {})] : []),
    ...(keptNamespace && removal.isRecorded ? [markStep(keptNamespace, recordManager, {})] : []),
  ];
}

/** Kubernetes would delete an object with the last of its owners. */
function disown(ref: KubeObject, isGoing: (owner: unknown) => boolean): Step[] {
  const owners = listAt(ref.metadata, 'ownerReferences');
  const patch = { metadata: { ownerReferences: owners.filter((owner) => !isGoing(owner)) } };
  return owners.some(isGoing) ? [{ do: 'patch', ref, patch, why: "is no longer owned by one of Flux's objects" }] : [];
}

/** With the marks of a direct install, no Flux would ever apply the object again. */
function unmark(ref: KubeObject): Step {
  const annotations = mapValues(directMarks, () => null);
  return { do: 'patch', ref, patch: { metadata: { annotations } }, why: 'is no longer part of a direct install' };
}
