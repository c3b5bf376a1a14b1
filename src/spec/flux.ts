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

const versionPattern = /^v(\d+)\.(\d+)\.(\d+)(?:-([0-9A-Za-z.-]+))?$/;

export function isVersion(text: string): boolean {
  return versionPattern.test(text);
}

/** False when either is not a version, as with the `latest` that other tools leave in labels. */
export function isNewer(version: string, than: string): boolean {
  const [left, right] = [versionPattern.exec(version), versionPattern.exec(than)];
  if (!left || !right) return false;
  for (const part of [1, 2, 3]) {
    if (left[part] !== right[part]) return Number(left[part]) > Number(right[part]);
  }
  const [leftSuffix, rightSuffix] = [left[4], right[4]];
  if (leftSuffix === undefined || rightSuffix === undefined)
    return leftSuffix === undefined && rightSuffix !== undefined;
  return leftSuffix.localeCompare(rightSuffix, 'en', { numeric: true }) > 0;
}

export function newest(candidates: readonly (string | undefined)[]): string | undefined {
  const versions = candidates.filter((text) => text !== undefined && isVersion(text));
  return versions.find((version = '') => !versions.some((other = '') => isNewer(other, version)));
}
