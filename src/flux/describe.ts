import { describeObject, objectId } from '../support/kube-object.js';
import type { Deletion } from './compare.js';
import type { Loss, Via } from './prune.js';

const links: Readonly<Record<Via, string>> = {
  prune: 'from',
  upgrade: 'from',
  uninstall: 'with',
  reinstall: 'in a reinstall of',
  replace: 'replaced by',
  scale: 'scaled away by',
  contents: 'with',
  owner: 'with',
  claim: 'with',
  destroy: 'with',
};

/** The object's name, with its cluster if that is another. */
export function describeDeleted({ object, cluster }: Loss): string {
  return `${describeObject(object)}${cluster ? ` in the cluster of ${cluster}` : ''}`;
}

/** Why an object is deleted: `from Kustomization flux-system/apps`. */
export function describeCause({ cause, via, returnsWith, isPostponed }: Deletion): string {
  const isOwn = returnsWith && objectId(returnsWith) === objectId(cause);
  const later = isOwn
    ? 'while only a part of the change has arrived'
    : returnsWith && `before ${describeObject(returnsWith)} applies it`;
  const once = isPostponed && "once what is suspended is resumed, or the chart's version is raised";
  return [`${links[via]} ${describeObject(cause)}`, later, once].filter(Boolean).join(', ');
}

export function describeDeletion(deletion: Deletion): string {
  return `${describeDeleted(deletion)}, ${describeCause(deletion)}${deletion.holdsData ? ' (holds data)' : ''}`;
}
