import type { Edit, Snapshot } from '../../git/types.js';
import { type FileSource, withFiles } from '../../manifests/build.js';
import { renderComponents } from '../../manifests/components.js';
import { embeddedRelease } from '../../manifests/embedded.js';
import { listResources, renderKustomization } from '../../manifests/kustomization.js';
import { versionOfComponents } from '../../manifests/recover.js';
import type { Releases } from '../../manifests/releases.js';
import { findKustomization } from '../../manifests/scan.js';
import { defaultFluxVersion } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import type { Spec } from '../../spec/spec.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import type { GitRead } from '../run.js';
import { commitMessage, editsBetween, type Files, filePaths, readFiles, renderFiles, wantedFiles } from './files.js';
import { warnOfHandEdits } from './hand-edits.js';
import { type VersionMemory, wantedComponents } from './version.js';

/** What a caller remembers of earlier runs. None of it is needed to converge. */
export interface PriorRun extends VersionMemory {
  /** The paths that a reviewed plan showed as changing, where it could tell. */
  readonly mayChange?: readonly string[] | undefined;
  readonly files?: Files | undefined;
  /** An override that is no longer set, so that its file goes back to the default. */
  readonly formerOverride?: string | undefined;
  /** The mark of the Terraform resource that the install belongs to. */
  readonly owner?: string | undefined;
  /** Whether a destroy spares an install that has another's mark. Without Terraform there is no mark to compare. */
  readonly respectsOwner?: boolean;
  /** The address of the cluster that had the install. */
  readonly server?: string | undefined;
}

export interface RenderInputs {
  readonly releases: Releases;
  readonly prior: PriorRun;
}

/** The commit that would make Git hold what is wanted, not yet built or checked. */
export interface Draft extends Edit {
  readonly version: string;
  /** All our files, as they are and as they will be. */
  readonly existing: Files;
  readonly wanted: Files;
}

export async function draftCommit(
  { spec, operation }: GitRead,
  snapshot: Snapshot,
  controllers: readonly KubeObject[],
  inputs: RenderInputs,
): Promise<Draft> {
  const existing = await readFiles(snapshot, spec.install, (inputs.prior.files ?? (await likelyFiles(spec))).values());
  const { version, files } = await draftFiles(spec, { existing, controllers }, inputs, operation);
  const wanted = await withKustomization(
    withFiles(snapshot, editsBetween(existing, files)),
    spec.install,
    files,
    snapshot,
  );
  const isNew = !existing.has(filePaths(spec.install).components);
  const message = commitMessage(spec, isNew ? `Add Flux ${version} component manifests` : 'Update Flux manifests');
  return { files: editsBetween(existing, wanted), message, version, existing, wanted };
}

/** For a run that takes Git as it is. */
export function unchangedDraft(spec: InstallSpec, files: Files, fallbackVersion: string): Draft {
  const version = versionOfComponents(files.get(filePaths(spec).components) ?? '') ?? fallbackVersion;
  return { files: new Map(), message: '', version, existing: files, wanted: files };
}

/** What a rerun most likely finds. Where it is right, the files need no request. */
export async function likelyFiles(spec: Spec): Promise<Files> {
  const { version = defaultFluxVersion, tolerationKeys = [] } = spec.install;
  const release = version === defaultFluxVersion ? await embeddedRelease() : undefined;
  return release ? renderFiles(spec, renderComponents(release, { ...spec.install, tolerationKeys })) : new Map();
}

/** What converging would make of the remembered files, with no look at Git or the cluster. */
export async function renderOffline(spec: Spec, inputs: RenderInputs, operation: Operation): Promise<Files> {
  const existing = inputs.prior.files ?? new Map<string, string>();
  const { files } = await draftFiles(spec, { existing, controllers: [] }, inputs, operation);
  return spec.git.push === 'never' ? existing : files;
}

async function draftFiles(
  spec: Spec,
  { existing, controllers }: { readonly existing: Files; readonly controllers: readonly KubeObject[] },
  { releases, prior }: RenderInputs,
  operation: Operation,
): Promise<{ readonly version: string; readonly files: Files }> {
  const tools = { releases, operation };
  const installed = { componentsText: existing.get(filePaths(spec.install).components), controllers };
  const { version, text } = await wantedComponents(tools, spec.install, installed, prior);
  const files = wantedFiles(spec.install, renderFiles(spec, text), existing, prior.formerOverride);
  const differing = [...editsBetween(existing, files).keys()];
  if (spec.git.push !== 'never') await warnOfHandEdits(tools, spec.install, existing, files);
  else if (differing.length > 0) {
    const summary = 'Git differs from the configuration, and since `git.push` is never, Git counts';
    operation.report({ type: 'warning', summary, detail: differing.join('\n') });
  }
  return { version, files };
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
