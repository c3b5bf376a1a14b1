import { pause } from '../support/operation.js';
import { createSlots, type WithSlot } from '../support/slots.js';

export interface Rate {
  readonly qps?: number | undefined;
  readonly burst?: number | undefined;
}

const maxConcurrent = 16;

/** Bounds how many requests run at once and, once the burst is spent, how many start each second. */
export function createThrottle({ qps = 50, burst = 300 }: Rate): WithSlot {
  const withSlot = createSlots(maxConcurrent);
  let tokens = burst;
  let refilled = performance.now();

  return (signal, work) =>
    withSlot(signal, async () => {
      const now = performance.now();
      tokens = Math.min(burst, tokens + ((now - refilled) / 1000) * qps) - 1;
      refilled = now;
      if (tokens < 0) await pause((-tokens / qps) * 1000, signal);
      return work();
    });
}
