import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Operation, untilAborted } from '../support/operation.js';
import { explainFullDisk } from '../support/scratch.js';
import { SharedWork } from '../support/shared-work.js';
import type { BranchReader, Tip } from './branch-reader.js';
import { EarlyPush } from './early-push.js';
import { GitFault } from './fault.js';
import type { NewObjects } from './objects/new-objects.js';
import type { Proposal } from './proposal.js';
import type { Repository } from './repository.js';
import type { Position } from './snapshot.js';

export interface FailedPush {
  readonly type: 'failed';
  readonly fault: GitFault;
  /** What the branch was, and what the push would have made it. */
  readonly base: string | undefined;
  readonly head: string;
  /** The proposal's own commit. */
  readonly commit: string;
  /** How long fetching and pushing took, in milliseconds. */
  readonly took: number;
}

export type PushOutcome =
  | { readonly type: 'pushed'; readonly commit: string }
  /** Nothing was pushed. The proposal must be checked against the latest tip. */
  | { readonly type: 'outdated' }
  | FailedPush;

interface QueuedPush {
  readonly proposal: Proposal;
  readonly operation: Operation;
  readonly resolve: (outcome: PushOutcome) => void;
  readonly reject: (error: unknown) => void;
}

/** How long a batch waits for the next of the changes that are still being prepared, in milliseconds. */
const maxProposalGapMs = 2000;

/** Pushes one batch at a time, with a commit for each proposal. */
export class PushQueue {
  readonly #repository: Repository;
  readonly #reader: BranchReader;
  readonly #waiting: QueuedPush[] = [];
  #draining = false;
  #expected = 0;
  #wakeGather: (() => void) | undefined;
  #early: EarlyPush | undefined;

  constructor(repository: Repository, reader: BranchReader) {
    this.#repository = repository;
    this.#reader = reader;
  }

  /** Announces a proposal that is being prepared. Call the returned function once it is submitted or given up. */
  expect(): () => void {
    this.#expected++;
    return () => {
      this.#expected--;
      this.#wakeGather?.();
    };
  }

  /** Has the next push connect in `delay` milliseconds. The returned function cancels that, unless a push has used it. */
  connectEarly(delay: number, { report }: Operation): () => void {
    if (this.#early) return () => {};
    const early = new EarlyPush(this.#repository, delay, report);
    this.#early = early;
    return () => {
      if (this.#early === early) this.#takeEarly()?.cancel();
    };
  }

  /** Makes one attempt. */
  push(proposal: Proposal, operation: Operation): Promise<PushOutcome> {
    const outcome = new Promise<PushOutcome>((resolve, reject) => {
      this.#waiting.push({ proposal, operation, resolve, reject });
    });
    this.#wakeGather?.();
    if (!this.#draining) void this.#drain();
    return untilAborted(outcome, operation.signal);
  }

  #takeEarly(): EarlyPush | undefined {
    const early = this.#early;
    this.#early = undefined;
    return early;
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    do {
      await nextTurn();
      await this.#gather();
      await this.#send(this.#waiting.splice(0));
    } while (this.#waiting.length > 0);
    this.#draining = false;
  }

  /**
   * Waits for announced proposals while they keep arriving, so that one slow proposal delays the batch only briefly.
   */
  async #gather(): Promise<void> {
    for (let coming = true; coming && this.#waiting.length < this.#expected; ) {
      coming = await new Promise<boolean>((resolve) => {
        const timer = setTimeout(resolve, maxProposalGapMs, false);
        this.#wakeGather = (): void => {
          clearTimeout(timer);
          resolve(true);
        };
      });
    }
  }

  /** Settles every queued push. A rejected batch is bisected to find the commits that the server refuses. */
  async #send(batch: readonly QueuedPush[]): Promise<void> {
    if (batch.length === 0) return;
    let refused: readonly QueuedPush[] = [];
    const work = new SharedWork(async (operation) => {
      refused = await this.#attempt(batch, operation);
    });
    for (const { operation, reject } of batch) work.join(operation).catch(reject);
    await work.ended;
    const half = Math.ceil(refused.length / 2);
    await this.#send(refused.slice(0, half));
    await this.#send(refused.slice(half));
  }

  /** Returns the pushes that were rejected as a batch, and settles the others. */
  async #attempt(batch: readonly QueuedPush[], operation: Operation): Promise<readonly QueuedPush[]> {
    const base = await this.#reader.tipOnce(operation);
    const commits = new Map<QueuedPush, string>();
    const started = performance.now();
    let head: string | undefined;
    let fault: GitFault | undefined;
    const build = async (objects: NewObjects): Promise<string | undefined> => {
      head = await commitEach(batch, base, objects, commits);
      return head;
    };
    try {
      const content = { bases: base.commit ? [base.commit] : [], build };
      await (this.#takeEarly()?.send(content, operation) ?? this.#repository.push(content, operation));
    } catch (error) {
      if (!(error instanceof GitFault)) throw error;
      fault = error;
    } finally {
      if (head) this.#reader.notePush();
      // An early push that connected during this push may have read outdated refs.
      this.#takeEarly()?.cancel();
    }

    for (const queued of batch) if (!commits.has(queued)) queued.resolve({ type: 'outdated' });
    if (fault?.kind === 'refusal' && commits.size > 1) return [...commits.keys()];
    const took = base.took + performance.now() - started;
    for (const [{ resolve }, commit] of commits) {
      if (fault && head) resolve({ type: 'failed', fault, base: base.commit, head, commit, took });
      else resolve({ type: 'pushed', commit });
    }
    return [];
  }
}

/** Fills `commits` and returns the last one. Skips a proposal if a path that it read has changed since. */
async function commitEach(
  batch: readonly QueuedPush[],
  base: Tip,
  objects: NewObjects,
  commits: Map<QueuedPush, string>,
): Promise<string | undefined> {
  let position: Position = base;
  for (const queued of batch) {
    const { proposal, operation, reject } = queued;
    try {
      if (operation.signal.aborted || !proposal.holdsIn(objects, position.tree)) continue;
      const next = await proposal.commitOn(position, objects);
      commits.set(queued, next.commit);
      position = next;
    } catch (error) {
      reject(explainFullDisk(error));
    }
    // Hundreds of commits must not keep the process from its other work.
    await nextTurn();
  }
  return commits.size > 0 ? position.commit : undefined;
}
