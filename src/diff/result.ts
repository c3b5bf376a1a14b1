import type { RequestSpec } from '../spec/diff.js';
import type { Explanation, Reason } from '../support/errors.js';

/** What merging a change does to the clusters of a repository. It holds no Secret's value. */
export interface DiffResult {
  /** False if any cluster fails the check. */
  readonly ok: boolean;
  readonly clusters: readonly ClusterDiff[];
}

export interface ClusterDiff extends Effects {
  /** Its name in a fleet file, or else its path. */
  readonly name: string;
  readonly path: string;
  /** Whether the cluster itself was read, and not only Git. */
  readonly isLive: boolean;
  /** Whether it passes the check. */
  readonly ok: boolean;
  /** Set if it follows another branch than the base, so that the merge does not reach it. */
  readonly otherBranch?: string | undefined;
  /** Why it could not be checked. */
  readonly error?: Reason | undefined;
}

export interface Effects {
  readonly changes: readonly ObjectDiff[];
  /** Losses of data come first. */
  readonly deletions: readonly ObjectDeletion[];
  readonly unknown: readonly ObjectProblem[];
  readonly broken: readonly ObjectProblem[];
  /** How to make a move or a rename without loss. */
  /** The commits that make a move or a rename without a loss. Flux must have synced each before the next is made. */
  readonly safeWays: readonly { readonly summary: string; readonly commits: readonly string[] }[];
}

export interface ObjectDiff {
  /** An `abandoned` object leaves Git, and stays in the cluster. */
  readonly action: 'added' | 'changed' | 'moved' | 'replaced' | 'abandoned';
  /** Such as `Deployment shop/web`. */
  readonly object: string;
  /** The Kustomization or HelmRelease that applies it. */
  readonly by: string;
  /** For a move, the one that did until now. */
  readonly from?: string | undefined;
  /** The hunks of a unified diff of its manifest. */
  readonly diff: string;
}

export interface ObjectDeletion {
  readonly object: string;
  /** Such as `from HelmRelease shop/db`. */
  readonly cause: string;
  readonly holdsData: boolean;
  /** Whether the cluster's deletion guard will hold it until somebody approves. */
  readonly isHeld: boolean;
  /** Whether `allowPrune` covers it, or it needs no consent. */
  readonly isAllowed: boolean;
  /** The pattern that names it. */
  readonly pattern: string;
}

export interface ObjectProblem extends Explanation {
  /** The Kustomization or HelmRelease that has the problem, or the object that its CRD rejects. */
  readonly object: string;
  /** What it could delete, for all that we know. */
  readonly atStake: readonly string[];
  readonly isAllowed: boolean;
  readonly pattern: string;
}

export const noEffects: Effects = { changes: [], deletions: [], unknown: [], broken: [], safeWays: [] };

export function hasEffects({ changes, deletions, unknown, broken }: Effects): boolean {
  return changes.length + deletions.length + unknown.length + broken.length > 0;
}

export function passes({ deletions, unknown, broken }: Effects, failOn: RequestSpec['failOn']): boolean {
  const counted = [...deletions.filter(({ holdsData }) => holdsData || failOn === 'deletion'), ...unknown, ...broken];
  return failOn === 'none' || counted.every(({ isAllowed }) => isAllowed);
}
