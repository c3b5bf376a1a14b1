import { checkBranch } from '../spec/git-url.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { SharedWork } from '../support/shared-work.js';
import { firstNames } from '../support/wording.js';
import { Batcher } from './batcher.js';
import { GitFault, isFault } from './fault.js';
import { linksOf } from './objects/commit.js';
import { emptyTreeId, type Trees } from './objects/tree.js';
import type { PathClaims } from './path-claims.js';
import type { Depth, Repository } from './repository.js';
import { retryRead } from './retries.js';
import { type Position, TipSnapshot } from './snapshot.js';
import type { Remote, RetryPolicy } from './types.js';

/** The result of a fetch. */
export interface Tip extends Position {
  readonly ref: string;
  readonly parents: readonly string[];
  /** How long the fetch took, in milliseconds. */
  readonly took: number;
}

/** State that all clients of one branch share, whatever their login or retry policy. */
export interface BranchActivity {
  /** When this process last pushed to the branch, as a `performance.now()` time. */
  lastPushAt: number;
  readonly claims: PathClaims;
}

interface WantedBlobs {
  readonly ref: string;
  readonly ids: readonly string[];
}

const maxListedBranches = 20;

/** Decides what to fetch, merges concurrent requests for the same thing, and retries within the policy. */
export class BranchReader {
  readonly trees: Trees;
  readonly #remote: Remote;
  readonly #repository: Repository;
  readonly #policy: RetryPolicy;
  readonly #activity: BranchActivity;
  readonly #tipBatcher = new Batcher<undefined, Tip>((_, operation) => {
    this.#latest = { started: performance.now(), work: new SharedWork((shared) => this.#fetchTip(shared)) };
    return this.#latest.work.join(operation);
  });
  readonly #blobBatcher = new Batcher<WantedBlobs, void>((wanted, operation) => this.#fetchBlobs(wanted, operation));
  #latest: { readonly started: number; readonly work: SharedWork<Tip> } | undefined;
  /** Whether fetches include blobs, which they do once the server has refused to send blobs by id. */
  #mode: { readonly blobs: boolean; have?: string | undefined } = { blobs: false };

  constructor(remote: Remote, repository: Repository, policy: RetryPolicy, activity: BranchActivity) {
    this.trees = repository.objects;
    this.#remote = remote;
    this.#repository = repository;
    this.#policy = policy;
    this.#activity = activity;
  }

  /** The branch, from a fetch that started at or after `notBefore`, and after our last push. */
  async tip(operation: Operation, notBefore = performance.now()): Promise<Tip> {
    checkRef(`refs/heads/${this.#remote.branch}`);
    return retryRead(this.#policy, operation, () => this.tipOnce(operation, notBefore));
  }

  /** Like `tip`, without retries. By default it fetches only after a push or a failed fetch. */
  tipOnce(operation: Operation, notBefore = 0): Promise<Tip> {
    const latest = this.#latest;
    const isFresh = latest && latest.started >= Math.max(notBefore, this.#activity.lastPushAt) && !latest.work.failed;
    return isFresh ? latest.work.join(operation) : this.#tipBatcher.join(undefined, operation);
  }

  /** Fetches a full ref name or a commit id; undefined if the server does not have it. */
  async commitAt(ref: string, operation: Operation, depth: Depth = 1): Promise<Tip | undefined> {
    checkRef(ref);
    return retryRead(this.#policy, operation, () => this.#fetchCommit(ref, operation, depth));
  }

  /** The root tree of a commit, or undefined if no fetch has brought that commit. */
  treeOf(commit: string): string | undefined {
    const { objects } = this.#repository;
    const object = objects.has(commit) ? objects.get(commit) : undefined;
    return object && linksOf(object, 'tree')[0];
  }

  snapshotAt(tip: Tip, operation: Operation): TipSnapshot {
    return new TipSnapshot(tip, this.#repository.objects, {
      fetch: (ids) => retryRead(this.#policy, operation, () => this.#requireBlobs(tip, ids, operation)),
      read: (ids) => this.#repository.readBlobs(ids, operation),
    });
  }

  /** After a push, even a failed one, earlier fetches are stale. */
  notePush(): void {
    this.#activity.lastPushAt = performance.now();
  }

  async #fetchCommit(ref: string, operation: Operation, depth: Depth = 1): Promise<Tip | undefined> {
    const { objects } = this.#repository;
    const mode = this.#mode;
    const started = performance.now();
    let commit: string;
    try {
      commit = await this.#repository.fetch(ref, { ...mode, depth }, operation);
    } catch (error) {
      if (!isFault(error, 'no-ref', 'no-object')) throw error;
      if (error.kind === 'no-ref' || !ref.startsWith('refs/')) return undefined;
      // The ref moved after the server advertised its commit and before we requested it.
      throw new GitFault('transient', error.code, error);
    }
    let object = objects.get(commit);
    while (object?.type === 'tag') {
      [commit = ''] = linksOf(object, 'object');
      object = objects.get(commit);
    }
    const [tree] = object?.type === 'commit' ? linksOf(object, 'tree') : [];
    if (!object || !tree) throw new FluxstrapError('git', { summary: `${ref} in ${this.#remote.url} is not a commit` });
    mode.have = commit;
    return { ref, commit, parents: linksOf(object, 'parent'), tree, took: performance.now() - started };
  }

  async #requireBlobs({ ref }: Tip, ids: readonly string[], operation: Operation): Promise<void> {
    if (this.#missing(ids).length === 0) return;
    await this.#blobBatcher.join({ ref, ids }, operation);
    if (this.#missing(ids).length === 0) return;
    throw new GitFault('contention', 'git', {
      summary: `Could not fetch from ${this.#remote.url}`,
      detail: `A file in ${ref} changed while it was being read, and the server gives out only the latest version.`,
      remedy: 'Run again.',
    });
  }

  async #fetchTip(operation: Operation): Promise<Tip> {
    const { url, branch } = this.#remote;
    const ref = `refs/heads/${branch}`;
    const started = performance.now();
    const tip = await this.#fetchCommit(ref, operation);
    if (tip) return tip;
    const branches = await this.#repository.listRefs('heads', operation);
    if (branches.length === 0) {
      return { ref, commit: undefined, parents: [], tree: emptyTreeId, took: performance.now() - started };
    }
    const justCreated = branches.includes(branch) && (await this.#fetchCommit(ref, operation));
    if (justCreated) return justCreated;
    throw new FluxstrapError('git', {
      summary: `The branch ${branch} does not exist in ${url}`,
      detail: `It has: ${firstNames(branches, maxListedBranches)}.`,
      remedy: 'Set `git.branch` to one of them, or create the branch.',
      field: 'git.branch',
    });
  }

  async #fetchBlobs(wanted: readonly WantedBlobs[], operation: Operation): Promise<void> {
    const missing = this.#missing(wanted.flatMap(({ ids }) => ids));
    if (missing.length > 0 && !this.#mode.blobs) {
      try {
        return await this.#repository.fetchBlobs(missing, operation);
      } catch (error) {
        if (!isFault(error, 'no-ids', 'no-object', 'refusal')) throw error;
        operation.report({ type: 'debug', message: 'The server gives no blobs by id; fetching whole commits' });
        this.#mode = { blobs: true };
      }
    }
    for (const ref of new Set(wanted.filter(({ ids }) => this.#missing(ids).length > 0).map(({ ref }) => ref))) {
      await this.#fetchCommit(ref, operation);
    }
  }

  #missing(ids: readonly string[]): string[] {
    return [...new Set(ids)].filter((id) => !this.#repository.objects.has(id));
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
