import { FluxstrapError } from './errors.js';
import { type Operation, pause } from './operation.js';

/** A failed attempt, and whether another is worth making. */
export interface Failure {
  readonly error: FluxstrapError;
  /** The total number of attempts allowed for this kind of failure. */
  readonly attempts: number;
  /** The pause that the server asked for, in milliseconds. */
  readonly retryAfter?: number;
}

export type Outcome<T> = { readonly value: T } | Failure;
export type Retry = <T>(signal: AbortSignal, attempt: () => Promise<Outcome<T>>) => Promise<T>;

const quietAttempts = 4;

/** Retries as often as each failure allows, and warns when that takes a while. */
export function createRetry(operation: Operation): Retry {
  // Requests fail together, and one warning for each cause is enough.
  const warned = new Set<string | undefined>();
  const reportRetry = ({ summary, detail }: FluxstrapError, attempts: number): void => {
    operation.report({ type: 'debug', message: `${summary}: ${detail} Trying again.` });
    if (attempts < quietAttempts || warned.has(detail)) return;
    warned.add(detail);
    operation.report({ type: 'warning', summary: `${summary}; trying again`, detail });
  };

  return async (signal, attempt) => {
    let last: FluxstrapError | undefined;
    try {
      for (let attempts = 1; ; attempts++) {
        const outcome = await attempt();
        if ('value' in outcome) return outcome.value;
        if (attempts >= outcome.attempts) throw outcome.error;
        last = outcome.error;
        reportRetry(last, attempts);
        await pause(Math.max(outcome.retryAfter ?? 0, backOff(attempts)), signal);
      }
    } catch (error) {
      if (!last || error !== operation.signal.reason || !(error instanceof FluxstrapError)) throw error;
      const detail = `${last.summary}: ${last.detail}`;
      const remedy = last.remedy ?? error.remedy;
      throw new FluxstrapError(error.code, { summary: error.summary, detail, remedy }, { cause: last });
    }
  };
}

/** In milliseconds: about 200 after the first attempt, and doubling up to about 3000. */
export function backOff(attempts: number): number {
  return Math.min(100 * 2 ** attempts, 3000) * (0.75 + Math.random() / 2);
}
