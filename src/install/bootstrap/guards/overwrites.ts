import { isDeepStrictEqual } from 'node:util';
import { describePath, hasChange, hasField } from '../../../manifests/json-patch.js';
import { presetsIn } from '../../../manifests/presets/record.js';
import type { InstallSpec } from '../../../spec/install.js';
import { matchesAny } from '../../../spec/object-patterns.js';
import { listAt, textAt, valueAt } from '../../../support/data.js';
import { unlessInvalid } from '../../../support/errors.js';
import type { KubeObject } from '../../../support/kube-object.js';
import { describeObject, objectId } from '../../../support/kube-object.js';
import { firstLines, firstNames } from '../../../support/wording.js';
import { parseYaml } from '../../../support/yaml.js';
import type { Finding } from '../../model/finding.js';
import { refusal, unlessForced, warning } from '../../model/finding.js';
import type { SyncedInstall } from '../../model/install.js';
import type { Files, PriorRun } from '../../model/prior.js';
import type { Draft, GitFacts } from '../model/facts.js';
import type { HandEdit } from '../model/hand-edit.js';
import { describeEdit, grantsRights, isSensitiveChange } from '../model/hand-edit.js';
import { filePaths, objectsIn } from '../render/files.js';

/** Without these fields, a cluster would apply unsigned commits, or stop at its first encrypted Secret. */
const safeguards = { GitRepository: 'verify', Kustomization: 'decryption' } as const;
const maxListed = 15;

type Edited = Pick<Draft, 'existing' | 'wanted' | 'handEdits' | 'kept'>;

/** Refuses a commit that overwrites what somebody added by hand and the cluster relies on. */
export function* guardOverwrites(
  { spec: { install: spec }, draft, former, committed }: GitFacts,
  prior: PriorRun,
): Iterable<Finding> {
  if (draft.files.size === 0) return;
  // An edit is not lost where a patch makes it too, or has always overridden it.
  const lost = draft.handEdits
    .flatMap((edit) => partOf(edit, committed, false))
    .flatMap((edit) => (former ? partOf(edit, former, true) : edit));
  const findings = [...guardHandEdits(spec, draft, lost)];
  yield* findings;
  if (findings.some((finding) => finding instanceof Error)) return;
  const paths = filePaths(spec);
  // Fields that a former `kustomizationOverride` added may be dropped with it. Fields that others added may not.
  const wasOverride = draft.existing.get(paths.kustomization) === prior.formerOverride;
  const patched = former && !wasOverride ? [former.source, former.root] : [];
  // What `decryptionSecret` added has a guard of its own.
  const wasPreset = presetsIn(former?.controllers ?? []).decryptionSecret !== undefined;
  const before = [...objectsIn(draft.existing, paths.sync), ...patched].filter(
    ({ kind }) => !wasPreset || kind !== 'Kustomization',
  );
  yield* guardVerifyAndDecryption(spec, before, committed.objects);
}

/** `guardOverwrites` for an offline plan, which cannot build. It checks only if no patch could restore an edit. */
export function* guardOverwritesInText(spec: InstallSpec, draft: Edited): Iterable<Finding> {
  const kustomization = draft.wanted.get(filePaths(spec).kustomization) ?? '';
  const mayPatch = /patch|component|transformer|replacement/.test(kustomization.replaceAll('gotk-components', ''));
  // An added object may have moved to another file.
  const lost = draft.handEdits.filter(({ how }) => how !== 'added');
  if (!mayPatch) yield* guardHandEdits(spec, draft, lost);
}

function* guardHandEdits(spec: InstallSpec, { kept }: Edited, lost: readonly HandEdit[]): Iterable<Finding> {
  if (lost.length === 0) return;
  const place = placeForPatches(spec);
  if (kept && spec.kustomizationOverride !== undefined) {
    const objects = lost.flatMap(({ how, object }) => (how === 'added' ? describeObject(object) : []));
    const listing =
      objects.length > 0 ? `Put these in \`extraFiles\`, and list those under resources: ${objects.join(', ')}.` : '';
    // Terraform wraps lines that are not indented.
    const detail = [kept.text.replace(/^(?=.)/gm, '  '), listing].filter(Boolean).join('\n');
    yield refusal({ summary: `To keep the edits made by hand, add this to ${place}`, detail, field: 'handEdits' });
    return;
  }
  const remedy = `To keep them, set \`handEdits\` to keep, which makes them patches in ${place}.`;
  const mayDrop = spec.handEdits === 'overwrite';
  const sensitive = mayDrop ? [] : kept ? lost : lost.flatMap((edit) => sensitiveFieldsOf(edit, spec));
  const [first] = sensitive;
  if (first) {
    const finding = unlessForced(
      { force: spec.force && !kept },
      {
        summary: `${describeObject(first.object)} ${describeLoss(first)} by hand`,
        detail: `These edits bear on how Flux logs in, what it applies or with what rights:\n${firstLines(sensitive.flatMap(describeEdit), maxListed)}`,
        remedy: kept ? `Make them patches in ${place} yourself.` : `${remedy} To drop them, set it to overwrite.`,
      },
    );
    yield finding;
    if (finding instanceof Error) return;
  }
  for (const file of new Set(lost.map((edit) => edit.file))) {
    const detail = firstLines(lost.filter((edit) => edit.file === file).flatMap(describeEdit), maxListed);
    yield warning({ summary: `Edits made by hand to ${file} will be overwritten`, detail, remedy });
  }
}

