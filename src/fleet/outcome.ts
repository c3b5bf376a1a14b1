import type { Discovered, Write } from '../bootstrap/engine.js';
import { type Explanation, FluxstrapError, type Reason, unexpected } from '../support/errors.js';
import { inAttributeNames } from './attributes.js';
import type { Member } from './load.js';

export type Result =
  'would-change' | 'changed' | 'in-review' | 'unchanged' | 'healthy' | 'unhealthy' | 'absent' | 'failed' | 'skipped';

/** What became of one cluster. It holds names, and no file's content. */
export interface Facts {
  readonly result: Result;
  readonly healthy?: boolean;
  readonly version?: string | undefined;
  /** After an apply, the commit in Git. For a status, what the cluster has synced. */
  readonly revision?: string | undefined;
  readonly pushed?: boolean;
  /** Where a change awaits review. */
  readonly review?: string | undefined;
  /** The files that would change. */
  readonly files?: readonly string[];
  /** The objects that were applied, or would be. */
  readonly objects?: readonly string[];
  readonly steps?: readonly Write[];
  /** What Flux prunes because of the change. */
  readonly deletions?: readonly string[];
  /** Each changed setting and each deletion, in words that clusters with the same change share. */
  readonly changes?: readonly string[];
  /** Masked, and made only on request. */
  readonly diff?: string | undefined;
  readonly problems?: readonly string[];
  /** What fails under the root. It does not count for the result. */
  readonly failing?: readonly string[];
  readonly discovered?: Discovered;
  /** Why it failed or was skipped. */
  readonly error?: Reason;
}

export interface Outcome extends Facts {
  readonly cluster: Member;
  readonly warnings: readonly Explanation[];
}

export function isSuccess({ result }: Facts): boolean {
  return !['failed', 'skipped', 'unhealthy', 'absent'].includes(result);
}

export function reasonOf(error: unknown): Reason {
  if (error instanceof FluxstrapError) return { code: error.code, ...inAttributeNames(error) };
  return unexpected(error);
}
