import type { Discovered } from '../../install/engine.js';
import { controllerSettings } from '../../spec/controllers.js';
import { extraComponents } from '../../spec/flux.js';
import { formatGitUrl, parseGitUrl, sameRepository } from '../../spec/git-url.js';
import { presetsOf } from '../../spec/presets.js';
import type { Spec } from '../../spec/spec.js';
import { textAt } from '../../support/data.js';
import { parseDuration } from '../../support/duration.js';
import { FluxstrapError } from '../../support/errors.js';
import { tryParseYaml } from '../../support/yaml.js';
import { isSameSetting } from './compare.js';

/** Compares the fleet file with the settings that a bootstrap's files in Git show. */
export function differencesOfBootstrap({ git, install }: Spec, found: Discovered): Map<string, unknown> {
  // The override is not imported: while it is unset, a run leaves kustomization.yaml as it is.
  const { kustomizationOverride, namespace, controllers, ...real } = found.install;
  const isExtra = (name: string): boolean => extraComponents.some((extra) => extra === name);
  const stated: Record<string, unknown> = {
    ...install,
    components: install.components.filter((name) => !isExtra(name)),
    componentsExtra: install.components.filter(isExtra),
  };
  const isSame = (option: string, value: unknown): boolean => {
    if (option === 'interval') return parseDuration(String(value)) === parseDuration(install.interval);
    if (option === 'path') return (value ?? '') === (install.path ?? '').replace(/^\.\//, '');
    if (option === 'secretName' && value === undefined) return true;
    return isSameSetting(option, value, stated[option]);
  };
  const values = new Map<string, unknown>(Object.entries(real).filter(([option, value]) => !isSame(option, value)));
  // Each controller setting is compared separately, because a cluster inherits them separately.
  const statedControllers = controllerSettings(presetsOf(install).controllers);
  for (const [option, value] of controllerSettings(controllers)) {
    if (!isSameSetting(option, value, statedControllers.get(option))) values.set(option, value);
  }
  if (values.has('path')) values.set('path', real.path ?? './');
  if (values.has('extraFiles')) refuseSecrets(real.extraFiles ?? {});

  const address = parseGitUrl(found.git.url ?? '');
  const url = address && formatGitUrl(address);
  if (found.git.branch !== git.branch) values.set('git.branch', found.git.branch);
  if (found.git.provider !== git.clusterAccess.provider) values.set('git.cluster.provider', found.git.provider);
  if (url && url !== git.clusterAccess.url) {
    if (
      !sameRepository(url, git.access.url) &&
      parseGitUrl(git.access.url)?.path.replace(/\.git$/, '') !== address.path.replace(/\.git$/, '')
    ) {
      throw new FluxstrapError('refused', {
        summary: `The cluster syncs another repository, ${url}`,
        remedy: 'Set `git.url` for it, and import again.',
      });
    }
    values.set('git.cluster.url', url);
  }
  // If the fleet file has no login of the kind that the cluster uses, leave the cluster's Secret alone.
  const changesLogin =
    found.git.provider === 'github'
      ? values.has('git.cluster.provider')
      : url?.startsWith('http') && git.clusterAccess.login.kind === 'ssh';
  if (changesLogin && !install.disableSecretCreation) values.set('disableSecretCreation', true);
  return values;
}

function refuseSecrets(files: Readonly<Record<string, string>>): void {
  const isPublic = (text: string): boolean =>
    tryParseYaml(text)?.every(
      (object) => textAt(object, 'kind') !== undefined && (textAt(object, 'kind') !== 'Secret' || Object(object).sops),
    ) ?? false;
  const [name] = Object.entries(files).find(([, text]) => !isPublic(text)) ?? [];
  if (name === undefined) return;
  throw new FluxstrapError('refused', {
    summary: `The extra file ${name} may hold a secret, and so is not written into the fleet file`,
    remedy: 'Set `extraFiles` for this cluster, with { file: PATH } for each, and import again.',
  });
}
