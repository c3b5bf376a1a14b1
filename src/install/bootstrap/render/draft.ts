import { afterMove } from '../../../git/moved-snapshot.js';
import type { Edit, Snapshot } from '../../../git/types.js';
import { type FileSource, withFiles } from '../../../manifests/build.js';
import { renderComponents } from '../../../manifests/components.js';
import { embeddedRelease } from '../../../manifests/embedded.js';
import { listResources, renderKustomization } from '../../../manifests/kustomization.js';
import { versionOfComponents } from '../../../manifests/recover.js';
import { findKustomization } from '../../../manifests/scan.js';
import { defaultFluxVersion, isInRange } from '../../../spec/flux.js';
import type { InstallSpec } from '../../../spec/install.js';
import { cleanPath } from '../../../spec/repository-path.js';
import type { Spec } from '../../../spec/spec.js';
import { FluxstrapError } from '../../../support/errors.js';
import type { KubeObject } from '../../../support/kube-object.js';
import type { Operation } from '../../../support/operation.js';
import { refusal } from '../../model/finding.js';
import type { Files } from '../../model/prior.js';
import type { RenderInputs } from '../../render/version.js';
import { wantedComponents } from '../../render/version.js';
import type { GitRead } from '../model/connections.js';
import type { Draft } from '../model/facts.js';
import { commitMessage, editsBetween, filePaths, readFiles, renderFiles, wantedFiles } from './files.js';
import { findHandEdits } from './hand-edits.js';
import { pendingMove } from './move.js';

/** The files of a draft, as far as they can be known without the repository. */
type Drafted = Omit<Draft, keyof Edit>;

export async function draftCommit(
  { spec, operation }: GitRead,
  tip: Snapshot,
  controllers: readonly KubeObject[],
  inputs: RenderInputs,
): Promise<Draft> {
  const move = await pendingMove(spec, tip);
  const snapshot = afterMove(tip, { move });
  const { install } = spec;
  const existing = await readFiles(snapshot, install, (inputs.prior.files ?? (await guessFiles(spec))).values());
  const drafted = await draftFiles(spec, { existing, controllers }, inputs, operation);
  const next = withFiles(snapshot, editsBetween(existing, drafted.wanted));
  const listed = await withKustomization(next, install, drafted.wanted, snapshot);
  const wanted = await withEditsAsPatches(install, listed, drafted);
  const resources = wanted === listed ? [] : [...(drafted.kept?.resources ?? [])];
  const added = new Map(resources.map(([name, text]) => [cleanPath(install.fluxFolder, name), text]));
  for (const path of added.keys()) {
    if (!(await snapshot.entry(path))) continue;
    throw refusal({
      summary: `${path} is in the way of an object that was added by hand`,
      remedy: 'Rename that file.',
    });
  }
  const moved = move ? await (await import('./repoint.js')).repointMovedPaths(snapshot, move, install) : [];
  const repointed = [...moved].filter(([path]) => !existing.has(path));

  const isNew = !existing.has(filePaths(install).components);
  const subject = move
    ? `Move ${move.from} to ${move.to}`
    : isNew
      ? `Add Flux ${drafted.version} component manifests`
      : 'Update Flux manifests';
  const files = new Map([...repointed, ...added, ...editsBetween(existing, wanted)]);
  return { ...drafted, wanted, move, files, message: commitMessage(spec, subject) };
}

/** Adds the kept edits to the kustomization. Only the user can change an override, so a guard then prints the patches. */
async function withEditsAsPatches(spec: InstallSpec, files: Files, { kept }: Drafted): Promise<Files> {
  return kept && spec.kustomizationOverride === undefined
    ? (await import('./keep-edits.js')).withKeptEdits(spec, files, kept)
    : files;
}

/** For a run that takes Git as it is. */
export function unchangedDraft(spec: InstallSpec, files: Files, fallbackVersion: string): Draft {
  const version = versionOfComponents(files.get(filePaths(spec).components) ?? '') ?? fallbackVersion;
  return { files: new Map(), message: '', version, existing: files, wanted: files, handEdits: [] };
}

/** Guesses what Git holds. A file that is guessed right needs no download. */
export async function guessFiles(spec: Spec): Promise<Files> {
  const { version = defaultFluxVersion, tolerationKeys = [] } = spec.install;
  const release = isInRange(defaultFluxVersion, version) ? await embeddedRelease() : undefined;
  return release ? renderFiles(spec, renderComponents(release, { ...spec.install, tolerationKeys })) : new Map();
}

/** Renders the files that a run would commit from those in `prior`, without reading Git or the cluster. */
export async function renderOffline(spec: Spec, inputs: RenderInputs, operation: Operation): Promise<Drafted> {
  const existing = inputs.prior.files ?? new Map<string, string>();
  const drafted = await draftFiles(spec, { existing, controllers: [] }, inputs, operation);
  return {
    ...drafted,
    wanted: spec.delivery.writesFiles ? await withEditsAsPatches(spec.install, drafted.wanted, drafted) : existing,
  };
}

async function draftFiles(
  spec: Spec,
  { existing, controllers }: { readonly existing: Files; readonly controllers: readonly KubeObject[] },
  { releases, prior }: RenderInputs,
  operation: Operation,
): Promise<Drafted> {
  const tools = { releases, operation };
  const installed = { componentsText: existing.get(filePaths(spec.install).components), controllers };
  const { version, text } = await wantedComponents(tools, spec.install, installed, prior);
  const files = wantedFiles(spec.install, renderFiles(spec, text), existing, prior.formerOverride);
  if (!spec.delivery.writesFiles) {
    const detail = [...editsBetween(existing, files).keys()].join('\n');
    const summary = 'Git differs from the configuration, and since `git.push` is never, Git counts';
    if (detail) operation.report({ type: 'warning', summary, detail });
    return { version, existing, wanted: files, handEdits: [] };
  }
  const handEdits = await findHandEdits(tools, spec.install, existing, files);
  const kept =
    spec.install.handEdits === 'keep' && handEdits.length > 0
      ? (await import('./keep-edits.js')).keptEdits(handEdits, existing)
      : undefined;
  return { version, existing, wanted: files, handEdits, kept };
}

/** A first kustomization.yaml lists what the user has in the folder already, as Flux would have applied it. */
async function withKustomization(next: FileSource, spec: InstallSpec, files: Files, now: FileSource): Promise<Files> {
  const path = filePaths(spec).kustomization;
  const other = (await now.entry(path)) ? undefined : await findKustomization(now, spec.fluxFolder);
  if (other) {
    throw new FluxstrapError('refused', {
      summary: `${other} is in the way of ${path}`,
      detail: 'kustomize refuses a folder with two kustomization files.',
      remedy: 'Rename it to kustomization.yaml.',
    });
  }
  if (files.has(path)) return files;
  return new Map([...files, [path, renderKustomization(await listResources(next, spec.fluxFolder))]]);
}
