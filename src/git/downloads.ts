import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { SharedWork } from '../support/shared-work.js';
import { firstNames } from '../support/wording.js';
import { Batcher } from './batcher.js';
import { GitFault, isFault } from './fault.js';
import { linksOf } from './objects/commit.js';
import { emptyTreeId } from './objects/tree.js';
import type { Depth, Repository } from './repository.js';
import type { Remote } from './types.js';

/** A fetched commit, or the lack of one in an empty repository. */
export interface Tip {
  readonly ref: string;
  readonly commit: string | undefined;
  readonly parents: readonly string[];
  readonly tree: string;
  /** How long the fetch took, in milliseconds. */
  readonly took: number;
}

interface WantedBlobs {
  readonly ref: string;
  readonly ids: readonly string[];
}

const maxListedBranches = 20;

/** Decides what to fetch, and merges concurrent requests for the same thing. Each call is a single attempt. */
export class Downloads {
  readonly #remote: Remote;
  readonly #repository: Repository;
  readonly #tipBatcher = new Batcher<undefined, Tip>((_, operation) => this.#startTipFetch(operation));
  readonly #blobBatcher = new Batcher<WantedBlobs, void>((wanted, operation) => this.#fetchBlobs(wanted, operation));
  #latest: { readonly started: number; readonly work: SharedWork<Tip> } | undefined;
  /** Replaced when the server turns out to give no blobs by id. */
  #mode: { readonly blobs: boolean; have?: string | undefined } = { blobs: false };

  constructor(remote: Remote, repository: Repository) {
    this.#remote = remote;
    this.#repository = repository;
  }

  /** The branch, from a fetch that started at or after `notBefore`. */
  tip(notBefore: number, operation: Operation): Promise<Tip> {
    const latest = this.#latest;
    if (latest && latest.started >= notBefore && !latest.work.failed) return latest.work.join(operation);
    return this.#tipBatcher.join(undefined, operation);
  }

  /** Fetches a full ref name or a commit id; undefined when the server has none such. */
  async commitAt(ref: string, operation: Operation, depth: Depth = 1): Promise<Tip | undefined> {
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
    let object = objects.read(commit);
    while (object.type === 'tag') {
      [commit = ''] = linksOf(object, 'object');
      object = objects.read(commit);
    }
    const [tree] = object.type === 'commit' ? linksOf(object, 'tree') : [];
    if (!tree) throw new FluxstrapError('git', { summary: `${ref} in ${this.#remote.url} is not a commit` });
    mode.have = commit;
    return { ref, commit, parents: linksOf(object, 'parent'), tree, took: performance.now() - started };
  }

  async blobs({ ref }: Tip, ids: readonly string[], operation: Operation): Promise<void> {
    if (this.#missing(ids).length === 0) return;
    await this.#blobBatcher.join({ ref, ids }, operation);
    if (this.#missing(ids).length === 0) return;
    throw new GitFault('contention', 'git', {
      summary: `Could not fetch from ${this.#remote.url}`,
      detail: `A file in ${ref} changed while it was being read, and the server gives out only the latest version.`,
      remedy: 'Run again.',
    });
  }

  #startTipFetch(operation: Operation): Promise<Tip> {
    this.#latest = { started: performance.now(), work: new SharedWork((shared) => this.#fetchTip(shared)) };
    return this.#latest.work.join(operation);
  }

  async #fetchTip(operation: Operation): Promise<Tip> {
    const { url, branch } = this.#remote;
    const ref = `refs/heads/${branch}`;
    const started = performance.now();
    const tip = await this.commitAt(ref, operation);
    if (tip) return tip;
    const branches = await this.#repository.listRefs('heads', operation);
    if (branches.length === 0) {
      return { ref, commit: undefined, parents: [], tree: emptyTreeId, took: performance.now() - started };
    }
    const justCreated = branches.includes(branch) && (await this.commitAt(ref, operation));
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
      await this.commitAt(ref, operation);
    }
  }

  #missing(ids: readonly string[]): string[] {
    return [...new Set(ids)].filter((id) => !this.#repository.objects.has(id));
  }
}
