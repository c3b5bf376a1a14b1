import type { Edit } from '../../git/types.js';
import { cleanPath } from '../../spec/repository-path.js';
import type { Spec } from '../../spec/spec.js';
import { mapValues } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { directMarks, isDirect, ownerManager } from '../model/annotations.js';
import type { Removal } from '../model/facts.js';
import { kindOfCrd } from '../model/flux-objects.js';
import { isProtectedByUs } from '../model/protection.js';
import { recordManager } from '../model/record.js';
import type { Plan, Step } from '../model/step.js';
import { announced } from '../model/step.js';
import { listsOnlyOurs, recordedNames, recordPath } from '../render/extra-files.js';
import type { Files } from '../render/files.js';
import { commitMessage, filePaths } from '../render/files.js';
import { awaitDeletion } from './deletion.js';
import { suspend } from './hand-over.js';
import { unprotect } from './protection.js';
import { closeRequest, sideBranchOf } from './review.js';

/** Removes Flux and keeps the workloads, which survive only because the controllers go before their objects. */
export function planUninstall(removal: Removal, namespace: string): Step[] {
  const { roots, sources, controllers, parts, definitions, neighbours, namespace: home, keptNamespace } = removal;
  const isShared = neighbours.length > 0;
  const stopping = [...suspend(roots), ...controllers.map((ref): Step => ({ do: 'stop-controller', ref, namespace }))];
  // Another instance may watch our namespace, and would prune or uninstall for whatever is deleted unsuspended.
  // Kustomizations come first, as they would bring HelmReleases back.
  const pruning = ['Kustomization', 'HelmRelease'].flatMap((kind) =>
    definitions.filter((crd) => home && kindOfCrd(crd).kind === kind),
  );
  const freeing = isShared
    ? pruning.map((ref): Step => ({ do: 'delete-objects', ref, namespace }))
    : definitions.map((ref): Step => ({ do: 'drop-finalizers', ref }));
  const awaited = [...(isShared ? [] : definitions), ...(home ? [home] : [])];
  // Another direct install needs the marks on the CRDs as much as this one did.
  const staying = [
    ...(keptNamespace ? [keptNamespace] : []),
    ...(isShared && !neighbours.some(isDirect) ? definitions : []),
  ];
  const others = firstNames([...new Set(neighbours.flatMap(({ metadata }) => metadata.namespace ?? []))], 5);
  const ofSync = [...roots, ...sources].map((ref): Step => ({ do: 'delete', ref, alone: isShared, orphaned: true }));
  const ofRest = [...parts, ...awaited].map((ref): Step => ({ do: 'delete', ref }));
  // Until the namespace is deleted, the suspended root tells a later bootstrap to resume the Kustomizations under it.
  const deleting = [...freeing, ...(isShared && home ? [...ofRest, ...ofSync] : [...ofSync, ...ofRest])];
  return [
    ...announced(stopping, { starting: 'Stopping the controllers' }),
    ...(controllers.length > 0 ? [] : [{ do: 'await-pods', namespace } as const]),
    ...announced(deleting, {
      starting: "Deleting Flux's objects",
      done: isShared ? `The CRDs stay for the Flux in ${others}` : undefined,
    }),
    ...awaitDeletion(awaited, namespace, true),
    ...staying.filter(isDirect).map(unmark),
    ...(keptNamespace && isProtectedByUs(keptNamespace) ? [unprotect(keptNamespace)] : []),
    ...(keptNamespace && removal.owner
      ? [{ do: 'mark', ref: keptNamespace, manager: ownerManager, annotations: {} } as const]
      : []),
    ...(keptNamespace && removal.isRecorded
      ? [{ do: 'mark', ref: keptNamespace, manager: recordManager, annotations: {} } as const]
      : []),
  ];
}

/** With the marks of a direct install, no Flux would ever apply the object again. */
function unmark(ref: KubeObject): Step {
  const annotations = mapValues(directMarks, () => null);
  return { do: 'patch', ref, patch: { metadata: { annotations } }, why: 'is no longer part of a direct install' };
}

/** The Git half of a destroy. */
export type GitRemoval = Pick<Plan, 'before' | 'commit'>;

export function removesFiles({ install, git }: Spec): boolean {
  return install.deleteGitManifests && git.push !== 'never';
}

/** With no files to remove, an open request, such as that of a first install, is no longer wanted. */
export function planGitRemoval(spec: Spec, edit: Edit, hasOpenRequest: boolean): GitRemoval {
  if (edit.files.size === 0) return { before: hasOpenRequest ? [closeRequest(spec)] : [] };
  return { before: [], commit: { ...edit, sideBranch: spec.git.push === 'review' ? sideBranchOf(spec) : undefined } };
}

/** The commit that takes our files out of Git. */
export function planFileRemoval(spec: Spec, existing: Files): Edit {
  const { components, sync, kustomization } = filePaths(spec.install);
  const recorded = recordedNames(spec.install, existing);
  const extras = recorded.map((name) => cleanPath(spec.install.fluxFolder, name));
  const isOverridden = spec.install.kustomizationOverride !== undefined;
  const ours = [components, sync, recordPath(spec.install), ...extras];
  if (isOverridden || listsOnlyOurs(existing.get(kustomization) ?? '', recorded)) ours.push(kustomization);
  const files = new Map(ours.filter((path) => existing.has(path)).map((path) => [path, null]));
  return { files, message: commitMessage(spec, 'Uninstall Flux') };
}
