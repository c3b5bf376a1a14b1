import type { Cluster } from '../cluster/client.js';
import type { PrivateKey } from '../git/ssh/keys.js';
import type { RemoteBranch } from '../git/types.js';
import type { Host } from '../hosts/host.js';
import type { Spec } from '../spec/spec.js';
import type { Operation } from '../support/operation.js';
import type { ClusterSsh } from './observe/login.js';
import type { RegisteredKey } from './plan/deploy-key.js';

/** A run that needs the cluster alone. */
export interface ClusterRun {
  readonly cluster: Cluster;
  readonly operation: Operation;
}

/** A run that needs Git alone. */
export interface GitRun {
  readonly spec: Spec;
  readonly branch: RemoteBranch;
  /** Undefined unless the kind of Git host and a login for its API are known. */
  readonly host: Host | undefined;
  /** Undefined unless the cluster is to have a deploy key that we register. */
  readonly registeredKey: RegisteredKey | undefined;
  readonly operation: Operation;
}

/** One install, its two ends and its deadline. */
export interface Run extends ClusterRun, GitRun {
  /** Bounds how many installs work on their clusters at once. Waiting for Git or for Flux takes no turn. */
  readonly withSlot: <T>(work: () => Promise<T>) => Promise<T>;
  /** Undefined unless the cluster fetches over SSH, with a Secret that we write. */
  readonly clusterSsh: ClusterSsh | undefined;
  /** The repository at the cluster's address, with the cluster's login. */
  readonly connectAsCluster: (key?: PrivateKey) => Promise<RemoteBranch>;
}
