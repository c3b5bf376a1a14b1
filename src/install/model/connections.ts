import type { Cluster, ClusterReader } from '../../cluster/client.js';
import type { Operation } from '../../support/operation.js';

/** A cluster, with no way to write to it. */
export interface ClusterRead {
  readonly cluster: ClusterReader;
  readonly operation: Operation;
}

export interface ClusterRun extends ClusterRead {
  readonly cluster: Cluster;
}

/** Runs `work` within the limit on how many installs use their clusters at once. Waits for Git or Flux run outside it. */
export type Slotted = <T>(work: () => Promise<T>) => Promise<T>;

export const withoutSlot: Slotted = (work) => work();
