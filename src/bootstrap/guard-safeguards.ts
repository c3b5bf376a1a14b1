import { parseObjects } from '../manifests/objects.js';
import type { InstallSpec } from '../spec/install.js';
import { valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { describeObject, type KubeObject } from '../support/kube-object.js';
import { type Files, filePaths } from './files.js';
import { isContentError } from './install.js';

/** Without these a cluster would run unsigned commits, or stop at its first encrypted Secret. */
const safeguards = { GitRepository: 'verify', Kustomization: 'decryption' } as const;

/** Refuses to replace sync objects that verify or decrypt with ones that do not. */
export function guardSafeguards(spec: InstallSpec, before: readonly KubeObject[], after: readonly KubeObject[]): void {
  if (spec.force) return;
  for (const [kind, field] of Object.entries(safeguards)) {
    const has = (object: KubeObject): boolean => object.kind === kind && valueAt(object, 'spec', field) !== undefined;
    const losing = before.find(has);
    if (!losing || after.some(has)) continue;
    throw new FluxstrapError('refused', {
      summary: `${describeObject(losing)} would lose spec.${field}, which was added by hand`,
      remedy: `Make it a patch in ${spec.kustomizationOverride === undefined ? filePaths(spec).kustomization : '`kustomizationOverride`'}. To drop it, remove it in Git first, or set \`force\`.`,
    });
  }
}

/** The same for a plan that cannot build: it refuses only where no patch could bring them back. */
export function guardSafeguardsInText(spec: InstallSpec, existing: Files, wanted: Files): void {
  const mayPatch = /patch|component|transformer|replacement/.test(
    wanted.get(filePaths(spec).kustomization)?.replaceAll('gotk-components', '') ?? '',
  );
  if (!mayPatch) guardSafeguards(spec, syncObjectsIn(spec, existing), syncObjectsIn(spec, wanted));
}

export function syncObjectsIn(spec: InstallSpec, files: Files): KubeObject[] {
  const path = filePaths(spec).sync;
  try {
    return parseObjects(files.get(path) ?? '', path);
  } catch (error) {
    if (isContentError(error)) return [];
    throw error;
  }
}
