import type { GitSpec } from '../spec/git.js';
import type { Login } from '../spec/git-access.js';
import type { Operation } from '../support/operation.js';

export interface HostKey {
  /** `type base64` */
  readonly publicLine: string;
  readonly marker?: '@cert-authority' | '@revoked' | undefined;
}

/** The keys that an SSH server may identify itself with, and why we believe them. */
export interface HostTrust {
  readonly keys: readonly HostKey[];
  readonly origin: 'pin' | 'cluster' | 'user' | 'scan';
}

export interface Remote {
  /** Validated, without a password, and with a user only for SSH. */
  readonly url: string;
  readonly branch: string;
  readonly login: Login;
  /** PEM, trusted in addition to the user's own authorities. */
  readonly certificateAuthority?: string | undefined;
  /** Needed for SSH. */
  readonly hostTrust?: HostTrust | undefined;
}

export interface RetryPolicy {
  /** Unset means until the deadline. */
  readonly maxAttempts?: number | undefined;
  /** In milliseconds. */
  readonly minBackoff?: number | undefined;
  /** In milliseconds. */
  readonly maxBackoff?: number | undefined;
}

export interface TreeEntry {
  readonly name: string;
  readonly type: 'file' | 'folder' | 'symlink' | 'submodule';
  readonly id: string;
}

/** A branch at one commit. Paths are clean and separated by `/`; the root is the empty path. */
export interface Snapshot {
  /** Undefined in an empty repository. */
  readonly commit: string | undefined;
  /** When the commit was made, in seconds since 1970. */
  readonly time: number;
  entry(path: string): Promise<TreeEntry | undefined>;
  /** Empty when the folder is absent. */
  list(folder: string): Promise<TreeEntry[]>;
  /**
   * Absent paths are left out. All missing blobs come in one request, and one that equals one of `guesses` is
   * not fetched. A path that is not a regular file, or passes through a file, symlink or submodule, is an error.
   */
  read(paths: readonly string[], guesses?: readonly string[]): Promise<Map<string, Buffer>>;
  /** The same commit, with reads that are not tracked: if others change those paths, no `Change` is prepared again. */
  untracked(): Snapshot;
}

/** The move of a folder, with all its contents. */
export interface Move {
  readonly from: string;
  readonly to: string;
}

export interface Edit {
  /** Done before `files` are written. */
  readonly move?: Move | undefined;
  /** The new content of each path; null removes the file. */
  readonly files: ReadonlyMap<string, string | null>;
  readonly message: string;
}

/** Gives the armoured, detached signature of a commit. */
export type Signer = (payload: Buffer) => Promise<string>;

export interface Committer {
  readonly author: GitSpec['author'];
  readonly signer?: Signer | undefined;
}

export interface Change<Plan extends Edit> extends Committer {
  /** Called again when somebody else changes a path that it read or that its plan writes. */
  prepare(snapshot: Snapshot): Promise<Plan>;
  /** Called once for each plan that is published, before its first push, and also if it turns out to need none. */
  beforePush?(plan: Plan): Promise<void>;
}

export interface Published<Plan> {
  /** The plan that was prepared last. */
  readonly plan: Plan;
  /** Our commit, or the tip if nothing changed. */
  readonly commit: string | undefined;
  readonly pushed: boolean;
}

export interface Freshness {
  /**
   * A `performance.now()` time, by default now. A fetch that started at or after it may be shared or reused,
   * unless this process has pushed since.
   */
  readonly notBefore?: number | undefined;
}

export interface RemoteBranch {
  snapshot(operation: Operation, options?: Freshness): Promise<Snapshot>;
  /** Another ref (`refs/tags/x`, `refs/heads/y`) or a commit id; undefined if the server does not have it. */
  snapshotOf(ref: string, operation: Operation): Promise<Snapshot | undefined>;
  /** Names without `refs/tags/`. */
  tags(operation: Operation): Promise<string[]>;
  /** Throws if the login may not write. It sends nothing, so hooks and branch rules are not tested. */
  probeWrite(operation: Operation): Promise<void>;
  /** Pushes a change to the branch `side`, based on this one, for review. False if `side` already has the change. */
  propose(side: string, change: Change<Edit>, operation: Operation): Promise<boolean>;
  publish<Plan extends Edit>(change: Change<Plan>, operation: Operation, options?: Freshness): Promise<Published<Plan>>;
}

export type ReadableBranch = Pick<RemoteBranch, 'snapshot' | 'snapshotOf' | 'tags'>;
