import { pause, untilAborted } from '../support/operation.js';

export type Throttle = <T>(signal: AbortSignal, work: () => Promise<T>) => Promise<T>;

export interface Rate {
  readonly qps?: number | undefined;
  readonly burst?: number | undefined;
}

const mostAtOnce = 16;

/** Bounds how many requests run at once and, once the burst is spent, how many start each second. */
export function createThrottle({ qps = 50, burst = 300 }: Rate): Throttle {
  const waiting: (() => void)[] = [];
  let free = mostAtOnce;
  let tokens = burst;
  let refilled = performance.now();

  const release = (): void => {
    const next = waiting.shift();
    if (next) next();
    else free++;
  };
  const acquire = async (): Promise<void> => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
  };

  return async (signal, work) => {
    const turn = acquire();
    try {
      await untilAborted(turn, signal);
      const now = performance.now();
      tokens = Math.min(burst, tokens + ((now - refilled) / 1000) * qps) - 1;
      refilled = now;
      if (tokens < 0) await pause((-tokens / qps) * 1000, signal);
      return await work();
    } finally {
      void turn.then(release);
    }
  };
}
