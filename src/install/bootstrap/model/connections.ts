import type { Fetcher } from '../../../flux/source/fetch.js';
import { refOf, urlOf } from '../../../flux/source/origin.js';
import type { Sources } from '../../../flux/world.js';
import type { PrivateKey } from '../../../git/ssh/keys.js';
import type { ReadableBranch, RemoteBranch } from '../../../git/types.js';
import type { Host, HostReader } from '../../../hosts/host.js';
import type { GitSpec } from '../../../spec/git.js';
import { sameRepository } from '../../../spec/git-url.js';
import type { Spec } from '../../../spec/spec.js';
import type { KubeObject } from '../../../support/kube-object.js';
import type { Operation } from '../../../support/operation.js';
import type { ClusterRead, ClusterRun, Slotted } from '../../model/connections.js';
import type { HostFacts, SshFacts } from './facts.js';

/** Git and its host, with no way to write to them. */
export interface GitRead {
  readonly spec: Spec;
  readonly branch: ReadableBranch;
  /** Undefined unless the kind of Git host and a login for its API are known. */
  readonly host: HostReader | undefined;
  /** As it was when the run began. */
  readonly atHost: HostFacts;
  readonly operation: Operation;
}

/** A bootstrap's connections to Git and the cluster, with no way to write to either. */
export interface Readers extends ClusterRead, GitRead {
  readonly withSlot: Slotted;
  /** For sources other than the repository in `git.url`. */
  readonly otherSources: Sources;
  readonly fetcher: Fetcher;
  /** Undefined unless the cluster fetches over SSH, with a Secret that we write. The first call may generate a key. */
  readonly ssh: () => Promise<SshFacts | undefined>;
  /** The repository at the cluster's address, with the cluster's login. */
  readonly connectAsCluster: (key?: PrivateKey) => Promise<ReadableBranch>;
}

export interface GitRun extends GitRead {
  readonly branch: RemoteBranch;
  readonly host: Host | undefined;
}

/** The same connections, with the means to write. */
export type BootstrapRun = ClusterRun & GitRun & Omit<Readers, keyof ClusterRun | keyof GitRun>;

/** Whether what we push is what the source fetches. */
export function followsBranch(git: GitSpec, source: KubeObject): boolean {
  return isOurRepository(git, source) && refOf(source) === `refs/heads/${git.branch}`;
}

/** Whether the source is our repository, at the address that we push to or the one given for the cluster. */
export function isOurRepository({ access, clusterAccess }: GitSpec, source: KubeObject): boolean {
  return (
    source.kind === 'GitRepository' && [access, clusterAccess].some(({ url }) => sameRepository(urlOf(source), url))
  );
}
