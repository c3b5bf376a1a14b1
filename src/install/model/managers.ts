import { managersOf } from '../../cluster/ownership.js';
import { applySwitch, crds, inventoryOf, isKind, ownerOf } from '../../flux/objects.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { isDirect } from './annotations.js';
import type { Live } from './facts.js';
import type { Install } from './install.js';
import { labelOf, labels } from './parts.js';
import { isRequired } from './roots.js';

/** The live CRDs and controllers with another tool's managed-by label. A label from the user's own manifests is ignored. */
export function managedByOthers(install: Install, live: Live): KubeObject[] {
  const labelled = [...install.objects.filter((object) => isKind(object, crds)), ...install.controllers];
  return labelled.flatMap((wanted) => {
    const found = live.find(wanted);
    const manager = labelOf(found, 'managedBy');
    const isOurs = manager === undefined || manager === 'flux' || manager === labelOf(wanted, 'managedBy');
    return !found || isOurs || hasOurManagedBy(found) ? [] : [found];
  });
}

const foreignKey = /^(fluxcd\.controlplane\.io\/|meta\.helm\.sh\/|helm\.sh\/chart$)/;

/** A patch that removes the labels and annotations of Helm or Flux Operator, if the object has any. */
export function foreignMarks(wanted: KubeObject, found: KubeObject, isManagedByOther: boolean): object | undefined {
  const keysIn = (field: 'labels' | 'annotations'): string[] =>
    Object.keys(found.metadata[field] ?? {}).filter((key) => wanted.metadata[field]?.[key] === undefined);
  const wasManaged = ['Helm', 'flux-operator'].includes(labelOf(found, 'managedBy') ?? '') && !hasOurManagedBy(found);
  if (!isManagedByOther && !wasManaged && !keysIn('labels').some((key) => foreignKey.test(key))) return undefined;
  const isForeign = (key: string): boolean => foreignKey.test(key) || [labels.managedBy, applySwitch].includes(key);
  const nulls = (field: 'labels' | 'annotations'): object =>
    Object.fromEntries(
      keysIn(field)
        .filter(isForeign)
        .map((key) => [key, null]),
    );
  return { labels: nulls('labels'), annotations: nulls('annotations') };
}

/** Whether a bootstrap set its managed-by label. */
export function hasOurManagedBy(object: KubeObject): boolean {
  return managersOf(object, 'metadata', 'labels', labels.managedBy).includes('flux');
}

/** Whether a field manager is a bootstrap's, or that of the Flux which syncs its files. */
export function isFluxManager(manager: string): boolean {
  return manager === 'flux' || manager === 'kustomize-controller';
}

export const fluxManager = 'kustomize-controller';

/** Whether a Kustomization applies the required controllers from Git. Optional ones may come from Git in a direct install. */
export function isBootstrapped(controllers: readonly KubeObject[], roots: readonly KubeObject[]): boolean {
  const synced = new Set(roots.flatMap(inventoryOf));
  return controllers
    .filter(isRequired)
    .some((each) => !isDirect(each) && (ownerOf(each) !== undefined || synced.has(objectId(each))));
}

/** Whether kustomize-controller owns fields of the object. Our own apply cannot remove those. */
export function hasFluxOwnedFields(object: KubeObject | undefined): boolean {
  const entries = object?.metadata.managedFields ?? [];
  return entries.some(({ manager, operation }) => manager === fluxManager && operation === 'Apply');
}
