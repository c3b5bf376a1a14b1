import { pause } from '../support/operation.js';
import { createSlots, type WithSlot } from '../support/slots.js';

export interface Rate {
  readonly qps?: number | undefined;
  readonly burst?: number | undefined;
}

const maxConcurrent = 16;
const readsPerConnection = 6;
const slowReadMs = 1000;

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

/**
 * Runs two reads of a cluster at a time, and more if many are waiting. Each concurrent request needs a connection of its
 * own, and a TLS handshake costs more CPU than several reads: without this limit, a fleet's plan takes almost twice the CPU.
 */
export function createReadLimit(): WithSlot {
  let pending = 0;
  const withSlot = createSlots(() => Math.max(2, Math.ceil(pending / readsPerConnection)));
  return async (signal, read) => {
    pending++;
    let timer: NodeJS.Timeout | undefined;
    try {
      const { reading } = await withSlot(signal, async () => {
        const reading = read();
        // A slow read gives up its slot, because its connection may be dead.
        await Promise.race([reading, new Promise((resolve) => (timer = setTimeout(resolve, slowReadMs)))]);
        return { reading };
      });
      return await reading;
    } finally {
      clearTimeout(timer);
      pending--;
    }
  };
}
