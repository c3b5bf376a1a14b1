import { crds, isKind, isSource } from '../../flux/objects.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import type { Facts } from '../model/facts.js';
import { componentOf } from '../model/install.js';
import { deployments, labelOf } from '../model/parts.js';
import { droppedObjects } from '../model/record.js';
import type { Step } from '../model/step.js';
import { deleteUnusedSources } from './hand-over.js';
import { finishDeletions } from './objects.js';

/** Deletes those of our objects that are no longer wanted, and that Flux does not prune. A former root is deleted in the hand-over. */
export function deleteUnwanted(facts: Facts): Step[] {
  const { namespace } = facts.spec.install;
  const dropped = droppedObjects(facts);
  const roots = new Set(facts.live.roots.map(objectId));
  const controllers = dropped.filter((each) => isKind(each, deployments));
  const isShared = (crd: KubeObject): boolean =>
    (facts.neighbours ?? []).some((each) => labelOf(each, 'component') === labelOf(crd, 'component'));
  const definitions = dropped.filter((each) => isKind(each, crds) && !isShared(each));
  const parts = dropped.filter(
    (each) => !controllers.includes(each) && !isKind(each, crds) && !isSource(each) && !roots.has(objectId(each)),
  );
  // A release may drop a CRD of a controller that stays.
  const staying = facts.install.controllers.map(componentOf);
  const ending = [...new Set(definitions.map(componentOf))].filter((component) => !staying.includes(component));
  const remove = (ref: KubeObject): Step => ({
    do: 'delete',
    ref,
    why: 'which is no longer wanted',
    drift: unwantedDrift(ref),
  });
  return [
    // Stop a controller before deleting its CRDs, or helm-controller would uninstall every release.
    ...controllers.map((ref): Step => ({ do: 'stop-controller', ref, drift: unwantedDrift(ref) })),
    ...ending.map((component): Step => ({ do: 'await-pods', namespace, component })),
    ...definitions.map((ref): Step => ({ do: 'drop-finalizers', ref })),
    ...[...parts, ...definitions].map(remove),
    ...finishDeletions(definitions, namespace),
    ...deleteUnusedSources(dropped.filter(isSource), facts),
  ];
}

function unwantedDrift(object: KubeObject): string[] {
  return [`${describeObject(object)} is no longer wanted`];
}
