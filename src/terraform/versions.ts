import { defaultFluxVersion, newest } from '../spec/flux.js';
import { textAt } from '../support/data.js';
import type { Stored } from './plugin/types.js';
import type { ObjectValue, Value } from './plugin/value.js';

/**
 * An unset `version` moves up when a provider release brings a new default, or when a pinned version is removed. It
 * stays unchanged in a state that comes from another provider or an import, so that the first plan is empty.
 */
export function plannedVersion(config: ObjectValue, prior: Stored | undefined): Value {
  if ((config.version ?? null) !== null) return config.version ?? null;
  const stored = textAt(prior?.state, 'version');
  const { defaultVersion = defaultFluxVersion, versionWas } = prior?.memory ?? {};
  const stays = defaultVersion === defaultFluxVersion && versionWas !== 'set';
  return newest([stored, stays ? undefined : defaultFluxVersion]) ?? defaultFluxVersion;
}

export function rememberVersion(config: ObjectValue, installed: string): Stored['memory'] {
  return {
    defaultVersion: defaultFluxVersion,
    versionWas: config.version === null || config.embedded_manifests === true ? 'unset' : 'set',
    ...(config.version === 'latest' && { latest: installed }),
  };
}

/** An unset version follows an upgrade that somebody made in Git. */
export function refreshedVersion({ state, memory }: Stored, inGit: string | undefined): Value {
  const follows = memory.versionWas === 'unset' && state.embedded_manifests !== true;
  return (follows ? newest([textAt(state, 'version'), inGit]) : undefined) ?? state.version ?? null;
}
