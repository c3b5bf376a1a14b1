import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Vitest's global set-up: names the folder for the control planes that outlive a test file, and removes it at the end. */
export async function setup(): Promise<() => Promise<void>> {
  const folder = await mkdtemp(join(tmpdir(), 'fluxstrap-lab-shared-'));
  process.env.FLUXSTRAP_LAB_SHARED = folder;
  return () => rm(folder, { recursive: true, force: true, maxRetries: 5 });
}
