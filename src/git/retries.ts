import { formatDuration } from '../support/duration.js';
import { FluxstrapError } from '../support/errors.js';
import { type Operation, pause } from '../support/operation.js';
import { counted } from '../support/wording.js';
import { type GitFault, isFault } from './fault.js';
import type { RetryPolicy } from './types.js';

const defaultMinBackoff = 50;
const defaultMaxBackoff = 15_000;
/**
 * The window after each lost race, in multiples of the attempt's time; the last one repeats. It widens fast, to spread
 * out a crowd of writers that back off too. Then it narrows: that crowd has thinned by now, and against writers who
 * never back off, only more attempts help.
 */
const raceWindows = [2, 8, 32, 64, 64, 32, 16, 8];
const maxCrowdBackoff = 120_000;
/** An attempt that takes this many milliseconds to fail suggests a server with too many clients. */
const overloadedAfter = 15_000;
/** An address that has never answered is probably wrong, so it is retried only briefly. */
const unreachableLimits = { attempts: 3, milliseconds: 3000 };

/** Waits for the next attempt, or throws if there is to be none. `took` is the time that the last attempt took. */
export type BackOff = (fault: GitFault, took: number) => Promise<void>;

/** Counts the failed attempts of `task`. If the deadline ends it, the error gives that count and the last cause. */
export async function withBackOff<T>(
  policy: RetryPolicy,
  { report, signal }: Operation,
  task: (backOff: BackOff) => Promise<T>,
): Promise<T> {
  const started = performance.now();
  let failures = 0;
  let last: GitFault | undefined;
  const withAttempts = ({ summary }: GitFault): string => `${summary} in ${counted(failures, 'attempt')}`;

  const backOff: BackOff = async (fault, took) => {
    last = fault;
    const delay = backoffDelay(policy, ++failures, took, fault);
    if (failures >= (policy.maxAttempts ?? Number.POSITIVE_INFINITY)) {
      const summary = `${withAttempts(fault)}, the limit in \`git.retry.maxAttempts\``;
      throw new FluxstrapError(fault.code, { summary, detail: fault.detail, remedy: fault.remedy }, { cause: fault });
    }
    const waited = performance.now() - started + delay;
    const { attempts, milliseconds } = unreachableLimits;
    if (fault.kind === 'unreachable' && (failures >= attempts || waited > milliseconds)) throw fault;

    const cause = fault.kind === 'contention' ? 'another writer was first' : fault.detail?.split('\n')[0];
    report({ type: 'debug', message: `${fault.summary}; waiting ${formatDuration(delay)}\n${fault.detail}` });
    report({ type: 'step', message: `Retrying Git (attempt ${failures + 1}): ${cause}` });
    await pause(delay, signal);
  };

  try {
    return await task(backOff);
  } catch (error) {
    if (!last || error !== signal.reason || !(error instanceof FluxstrapError)) throw error;
    const detail = `${withAttempts(last)}. The last cause:\n${last.detail}`;
    const remedy = error.code === 'timeout' ? last.remedy : error.remedy;
    throw new FluxstrapError(error.code, { summary: error.summary, detail, remedy }, { cause: last });
  }
}

/** Repeats a read until it succeeds, fails for good or runs out of attempts. */
export function retryRead<T>(policy: RetryPolicy, operation: Operation, read: () => Promise<T>): Promise<T> {
  return withBackOff(policy, operation, async (backOff) => {
    for (;;) {
      const started = performance.now();
      try {
        return await read();
      } catch (error) {
        if (!isFault(error, 'transient', 'unreachable')) throw error;
        const took = performance.now() - started;
        await backOff(error, took > overloadedAfter ? took : 0);
      }
    }
  });
}

/** A random wait, or the server's Retry-After if that is longer. The window starts at twice the attempt's time. */
export function backoffDelay(
  policy: RetryPolicy,
  failures: number,
  took: number,
  { kind, jitter, retryAfter = 0 }: Pick<GitFault, 'kind' | 'jitter' | 'retryAfter'>,
): number {
  const isRace = kind === 'contention';
  const factor = isRace ? (raceWindows[Math.min(failures, raceWindows.length) - 1] ?? 1) : 2 ** Math.min(failures, 30);
  // A crowd slows the server. Waits that did not follow it would keep the server overloaded, with one winner per round.
  const isCrowded = isRace || took > overloadedAfter;
  const crowdLimit = isCrowded ? Math.min(Math.max(factor * 1000, 8 * took), maxCrowdBackoff) : 0;
  const maxDelay = policy.maxBackoff ?? Math.max(defaultMaxBackoff, crowdLimit, policy.minBackoff ?? 0);
  const minDelay = Math.min(policy.minBackoff ?? defaultMinBackoff, maxDelay);
  const window = Math.min(Math.max(took, minDelay, defaultMinBackoff) * factor, maxDelay);
  return Math.max(minDelay + Math.floor(jitter * (window - minDelay)), retryAfter);
}
