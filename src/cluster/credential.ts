import { encodeBasic } from '../support/basic-login.js';
import { FluxstrapError } from '../support/errors.js';

export interface Credential {
  /** The value of the Authorization header. */
  readonly authorization?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
  /** In milliseconds since the epoch. */
  readonly expires?: number | undefined;
}

/** Returns the current credential. Given one that the server rejected, it tries to get a new one. */
export type CredentialSource = (rejected?: Credential) => Promise<Credential>;

/** Caches the result of `obtain` until it expires or is rejected. Concurrent callers share one call. */
export function cached(obtain: CredentialSource): CredentialSource {
  let current: Credential | undefined;
  let running: Promise<Credential> | undefined;
  return async (rejected) => {
    const usable = current && (current.expires ?? Infinity) > Date.now() && !(rejected && isSame(current, rejected));
    if (current && usable && !running) return current;
    running ??= obtain(rejected)
      .then((fresh) => {
        current = fresh;
        return fresh;
      })
      .finally(() => {
        running = undefined;
      });
    return running;
  };
}

export function isSame(one: Credential, other: Credential): boolean {
  return one.authorization === other.authorization && one.cert === other.cert;
}

export function bearer(token: string, source: string): string {
  if (/^[ -~]+$/.test(token.trim())) return `Bearer ${token.trim()}`;
  throw new FluxstrapError('cluster-login', {
    summary: `The token from ${source} is empty, or is not one line of ASCII text`,
    remedy: 'Give the token alone.',
  });
}

export function basic(username: string, password: string): string {
  return `Basic ${encodeBasic(username, password)}`;
}
