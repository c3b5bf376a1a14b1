import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Repeats a check until it neither throws nor returns `false`, and gives its result. `undefined` counts as
 * success, so that the check can be a block of assertions. After `timeout` milliseconds the last failure is thrown.
 */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeout = 90_000 }: { readonly timeout?: number } = {},
): Promise<T> {
  const deadline = Date.now() + timeout;
  for (let pause = 25; ; pause = Math.min(pause * 1.5, 250)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`Still false after ${timeout} ms: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(pause);
  }
}
