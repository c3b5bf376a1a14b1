import { untilAborted } from './operation.js';

/** Runs `work` when its turn comes, first come first served. The signal ends only the wait. */
export type WithSlot = <T>(signal: AbortSignal, work: () => Promise<T>) => Promise<T>;

export function createSlots(maxAtOnce: number): WithSlot {
  const waiting: (() => void)[] = [];
  let free = maxAtOnce;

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
      return await work();
    } finally {
      void turn.then(release);
    }
  };
}
