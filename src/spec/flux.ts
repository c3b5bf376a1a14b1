import gt from 'semver/functions/gt.js';
import satisfies from 'semver/functions/satisfies.js';
import valid from 'semver/functions/valid.js';
import minVersion from 'semver/ranges/min-version.js';
import validRange from 'semver/ranges/valid.js';

/** The release that the build embeds, and that an unset `version` installs. */
export const defaultFluxVersion = 'v2.8.8';

/** The newest minor release whose requirements and breaking changes we know. */
export const newestKnownMinor = 'v2.10';

export const requiredComponents = ['source-controller', 'kustomize-controller'] as const;
export const coreComponents = [...requiredComponents, 'helm-controller', 'notification-controller'] as const;
export const extraComponents = ['image-reflector-controller', 'image-automation-controller', 'source-watcher'] as const;
export const allComponents = [...coreComponents, ...extraComponents] as const;

export const componentsFile = 'gotk-components.yaml';
export const syncFile = 'gotk-sync.yaml';
export const kustomizationFile = 'kustomization.yaml';
export const extraFilesRecord = '.fluxstrap-files';
export const variablesName = 'flux-variables';

/** A release tag goes into URLs and paths, so it needs its `v` and may have no spaces or build metadata. */
const tagPattern = /^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$/;
/** Allows leading zeros, as in a mirror's `v2.8.8-2026.01`. */
const loose = { loose: true };

export function isRequiredComponent(name: string): boolean {
  return requiredComponents.some((required) => required === name);
}

/** `manifestsPath` holds either the URL of a mirror or a local folder. */
export function isMirrorUrl(manifestsPath: string | undefined): boolean {
  return /^https?:\/\//i.test(manifestsPath ?? '');
}

export function isVersion(text: string): boolean {
  return tagPattern.test(text) && valid(text, loose) !== null;
}

/** The oldest release that a range such as `>=2.8.8 <2.10` allows. Undefined for any other text. */
export function lowestInRange(text: string): string | undefined {
  const isRange = text.length <= 256 && /[<>^~*x]/.test(text) && !isVersion(text) && validRange(text) !== null;
  const lowest = isRange ? minVersion(text) : null;
  return lowest && lowest.major >= 2 ? `v${lowest.version}` : undefined;
}

export function isInRange(version: string | undefined, range: string): boolean {
  return version !== undefined && isVersion(version) && satisfies(version, range, loose);
}

/** Whether a release is of this minor release, such as `v2.9`, or of a later one. */
export function isAtLeast(version: string | undefined, minor: string): boolean {
  return version !== undefined && isVersion(version) && !gt(`${minor}.0-0`, version, loose);
}

/** False when either is not a version, as with the `latest` that other tools leave in labels. */
export function isNewer(version: string, than: string): boolean {
  return isVersion(version) && isVersion(than) && gt(version, than, loose);
}

export function newest(candidates: readonly (string | undefined)[]): string | undefined {
  const versions = candidates.filter((text) => text !== undefined && isVersion(text));
  return versions.find((version = '') => !versions.some((other = '') => isNewer(other, version)));
}
