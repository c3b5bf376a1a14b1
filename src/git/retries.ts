import { formatDuration } from '../support/duration.js';
import { FluxstrapError } from '../support/errors.js';
import { type Operation, pause } from '../support/operation.js';
import { counted } from '../support/wording.js';
import { type GitFault, isFault } from './fault.js';
import type { RetryPolicy } from './types.js';

const defaultMinBackoff = 50;
const defaultMaxBackoff = 15_000;
/**
 * A window of 32 times one attempt's duration spreads out competing writers. A longer one would leave the branch idle.
 */
const maxDoublingsInRace = 5;
/** An address that has never answered is probably wrong, so it is retried only briefly. */
const unreachableLimits = { attempts: 3, milliseconds: 3000 };

/** Counts the failed attempts of one task, and waits between them. */
export class Retries {
  readonly #policy: RetryPolicy;
  readonly #operation: Operation;
  readonly #started = performance.now();
  #failures = 0;
  #last: GitFault | undefined;

  constructor(policy: RetryPolicy, operation: Operation) {
    this.#policy = policy;
    this.#operation = operation;
  }

  /** Waits for the next attempt, or throws when there is to be none. `took` is the time that the last one took. */
  async backOff(fault: GitFault, took: number): Promise<void> {
    const failures = ++this.#failures;
    this.#last = fault;
    const delay = backoffDelay(this.#policy, failures, took, fault);
    if (failures >= (this.#policy.maxAttempts ?? Number.POSITIVE_INFINITY)) {
      const { code, summary, detail, remedy } = fault;
      const explanation = { summary: `${summary} in ${this.#attempts()}, the limit in \`git.retry.maxAttempts\`` };
      throw new FluxstrapError(code, { ...explanation, detail, remedy }, { cause: fault });
    }
    const waited = performance.now() - this.#started + delay;
    const { attempts, milliseconds } = unreachableLimits;
    if (fault.kind === 'unreachable' && (failures >= attempts || waited > milliseconds)) throw fault;

    const { report, signal } = this.#operation;
    const cause = fault.kind === 'contention' ? 'another writer was first' : fault.detail?.split('\n')[0];
    report({ type: 'debug', message: `${fault.summary}; waiting ${formatDuration(delay)}\n${fault.detail}` });
    report({ type: 'step', message: `Retrying Git (attempt ${failures + 1}): ${cause}` });
    await pause(delay, signal);
  }

  /** Adds the attempts and their last cause to the error of a deadline. */
  explain(error: unknown): unknown {
    const last = this.#last;
    if (!last || error !== this.#operation.signal.reason || !(error instanceof FluxstrapError)) return error;
    const explanation = {
      summary: error.summary,
      detail: `${last.summary} in ${this.#attempts()}. The last cause:\n${last.detail}`,
      remedy: error.code === 'timeout' ? last.remedy : error.remedy,
    };
    return new FluxstrapError(error.code, explanation, { cause: last });
  }

  #attempts(): string {
    return counted(this.#failures, 'attempt');
  }
}

/** Repeats a read until it succeeds, fails for good or runs out of attempts. */
export async function retryRead<T>(policy: RetryPolicy, operation: Operation, read: () => Promise<T>): Promise<T> {
  const retries = new Retries(policy, operation);
  try {
    for (;;) {
      try {
        return await read();
      } catch (error) {
        if (!isFault(error, 'transient', 'unreachable')) throw error;
        await retries.backOff(error, 0);
      }
    }
  } catch (error) {
    throw retries.explain(error);
  }
}

/** A random wait in a window that starts at twice the attempt's time and doubles. The server's own demand wins. */
export function backoffDelay(
  policy: RetryPolicy,
  failures: number,
  took: number,
  { kind, jitter, retryAfter = 0 }: Pick<GitFault, 'kind' | 'jitter' | 'retryAfter'>,
): number {
  const maxDelay = policy.maxBackoff ?? Math.max(defaultMaxBackoff, policy.minBackoff ?? 0);
  const minDelay = Math.min(policy.minBackoff ?? defaultMinBackoff, maxDelay);
  const doublings = Math.min(failures, kind === 'contention' ? maxDoublingsInRace : 30);
  const window = Math.min(Math.max(took, minDelay, defaultMinBackoff) * 2 ** doublings, maxDelay);
  return Math.max(minDelay + Math.floor(jitter * (window - minDelay)), retryAfter);
}
