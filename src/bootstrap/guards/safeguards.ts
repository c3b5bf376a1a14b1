import type { InstallSpec } from '../../spec/install.js';
import { valueAt } from '../../support/data.js';
import { describeObject, type KubeObject } from '../../support/kube-object.js';
import type { Facts } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal } from '../model/finding.js';
import type { PriorRun } from '../render/draft.js';
import { type Files, filePaths, objectsIn } from '../render/files.js';

/** Without these a cluster would run unsigned commits, or stop at its first encrypted Secret. */
const safeguards = { GitRepository: 'verify', Kustomization: 'decryption' } as const;

/** Refuses a commit that overwrites what somebody added by hand and the cluster relies on. */
export function* guardOverwrites(
  { spec: { install: spec }, draft, former, committed }: Facts,
  prior: PriorRun,
): Iterable<Finding> {
  if (draft.files.size === 0) return;
  const paths = filePaths(spec);
  // What an earlier override added may go with it. What anyone else added may not.
  const wasOverride = draft.existing.get(paths.kustomization) === prior.formerOverride;
  const patched = former && !wasOverride ? [former.source, former.root] : [];
  yield* guardSafeguards(spec, [...objectsIn(draft.existing, paths.sync), ...patched], committed.objects);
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
