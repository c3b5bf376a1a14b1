import { valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Live } from './facts.js';
import { crds, isKind, labelOf, labels } from './flux-objects.js';
import type { Install } from './install.js';

/** Helm and Flux Operator label what they manage. A label that the user's own kustomization sets is no sign. */
export function foreignObjects(install: Install, live: Live): KubeObject[] {
  const telling = [...install.objects.filter((object) => isKind(object, crds)), ...install.controllers];
  return telling.flatMap((wanted) => {
    const found = live.find(wanted);
    const manager = labelOf(found, 'managedBy');
    const isOurs = manager === undefined || manager === 'flux' || manager === labelOf(wanted, 'managedBy');
    return !found || isOurs || hasOurManagedBy(found) ? [] : [found];
  });
}

/** Whether a bootstrap set its managed-by label. */
export function hasOurManagedBy({ metadata }: KubeObject): boolean {
  const ours = metadata.managedFields?.filter(({ manager }) => manager === 'flux') ?? [];
  return ours.some(
    ({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', 'f:labels', `f:${labels.managedBy}`) !== undefined,
  );
}
