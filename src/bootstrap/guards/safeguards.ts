import type { InstallSpec } from '../../spec/install.js';
import { valueAt } from '../../support/data.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { prunes } from '../losses/prune.js';
import type { Facts, Live } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal } from '../model/finding.js';
import { inventoryOf, isFluxPart, sourceOf } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import type { PriorRun } from '../render/draft.js';
import { type Files, filePaths, objectsIn } from '../render/files.js';

/** Without these a cluster would run unsigned commits, or stop at its first encrypted Secret. */
const safeguards = { GitRepository: 'verify', Kustomization: 'decryption' } as const;

/** Refuses a commit that overwrites what somebody added by hand and the cluster relies on. */
export function* guardOverwrites(
  { spec: { install: spec }, draft, former, committed, live }: Facts,
  prior: PriorRun,
): Iterable<Finding> {
  if (draft.files.size === 0) return;
  const paths = filePaths(spec);
  // What an earlier override added may go with it. What anyone else added may not.
  const wasOverride = draft.existing.get(paths.kustomization) === prior.formerOverride;
  const patched = former && !wasOverride ? [former.source, former.root] : [];
  yield* guardSafeguards(spec, [...objectsIn(draft.existing, paths.sync), ...patched], committed.objects);
  const isReplaced = spec.kustomizationOverride !== undefined && draft.files.has(paths.kustomization) && !wasOverride;
  const written = [paths.components, paths.sync].flatMap((path) =>
    draft.files.has(path) ? objectsIn(draft.existing, path) : [],
  );
  yield* guardAdditions(spec, [...written, ...((isReplaced && former?.objects) || [])], committed, live);
}

/** Refuses to replace sync objects that verify or decrypt with ones that do not. */
function* guardSafeguards(
  spec: InstallSpec,
  before: readonly KubeObject[],
  after: readonly KubeObject[],
): Iterable<Finding> {
  if (spec.force) return;
  for (const [kind, field] of Object.entries(safeguards)) {
    const has = (object: KubeObject): boolean => object.kind === kind && valueAt(object, 'spec', field) !== undefined;
    const losing = before.find(has);
    if (!losing || after.some(has)) continue;
    yield refusal({
      summary: `${describeObject(losing)} would lose spec.${field}, which was added by hand`,
      remedy: `Make it a patch in ${spec.kustomizationOverride === undefined ? filePaths(spec).kustomization : '`kustomizationOverride`'}. To drop it, remove it in Git first, or set \`force\`.`,
    });
  }
}

/** The same for a plan that cannot build: it refuses only where no patch could bring them back. */
export function* guardSafeguardsInText(spec: InstallSpec, existing: Files, wanted: Files): Iterable<Finding> {
  const mayPatch = /patch|component|transformer|replacement/.test(
    wanted.get(filePaths(spec).kustomization)?.replaceAll('gotk-components', '') ?? '',
  );
  if (!mayPatch)
    yield* guardSafeguards(spec, objectsIn(existing, filePaths(spec).sync), objectsIn(wanted, filePaths(spec).sync));
}

/** Refuses to overwrite a file through which somebody has given the cluster objects of their own. */
function* guardAdditions(
  spec: InstallSpec,
  overwritten: readonly KubeObject[],
  install: Install,
  live: Live,
): Iterable<Finding> {
  const applied = new Set(live.roots.filter(prunes).flatMap(inventoryOf));
  for (const ours of [...install.objects, ...live.roots, ...live.roots.map(sourceOf)]) applied.delete(objectId(ours));
  const lost = overwritten.filter((object) => applied.has(objectId(object)) && !isFluxPart(object));
  if (spec.force || lost.length === 0) return;
  yield refusal({
    summary: `Flux would prune what was added by hand to ${spec.fluxFolder}`,
    detail: firstNames([...new Set(lost.map(describeObject))], 10),
    remedy:
      'Move it to a file of its own that the kustomization lists. To let it go, remove it in Git first, or set `force`.',
  });
}
