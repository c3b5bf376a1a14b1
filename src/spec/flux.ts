import gt from 'semver/functions/gt.js';
import valid from 'semver/functions/valid.js';

/** The release that the build embeds, and that an unset `version` installs. */
export const defaultFluxVersion = 'v2.8.8';

export const requiredComponents = ['source-controller', 'kustomize-controller'] as const;
export const coreComponents = [...requiredComponents, 'helm-controller', 'notification-controller'] as const;
export const extraComponents = ['image-reflector-controller', 'image-automation-controller', 'source-watcher'] as const;

export const componentsFile = 'gotk-components.yaml';
export const syncFile = 'gotk-sync.yaml';
export const kustomizationFile = 'kustomization.yaml';
export const extraFilesRecord = '.fluxstrap-files';
export const variablesName = 'flux-variables';

/** A release tag goes into URLs and paths, so it needs its `v` and may have no spaces or build metadata. */
const tagPattern = /^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$/;
/** Allows leading zeros, as in a mirror's `v2.8.8-2026.01`. */
const loose = { loose: true };

export function isVersion(text: string): boolean {
  return tagPattern.test(text) && valid(text, loose) !== null;
}

/** False when either is not a version, as with the `latest` that other tools leave in labels. */
export function isNewer(version: string, than: string): boolean {
  return isVersion(version) && isVersion(than) && gt(version, than, loose);
}

export function newest(candidates: readonly (string | undefined)[]): string | undefined {
  const versions = candidates.filter((text) => text !== undefined && isVersion(text));
  return versions.find((version = '') => !versions.some((other = '') => isNewer(other, version)));
}