function describeLoss(edit: HandEdit): string {
  if (edit.how === 'added') return 'would go, though it was added';
  if (edit.how === 'removed') return 'would return, though it was removed';
  const fields = edit.changes.map(({ path }) => describePath(path));
  return `would lose ${firstNames(fields, 3)}, which was added`;
}

/** With `isShown`, the part of an edit that the built objects contain. Otherwise, the part that they lack. */
function partOf(edit: HandEdit, { objects, root, source }: SyncedInstall, isShown: boolean): HandEdit[] {
  const { kind, metadata } = edit.object;
  // A kustomization may have given it a namespace, and a patch may have renamed the sync objects.
  const built =
    objects.find((each) => objectId(each) === objectId(edit.object)) ??
    (edit.how === 'changed' ? [root, source].find((each) => each.kind === kind) : undefined) ??
    objects.find((each) => each.kind === kind && each.metadata.name === metadata.name);
  if (edit.how !== 'changed') return ((edit.how === 'added') === (built !== undefined)) === isShown ? [edit] : [];
  // The build has its variables substituted, so an edit that holds a variable cannot be found in it by value.
  const changes = edit.changes.filter((change) =>
    JSON.stringify(change.to)?.includes('${') && !hasChange(built, change)
      ? isShown || !hasField(built, change)
      : hasChange(built, change) === isShown,
  );
  return changes.length > 0 ? [{ ...edit, changes }] : [];
}

function sensitiveFieldsOf(edit: HandEdit, { allowPrune }: InstallSpec): HandEdit[] {
  if (edit.how === 'added') return matchesAny(allowPrune, edit.object) ? [] : [edit];
  if (edit.how === 'removed') return grantsRights(edit.object) ? [edit] : [];
  const changes = edit.changes.filter((change) => isSensitiveChange(edit.object, change));
  return changes.length > 0 ? [{ ...edit, changes }] : [];
}

/** Refuses to replace sync objects that verify or decrypt with ones that do not. */
function* guardVerifyAndDecryption(
  spec: InstallSpec,
  before: readonly KubeObject[],
  after: readonly KubeObject[],
): Iterable<Finding> {
  for (const [kind, field] of Object.entries(safeguards)) {
    const has = (object: KubeObject): boolean => object.kind === kind && valueAt(object, 'spec', field) !== undefined;
    const losing = before.find(has);
    if (!losing || after.some(has)) continue;
    yield unlessForced(spec, {
      summary: `${describeObject(losing)} would lose spec.${field}, which was added by hand`,
      remedy: `Make it a patch in ${placeForPatches(spec)}. To drop it, remove it in Git first, or set \`force\`.`,
    });
  }
}

function placeForPatches(spec: InstallSpec): string {
  return spec.kustomizationOverride === undefined ? filePaths(spec).kustomization : '`kustomizationOverride`';
}

/** Refuses a rename after which the user's patches no longer reach the root or its source. */
export function* guardPatches({ spec: { install: spec }, draft, former, committed }: GitFacts): Iterable<Finding> {
  if (!former) return;
  const paths = filePaths(spec);
  const [kustomization] =
    unlessInvalid(() => parseYaml(draft.wanted.get(paths.kustomization) ?? '', paths.kustomization)) ?? [];
  for (const part of ['root', 'source'] as const) {
    const [was, now] = [former[part], committed[part]];
    if (was.metadata.name === now.metadata.name) continue;
    const patched = (built: KubeObject, files: Files): string[] => {
      const written = objectsIn(files, paths.sync).find(({ kind }) => kind === built.kind);
      return ['spec', 'metadata'].flatMap((place) =>
        Object.keys({ ...Object(built[place]), ...Object(written?.[place]) })
          .filter(
            (field) =>
              !['name', 'sourceRef'].includes(field) &&
              !isDeepStrictEqual(valueAt(built, place, field), valueAt(written, place, field)),
          )
          .map((field) => `${place}.${field}`),
      );
    };
    const kept = patched(now, draft.wanted);
    const lost = patched(was, draft.existing).filter((field) => !kept.includes(field));
    // Whoever edits the patches in the same change may mean to drop one.
    const isOverlooked =
      !draft.files.has(paths.kustomization) ||
      listAt(kustomization, 'patches').some((patch) => targetsName(patch, was));
    if (lost.length === 0 || !isOverlooked) continue;
    const explanation = {
      summary: `${describeObject(now)} would lack the patched ${lost.join(', ')} that ${was.metadata.name} has`,
      detail: `A patch in ${spec.fluxFolder} selects it by its old name.`,
      remedy: `Change the patch's target to ${now.metadata.name}, or let it select both names.`,
    };
    yield unlessForced(spec, explanation);
  }
}

function targetsName(patch: unknown, { kind, metadata }: KubeObject): boolean {
  return textAt(patch, 'target', 'name') === metadata.name && (textAt(patch, 'target', 'kind') ?? kind) === kind;
}
