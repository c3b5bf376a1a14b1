import { isDeepStrictEqual } from 'node:util';
import { FluxstrapError } from '../support/errors.js';
import { warn } from './diagnostics.js';
import type { Call, Stored } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';

/**
 * A refresh sees only the state, so it logs in with the `kubernetes` of the last apply. If those credentials have
 * been rotated, an error would block the apply that stores the new ones. So the error is deferred to the plan.
 */
export function deferLockout(stored: Stored, error: unknown, call: Call): Stored {
  const isAboutCluster =
    error instanceof FluxstrapError &&
    (error.code === 'cluster-login' || error.code === 'cluster-unreachable' || error.field?.startsWith('kubernetes'));
  if (!stored.state.kubernetes || !isAboutCluster) throw error;
  const summary = 'The cluster was not refreshed, as the `kubernetes` of the last apply no longer works';
  warn(call, { summary, detail: error.message, remedy: 'Apply a new one before any destroy.' });
  return { ...stored, memory: { ...stored.memory, lockout: error.message } };
}

/** A direct install's refresh renders the last apply's options. A failure only warns, as the plan may change them. */
export function deferRendering(stored: Stored, error: unknown, call: Call): Stored | undefined {
  const fields = ['embeddedManifests', 'releaseMirror', 'manifestsPath', 'version'];
  if (!(error instanceof FluxstrapError)) return undefined;
  if (error.code !== 'manifests' && !fields.includes(error.field ?? '')) return undefined;
  const summary = 'Flux was not refreshed, as the options of the last apply can no longer be rendered';
  warn(call, { summary, detail: error.message });
  return { ...stored, state: { ...stored.state, drift: [summary] } };
}

/** Throws the error that `deferLockout` deferred, unless the configuration has a new `kubernetes` or needs none. */
export function throwDeferredLockout({ state, memory }: Stored, config: ObjectValue): void {
  if (!memory.lockout || config.destroy_without_cluster === true) return;
  if (!isDeepStrictEqual(state.kubernetes, config.kubernetes)) return;
  throw new FluxstrapError('cluster', { summary: 'The cluster cannot be read', detail: memory.lockout });
}
