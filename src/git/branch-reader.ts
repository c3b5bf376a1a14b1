import { checkBranch } from '../spec/git-url.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { Downloads, type Tip } from './downloads.js';
import { linksOf } from './objects/commit.js';
import type { Trees } from './objects/tree.js';
import type { Depth, Repository } from './repository.js';
import { retryRead } from './retries.js';
import { TipSnapshot } from './snapshot.js';
import type { Remote, RetryPolicy } from './types.js';

/** When this process last pushed to a branch, under any login, as a `performance.now()` time. */
export interface LastPush {
  at: number;
}

/** Reads a remote, retrying within the policy. */
export class BranchReader {
  readonly trees: Trees;
  readonly #branch: string;
  readonly #repository: Repository;
  readonly #policy: RetryPolicy;
  readonly #lastPush: LastPush;
  readonly #downloads: Downloads;

  constructor(remote: Remote, repository: Repository, policy: RetryPolicy, lastPush: LastPush) {
    this.trees = repository.objects;
    this.#branch = remote.branch;
    this.#repository = repository;
    this.#policy = policy;
    this.#lastPush = lastPush;
    this.#downloads = new Downloads(remote, repository);
  }

  async tip(operation: Operation, notBefore = performance.now()): Promise<Tip> {
    checkRef(`refs/heads/${this.#branch}`);
    return retryRead(this.#policy, operation, () => this.#tipOnce(notBefore, operation));
  }

  /** The latest known tip. Fetches only after a push or a failed fetch, and then without retries. */
  knownTip(operation: Operation): Promise<Tip> {
    return this.#tipOnce(0, operation);
  }

  async commitAt(ref: string, operation: Operation, depth: Depth = 1): Promise<Tip | undefined> {
    checkRef(ref);
    return retryRead(this.#policy, operation, () => this.#downloads.commitAt(ref, operation, depth));
  }

  /** The root tree of a commit, or undefined if no fetch has brought that commit. */
  treeOf(commit: string): string | undefined {
    const { objects } = this.#repository;
    return objects.has(commit) ? linksOf(objects.read(commit), 'tree')[0] : undefined;
  }

  tags(operation: Operation): Promise<string[]> {
    return retryRead(this.#policy, operation, () => this.#repository.listRefs('tags', operation));
  }

  snapshotAt(tip: Tip, operation: Operation): TipSnapshot {
    return new TipSnapshot(tip, this.#repository.objects, (ids) =>
      retryRead(this.#policy, operation, () => this.#downloads.blobs(tip, ids, operation)),
    );
  }

  /** After a push, even a failed one, earlier fetches are stale. */
  notePush(): void {
    this.#lastPush.at = performance.now();
  }

  #tipOnce(notBefore: number, operation: Operation): Promise<Tip> {
    return this.#downloads.tip(Math.max(notBefore, this.#lastPush.at), operation);
  }
}

/** Refs also come from files in the repository, and Git would read other text as a pattern or a second ref. */
function checkRef(ref: string): void {
  if (/^[0-9a-f]{40}$/i.test(ref) || (ref.startsWith('refs/') && !checkBranch(ref))) return;
  throw new FluxstrapError('invalid-input', {
    summary: `${JSON.stringify(ref.slice(0, 200))} is not a valid Git ref or a full commit id`,
    remedy: 'Correct the name of the branch, tag or commit.',
  });
}
