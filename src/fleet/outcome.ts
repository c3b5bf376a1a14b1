import type { Discovered, Write } from '../install/engine.js';
import { type Explanation, FluxstrapError, type Reason, unexpected } from '../support/errors.js';
import { inAttributeNames } from './attributes.js';
import type { Member } from './load.js';

export type Result =
  'would-change' | 'changed' | 'in-review' | 'unchanged' | 'healthy' | 'unhealthy' | 'absent' | 'failed' | 'skipped';

/** The result of a command on one cluster. It names files and objects; only `diff` and `discovered` hold content. */
export interface ClusterResult {
  readonly result: Result;
  readonly healthy?: boolean;
  readonly version?: string | undefined;
  /** After an apply, the commit in Git. For a status, the revision that the cluster has synced. */
  readonly revision?: string | undefined;
  readonly pushed?: boolean;
  /** The pull request or side branch in which a change awaits review. */
  readonly review?: string | undefined;
  /** The files that would change. */
  readonly files?: readonly string[];
  /** The objects that were applied, or would be. */
  readonly objects?: readonly string[];
  readonly steps?: readonly Write[];
  /** The objects that Flux prunes because of the change. */
  readonly deletions?: readonly string[];
  /** Each changed setting and each deletion, worded alike for all clusters so that the report can group them. */
  readonly changes?: readonly string[];
  /** The diff, with secrets masked. Only --diff asks for it. */
  readonly diff?: string | undefined;
  readonly problems?: readonly string[];
  /** The failing objects under the root Kustomization. They affect `result` only through `waitFor`. */
  readonly failing?: readonly string[];
  /** Every Flux object that fails, is suspended or is behind its source, and what the deletion guard holds. */
  readonly attention?: readonly string[];
  readonly discovered?: Discovered;
  /** Why the cluster failed or was skipped. */
  readonly error?: Reason;
}

export interface Outcome extends ClusterResult {
  readonly cluster: Member;
  readonly warnings: readonly Explanation[];
}

export function isSuccess({ result }: ClusterResult): boolean {
  return !['failed', 'skipped', 'unhealthy', 'absent'].includes(result);
}

export function reasonOf(error: unknown): Reason {
  if (error instanceof FluxstrapError) return { code: error.code, ...inAttributeNames(error) };
  return unexpected(error);
}
