import { type Operation, untilAborted } from '../support/operation.js';
import type { BranchReader, Tip } from './branch-reader.js';
import { type GitFault, isFault } from './fault.js';
import type { Claim, PathClaims } from './path-claims.js';
import { Proposal } from './proposal.js';
import type { FailedPush, PushQueue } from './push-queue.js';
import type { Repository } from './repository.js';
import { type BackOff, withBackOff } from './retries.js';
import type { Change, Edit, Published, RetryPolicy } from './types.js';

export interface Destination {
  readonly repository: Repository;
  readonly reader: BranchReader;
  readonly queue: PushQueue;
  readonly claims: PathClaims;
  readonly policy: RetryPolicy;
}

/**
 * How far into a retry's fetch its push connects, as a share of the last fetch's time. The push then reads the server's
 * refs just after the fetch has read the tip, and is ready when the fetch ends.
 */
const connectAtShareOfFetch = 0.4;

/** Pushes one change to the branch, with as many attempts as it needs. */
export function publish<Plan extends Edit>(
  change: Change<Plan>,
  to: Destination,
  operation: Operation,
  notBefore: number | undefined,
): Promise<Published<Plan>> {
  return withBackOff(to.policy, operation, (backOff) => new Publication(change, to, operation, backOff).run(notBefore));
}

class Publication<Plan extends Edit> {
  readonly #change: Change<Plan>;
  readonly #to: Destination;
  readonly #operation: Operation;
  readonly #backOff: BackOff;
  readonly #claim: Claim;
  readonly #refusals = new Set<string>();
  #proposal: Proposal<Plan> | undefined;
  /** The failed pushes of the current proposal. A push whose reply was lost may land even after we looked for it. */
  #failed: FailedPush[] = [];
  #lastFetchMs = 0;

  constructor(change: Change<Plan>, to: Destination, operation: Operation, backOff: BackOff) {
    this.#change = change;
    this.#to = to;
    this.#operation = operation;
    this.#backOff = backOff;
    this.#claim = to.claims.open();
  }

  async run(notBefore: number | undefined): Promise<Published<Plan>> {
    let published: Published<Plan> | undefined;
    const withdraw = this.#to.queue.expect();
    try {
      for (let freshness = notBefore; !published; ) {
        const result = await this.#fetchAndAttempt(freshness);
        // After a wait the branch has probably moved; otherwise the latest fetch will do.
        if (typeof result === 'string') freshness = result === 'waited' ? performance.now() : 0;
        else published = result;
      }
      return published;
    } finally {
      withdraw();
      this.#to.claims.close(this.#claim, published !== undefined);
    }
  }

  /** A push loses if any commit lands after the fetch has read the tip. So after a lost race, it connects during the fetch. */
  async #fetchAndAttempt(freshness: number | undefined): Promise<Published<Plan> | 'waited' | 'outdated'> {
    const { reader, queue } = this.#to;
    const isRace = this.#failed.at(-1)?.fault.kind === 'contention';
    const cancel = isRace ? queue.connectEarly(this.#lastFetchMs * connectAtShareOfFetch, this.#operation) : undefined;
    try {
      const tip = await reader.tip(this.#operation, freshness);
      this.#lastFetchMs = tip.took;
      return this.#landedIn(tip) ?? (await this.#attempt(tip));
    } finally {
      cancel?.();
    }
  }

  async #attempt(tip: Tip): Promise<Published<Plan> | 'waited' | 'outdated'> {
    const { reader, queue } = this.#to;
    let failure: FailedPush;
    try {
      const proposal = await this.#proposalFor(tip);
      const { plan } = proposal;
      if (proposal.isAppliedIn(reader.trees, tip.tree)) return { plan, commit: tip.commit, pushed: false };
      const outcome = await queue.push(proposal, this.#operation);
      if (outcome.type === 'pushed') return { plan, commit: outcome.commit, pushed: true };
      if (outcome.type === 'outdated') return 'outdated';
      failure = outcome;
    } catch (error) {
      // A fetch on the way to the push failed.
      if (!isFault(error, 'transient', 'contention')) throw error;
      await this.#backOff(error, tip.took);
      return 'waited';
    }
    return this.#recoverFrom(failure);
  }

  async #proposalFor(tip: Tip): Promise<Proposal<Plan>> {
    const { reader, claims } = this.#to;
    if (this.#proposal?.holdsIn(reader.trees, tip.tree)) return this.#proposal;
    const snapshot = reader.snapshotAt(tip, this.#operation);
    const plan = await untilAborted(this.#change.prepare(snapshot), this.#operation.signal);
    const proposal = new Proposal(plan, this.#change, snapshot);
    claims.reserve(this.#claim, proposal.writes);
    await untilAborted(Promise.resolve(this.#change.beforePush?.(plan)), this.#operation.signal);
    this.#proposal = proposal;
    this.#failed = [];
    return proposal;
  }

  /**
   * Hosts word a lost race in many ways, so a new fetch decides. If our files are there, only the reply was lost. If the
   * tip has moved, another push won. A refusal at the same tip, or the same refusal twice, is permanent.
   */
  async #recoverFrom(failure: FailedPush): Promise<Published<Plan> | 'waited'> {
    const { fault } = failure;
    if (!isFault(fault, 'transient', 'contention', 'refusal')) throw fault;
    this.#failed.push(failure);
    // After a clear lost race or a Retry-After, the next attempt's fetch is soon enough.
    if ((fault.kind === 'refusal' || this.#replyWasLost()) && fault.retryAfter === undefined) {
      const tip = await this.#to.reader.tip(this.#operation, 0);
      const landed = this.#landedIn(tip);
      if (landed) return landed;
      if (fault.kind === 'refusal') {
        if (tip.commit === failure.base || this.#refusals.has(reasonOf(fault))) throw fault;
        this.#refusals.add(reasonOf(fault));
      }
    }
    await this.#backOff(fault, failure.took);
    return 'waited';
  }

  #landedIn(tip: Tip): Published<Plan> | undefined {
    if (!this.#proposal) return undefined;
    const { plan } = this.#proposal;
    const ours = this.#failed.find(({ head }) => head === tip.commit || tip.parents.includes(head));
    if (ours) return { plan, commit: ours.commit, pushed: true };
    // Without history we cannot prove that a commit further down is ours, so we name one that holds our files.
    const applied = this.#replyWasLost() && this.#proposal.isAppliedIn(this.#to.reader.trees, tip.tree);
    return applied ? { plan, commit: tip.commit, pushed: true } : undefined;
  }

  #replyWasLost(): boolean {
    return this.#failed.some(({ fault }) => fault.kind === 'transient');
  }
}

/** The server's verdict, without the ids and numbers that differ from one push to the next. */
function reasonOf({ detail = '' }: GitFault): string {
  return (/^\[remote rejected\].*/m.exec(detail)?.[0] ?? detail).replace(/\w*\d\w*/g, '');
}
