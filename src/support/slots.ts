import { untilAborted } from './operation.js';

/** Runs `work` when its turn comes, first come first served. The signal ends only the wait. */
export type WithSlot = <T>(signal: AbortSignal, work: () => Promise<T>) => Promise<T>;

/** Limits how much work runs at once. If the limit is a function, it is called whenever work arrives or ends. */
export function createSlots(maxAtOnce: number | (() => number)): WithSlot {
  const limit = typeof maxAtOnce === 'number' ? (): number => maxAtOnce : maxAtOnce;
  const waiting: (() => void)[] = [];
  let running = 0;

  const admit = (): void => {
    for (; waiting.length > 0 && running < limit(); running++) waiting.shift()?.();
  };
  const release = (): void => {
    running--;
    admit();
  };

  return async (signal, work) => {
    signal.throwIfAborted();
    const turn = new Promise<void>((resolve) => waiting.push(resolve));
    admit();
    try {
      await untilAborted(turn, signal);
      return await work();
    } finally {
      void turn.then(release);
    }
  };
}
