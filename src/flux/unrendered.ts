import { Unfetched } from '../manifests/gather.js';
import type { Explanation } from '../support/errors.js';
import { FluxstrapError, isContentError } from '../support/errors.js';

/**
 * - `waiting`: the source does not exist or cannot be fetched, so Flux keeps what it has applied.
 * - `invalid`: Flux is sure to fail too.
 * - `failed`: kustomize or helm failed here. Flux has its own versions of them, and will probably fail too.
 * - `unknown`: we cannot tell what Flux makes of it.
 */
export type Verdict = 'waiting' | 'invalid' | 'failed' | 'unknown';

/** Why a Kustomization or HelmRelease gives no objects. */
export class Unrendered extends FluxstrapError {
  readonly verdict: Verdict;

  constructor(verdict: Verdict, reason: Explanation | string) {
    super('manifests', typeof reason === 'string' ? { summary: reason } : reason, { cause: reason });
    this.verdict = verdict;
  }
}

/** Returns the errors that are about the files or a missing program. Any other, such as a timeout, ends the run. */
export function attempt<T>(work: () => Promise<T>): Promise<T | Unrendered> {
  return work().catch((error: unknown) => {
    if (error instanceof Unrendered) return error;
    if (error instanceof Unfetched || (error instanceof FluxstrapError && error.code === 'missing-program'))
      return new Unrendered('unknown', error);
    if (isContentError(error)) return new Unrendered('failed', error);
    throw error;
  });
}
