import { parseObjects } from '../../manifests/objects.js';
import type { InstallSpec } from '../../spec/install.js';
import { valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { inventoryOf, isFluxPart, sourceOf } from '../model/flux-objects.js';
import { type Install, isContentError } from '../model/install.js';
import type { Live } from '../observe/cluster.js';
import { type Files, filePaths } from '../render/files.js';
import { prunes } from './prune.js';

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
  if (!mayPatch)
    guardSafeguards(spec, objectsIn(existing, filePaths(spec).sync), objectsIn(wanted, filePaths(spec).sync));
}

/** Refuses to overwrite a file through which somebody has given the cluster objects of their own. */
export function guardAdditions(
  spec: InstallSpec,
  overwritten: readonly KubeObject[],
  install: Install,
  live: Live,
): void {
  const applied = new Set(live.roots.filter(prunes).flatMap(inventoryOf));
  for (const ours of [...install.objects, ...live.roots, ...live.roots.map(sourceOf)]) applied.delete(objectId(ours));
  const lost = overwritten.filter((object) => applied.has(objectId(object)) && !isFluxPart(object));
  if (spec.force || lost.length === 0) return;
  throw new FluxstrapError('refused', {
    summary: `Flux would prune what was added by hand to ${spec.fluxFolder}`,
    detail: firstNames([...new Set(lost.map(describeObject))], 10),
    remedy:
      'Move it to a file of its own that the kustomization lists. To let it go, remove it in Git first, or set `force`.',
  });
}

export function objectsIn(files: Files, path: string): KubeObject[] {
  try {
    return parseObjects(files.get(path) ?? '', path);
  } catch (error) {
    if (isContentError(error)) return [];
    throw error;
  }
}
