import type { Snapshot } from '../../../git/types.js';
import { generatedNotice } from '../../../manifests/generated.js';
import { renderKustomization, sameMeaning } from '../../../manifests/kustomization.js';
import { parseObjects } from '../../../manifests/objects.js';
import { versionOfComponents } from '../../../manifests/recover.js';
import { renderSync } from '../../../manifests/sync.js';
import { fillTemplate } from '../../../spec/commit-message.js';
import { componentsFile, isNewer, kustomizationFile, syncFile } from '../../../spec/flux.js';
import type { InstallSpec } from '../../../spec/install.js';
import { problem, problemsAmong, refuseProblems } from '../../../spec/problems.js';
import { cleanPath } from '../../../spec/repository-path.js';
import type { Spec } from '../../../spec/spec.js';
import type { GitSync } from '../../../spec/sync.js';
import { parseDuration } from '../../../support/duration.js';
import { unlessInvalid } from '../../../support/errors.js';
import type { KubeObject } from '../../../support/kube-object.js';
import type { Files } from '../../model/prior.js';
import { recordedNames, recordPath, renderExtraFiles, updateResources } from './extra-files.js';

export const defaultKustomization = renderKustomization([componentsFile, syncFile]);

export function filePaths({ fluxFolder }: InstallSpec): Record<'components' | 'sync' | 'kustomization', string> {
  return {
    components: cleanPath(fluxFolder, componentsFile),
    sync: cleanPath(fluxFolder, syncFile),
    kustomization: cleanPath(fluxFolder, kustomizationFile),
  };
}

/** Those of our files that exist. A file that equals one of `guesses` costs no request. */
export async function readFiles(snapshot: Snapshot, install: InstallSpec, guesses: Iterable<string>): Promise<Files> {
  const extras = renderExtraFiles(install);
  const known = [defaultKustomization, install.kustomizationOverride ?? '', ...extras.values(), ...guesses];
  const read = async (paths: readonly string[]): Promise<Files> =>
    new Map([...(await snapshot.read(paths, known))].map(([path, blob]) => [path, blob.toString()]));
  const files = await read([...Object.values(filePaths(install)), recordPath(install), ...extras.keys()]);
  const recorded = recordedNames(install, files).map((name) => cleanPath(install.fluxFolder, name));
  return new Map([...files, ...(await read(recorded.filter((path) => !files.has(path))))]);
}

/** The two generated files. */
export function renderFiles(spec: Spec, components: string): Files {
  const { install } = spec;
  const paths = filePaths(install);
  // As the user spelled it, since earlier bootstraps did the same and another spelling would be a commit.
  const path = `./${(install.path ?? '').replace(/^\.\//, '')}`;
  const sync = `${generatedNotice}\n${renderSync({ ...install, path }, bootstrapSync(spec, components))}`;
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
  const files = new Map(renderExtraFiles(install));
  for (const [path, text] of rendered) {
    const current = existing.get(path);
    files.set(path, current !== undefined && (current === text || sameMeaning(current, text)) ? current : text);
  }
  const path = filePaths(install).kustomization;
  const current = existing.get(path);
  if (install.kustomizationOverride !== undefined) return files.set(path, install.kustomizationOverride);
  if (current === undefined) return files;
  const isReset = current === formerOverride;
  const recorded = isReset ? [] : recordedNames(install, existing);
  return files.set(path, updateResources(isReset ? defaultKustomization : current, install, files, recorded));
}

/** The files that differ, with null for each that is no longer wanted. */
export function editsBetween(existing: Files, wanted: Files): ReadonlyMap<string, string | null> {
  const paths = [...new Set([...wanted.keys(), ...existing.keys()])];
  return new Map(
    paths.filter((path) => existing.get(path) !== wanted.get(path)).map((path) => [path, wanted.get(path) ?? null]),
  );
}

export function commitMessage({ git, install }: Spec, subject: string): string {
  // The path tells a repository's clusters apart. It comes last, since people filter on the subject's beginning.
  const namesPath = install.syncFolder === '' || subject.endsWith(` ${install.syncFolder}`);
  const message = fillTemplate(git.messageTemplate ?? (namesPath ? '{subject}' : '{subject} for {path}'), {
    subject,
    path: install.syncFolder || '.',
    namespace: install.namespace,
  });
  return git.messageAppendix === undefined ? message : `${message.trimEnd()}\n\n${git.messageAppendix}`;
}

/** None for a file that is absent, or is no valid YAML. */
export function objectsIn(files: Files, path: string): KubeObject[] {
  return unlessInvalid(() => parseObjects(files.get(path) ?? '', path)) ?? [];
}

/** The paths of the three files that make an install, as far as `files` lacks them. */
export function missingFiles(install: InstallSpec, files: Files): string[] {
  return Object.values(filePaths(install)).filter((path) => !files.has(path));
}

/** The first release whose GitRepository takes each provider. */
const providerSince = { generic: 'v2.4.0', azure: 'v2.4.0', github: 'v2.5.0', aws: 'v2.9.0' };
const appOwnerSince = 'v2.8.0';

/** What a bootstrapped cluster pulls. It refuses a login that the Flux in `components` cannot use. */
export function bootstrapSync({ git, install }: Spec, components: string): GitSync {
  const { url, provider, usesSecret, login } = git.clusterAccess;
  const version = versionOfComponents(components) ?? '';
  const field = login.kind === 'github-app' ? 'git.cluster.githubApp' : 'git.cluster.provider';
  const findings = [
    provider &&
      isNewer(providerSince[provider], version) &&
      problem(field, `needs Flux ${providerSince[provider]} for ${provider}, and this is ${version}`, 'Set `version`.'),
    login.kind === 'github-app' &&
      login.installationId === undefined &&
      isNewer(appOwnerSince, version) &&
      problem(field, `needs the App's installation ID with Flux ${version}`, 'Set it, or a later `version`.'),
  ];
  refuseProblems(problemsAmong(findings));
  return {
    kind: 'GitRepository',
    url,
    ref: { branch: git.branch },
    intervalMs: parseDuration(install.interval) ?? 0,
    provider,
    secretName: usesSecret ? install.secretName : undefined,
    recurseSubmodules: install.recurseSubmodules,
    sparseCheckout: install.sparseCheckout,
  };
}
