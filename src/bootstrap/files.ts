import type { Snapshot } from '../git/types.js';
import { renderKustomization, sameMeaning } from '../manifests/kustomization.js';
import { renderSync } from '../manifests/sync.js';
import { fillTemplate } from '../spec/commit-message.js';
import { componentsFile, kustomizationFile, syncFile } from '../spec/flux.js';
import type { InstallSpec } from '../spec/install.js';
import { cleanPath } from '../spec/repository-path.js';
import type { Spec } from '../spec/spec.js';
import { formatDuration, parseDuration } from '../support/duration.js';

/** Text by repository path. */
export type Files = ReadonlyMap<string, string>;

export interface FilePaths {
  readonly components: string;
  readonly sync: string;
  readonly kustomization: string;
}

export const defaultKustomization = renderKustomization([componentsFile, syncFile]);

export function filePaths({ fluxFolder }: InstallSpec): FilePaths {
  return {
    components: cleanPath(fluxFolder, componentsFile),
    sync: cleanPath(fluxFolder, syncFile),
    kustomization: cleanPath(fluxFolder, kustomizationFile),
  };
}

/** Those of our files that exist. A file that equals one of `guesses` costs no request. */
export async function readFiles(snapshot: Snapshot, install: InstallSpec, guesses: Iterable<string>): Promise<Files> {
  const known = [defaultKustomization, install.kustomizationOverride ?? '', ...guesses];
  const blobs = await snapshot.read(Object.values(filePaths(install)), known);
  return new Map([...blobs].map(([path, blob]) => [path, blob.toString()]));
}

/** The two generated files. */
export function renderFiles({ git, install }: Spec, components: string): Files {
  const paths = filePaths(install);
  const sync = renderSync({
    ...install,
    url: git.clusterAccess.url,
    branch: git.branch,
    interval: formatDuration(parseDuration(install.interval) ?? 0),
    recurseSubmodules: install.recurseSubmodules ?? false,
    // As the user spelled it, since earlier bootstraps did the same and another spelling would be a commit.
    path: `./${(install.path ?? '').replace(/^\.\//, '')}`,
  });
  return new Map([
    [paths.components, components],
    [paths.sync, sync],
  ]);
}

/**
 * What Git should hold, given what it holds. There is no kustomization.yaml in the result when a new one
 * is needed, as that lists what else is in the folder.
 */
export function wantedFiles(install: InstallSpec, rendered: Files, existing: Files, formerOverride?: string): Files {
  const files = new Map<string, string>();
  for (const [path, text] of rendered) {
    const current = existing.get(path);
    files.set(path, current !== undefined && (current === text || sameMeaning(current, text)) ? current : text);
  }
  const path = filePaths(install).kustomization;
  const current = existing.get(path);
  const isFormerOverride = current !== undefined && current === formerOverride;
  const kustomization = install.kustomizationOverride ?? (isFormerOverride ? defaultKustomization : current);
  if (kustomization !== undefined) files.set(path, kustomization);
  return files;
}

export function commitMessage({ git, install }: Spec, subject: string): string {
  const message = fillTemplate(git.messageTemplate, {
    subject,
    path: install.syncFolder || '.',
    namespace: install.namespace,
  });
  return git.messageAppendix === undefined ? message : `${message.trimEnd()}\n\n${git.messageAppendix}`;
}
