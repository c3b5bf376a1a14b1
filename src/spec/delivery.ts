/** How a change to Flux's manifests reaches the cluster. */
export type Delivery = GitDelivery | { readonly by: 'apply' };

export interface GitDelivery {
  /** A push to the branch, a side branch that somebody merges, or commits that only others make. */
  readonly by: 'push' | 'review' | 'others';
  /** Whether we write the Flux folder. If not, many clusters may follow it, and Git counts for more than the options. */
  readonly writesFiles: boolean;
  /** Whether a change is on the branch when the run ends. If not, it can arrive at any time, with no run to prepare the cluster. */
  readonly isImmediate: boolean;
}

/** By the value of `git.push`. */
export const gitDeliveries = {
  direct: { by: 'push', writesFiles: true, isImmediate: true },
  review: { by: 'review', writesFiles: true, isImmediate: false },
  never: { by: 'others', writesFiles: false, isImmediate: false },
} as const satisfies Record<string, GitDelivery>;
