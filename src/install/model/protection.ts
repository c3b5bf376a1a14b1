import { managersOf, ownManager } from '../../cluster/ownership.js';
import { noPruning } from '../../flux/objects.js';
import { isRequiredComponent } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import { omit } from '../../support/data.js';
import type { Explanation } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { asResumed, isDirect } from './annotations.js';
import { componentOf, type Install, syncObjectsOf } from './install.js';
import { isFluxComponent } from './parts.js';
import { isRequired } from './roots.js';

/** Self-protection: the prune annotation on the live objects that Flux needs, and on nothing in Git. */

/** Protection has its own field manager, so that Flux's applies keep the annotation and we can remove it. */
export const protectionManager = 'fluxstrap-protection';

/** Whether Flux needs an object in order to sync, or would lose its users' objects with it. */
export function isVital(object: KubeObject, install: Install): boolean {
  const { kind, metadata } = object;
  const namespaces = [...syncObjectsOf(install), ...install.controllers].map((each) => each.metadata.namespace);
  if (kind === 'Namespace') return namespaces.includes(metadata.name);
  if (syncObjectsOf(install).some((each) => objectId(each) === objectId(object))) return true;
  if (!isFluxComponent(object)) return false;
  if (kind === 'Deployment') return isRequired(object);
  if (kind === 'ServiceAccount') return isRequiredComponent(componentOf(object));
  if (kind === 'Service') return metadata.name === 'source-controller';
  if (kind === 'ClusterRole') return metadata.name.includes('crd-controller');
  return kind === 'CustomResourceDefinition' || kind === 'ClusterRoleBinding';
}

export function isProtectedByUs(object: KubeObject | undefined): boolean {
  return object !== undefined && settersOfNoPruning(object).includes(protectionManager);
}

/** The warning of `status` and `doctor` if Flux could prune any of the `vital` objects. */
export function unprotectedWarning(
  { selfProtection }: Pick<InstallSpec, 'selfProtection'>,
  vital: readonly KubeObject[],
): Explanation | undefined {
  const lacking = vital.filter((each) => !isDirect(each) && each.metadata.annotations?.[noPruning] !== 'disabled');
  if (lacking.length === 0 || selfProtection === false) return undefined;
  return {
    summary: 'Flux is not protected from deleting itself',
    detail: `A commit that removes them would make it prune ${firstNames(lacking.map(describeObject), 3)}.`,
    remedy: 'The next run that writes anything protects it. With `selfProtection` set to true, the very next run does.',
  };
}

function settersOfNoPruning(object: KubeObject): string[] {
  return managersOf(object, 'metadata', 'annotations', noPruning);
}

/** The object without our prune and suspension annotations, which a run removes before Flux is to prune it. */
export function withoutOwnMarks(object: KubeObject): KubeObject {
  const setters = settersOfNoPruning(object);
  const isOnlyOurs = setters.length > 0 && setters.every((manager) => manager.startsWith(ownManager));
  const resumed = asResumed(object);
  const annotations = omit(resumed.metadata.annotations ?? {}, isOnlyOurs ? [noPruning] : []);
  return { ...resumed, metadata: { ...resumed.metadata, annotations } };
}
