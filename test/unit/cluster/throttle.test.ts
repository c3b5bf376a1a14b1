import { setMaxListeners } from 'node:events';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createReadLimit, createThrottle } from '../../../src/cluster/throttle.js';

// The fake clock does not reach node:timers/promises.
vi.mock('node:timers/promises', () => ({ setTimeout: (ms) => new Promise((resolve) => setTimeout(resolve, ms)) }));
beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());
const { signal } = new AbortController();
setMaxListeners(0, signal);

test('once the burst is spent, requests start at the given rate', async () => {
  const throttle = createThrottle({ qps: 2, burst: 3 });
  const began = Date.now();
  const starts = Promise.all(Array.from({ length: 6 }, () => throttle(signal, async () => Date.now() - began)));
  await vi.runAllTimersAsync();
  expect(await starts).toEqual([0, 0, 0, 500, 1000, 1500]);
});

test('sixteen run at once, and those that fail or give up free their places', async () => {
  const throttle = createThrottle({});
  const slow = () => new Promise((_, reject) => setTimeout(reject, 100));
  const settled = Promise.allSettled(
    Array.from({ length: 40 }, (_, n) => throttle(n < 20 ? signal : AbortSignal.abort(), slow)),
  );
  await vi.runAllTimersAsync();
  await settled;

  let running = 0;
  for (let n = 0; n < 20; n++) void throttle(signal, () => new Promise(() => running++));
  await vi.runAllTimersAsync();
  expect(running).toBe(16);
});

test('reads run two at a time, more if many wait, and one that hangs holds up no other for long', async () => {
  const started = async (reads: number, waitMs: number) => {
    const withSlot = createReadLimit();
    let running = 0;
    for (let n = 0; n < reads; n++) void withSlot(signal, () => new Promise(() => running++));
    await vi.advanceTimersByTimeAsync(waitMs);
    return running;
  };
  expect(await started(10, 0)).toBe(2);
  expect(await started(60, 0)).toBe(10);
  expect(await started(10, 2500)).toBe(6);
});
