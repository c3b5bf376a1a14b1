export interface Queue {
  add(key: string): void;
  /** Resolves when the work now in progress on the chosen keys has ended. */
  drain(isChosen: (key: string) => boolean): Promise<void>;
}

/** Returns the milliseconds until the key is due again, if it ever is. */
export type Work = (key: string) => Promise<number | undefined>;

const concurrency = 8;

/** Works on each key one turn at a time. A turn that throws is retried with the back-off of Flux's controllers. */
export function createQueue(name: string, work: Work): Queue {
  const waiting = new Set<string>();
  const working = new Map<string, Promise<void>>();
  const timers = new Map<string, NodeJS.Timeout>();
  const failures = new Map<string, number>();

  const turn = async (key: string): Promise<void> => {
    clearTimeout(timers.get(key));
    let delay: number | undefined;
    try {
      delay = await work(key);
      failures.delete(key);
    } catch (error) {
      console.error(`${name} ${key}: ${error}`);
      const count = failures.get(key) ?? 0;
      failures.set(key, count + 1);
      delay = Math.min(750 * 2 ** count, 15 * 60_000);
    }
    if (delay !== undefined) timers.set(key, setTimeout(add, Math.min(delay, 2 ** 31 - 1), key));
  };
  const startTurns = (): void => {
    for (const key of waiting) {
      if (working.size >= concurrency) return;
      if (working.has(key)) continue;
      waiting.delete(key);
      const done = turn(key).then(() => {
        working.delete(key);
        startTurns();
      });
      working.set(key, done);
    }
  };
  const add = (key: string): void => {
    waiting.add(key);
    queueMicrotask(startTurns);
  };

  return {
    add,
    drain: async (isChosen) => void (await Promise.all([...working].map(([key, done]) => isChosen(key) && done))),
  };
}
