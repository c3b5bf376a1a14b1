import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export interface Scratch {
  readonly path: string;
  readonly remove: () => void;
}

/** A private folder (mode 0700) that goes when it is removed, or else when the process exits. */
export function createScratch(): Scratch {
  const path = mkdtempSync(join(tmpdir(), `fluxstrap-${process.pid}-`));
  const remove = (): void => {
    process.off('exit', remove);
    process.setMaxListeners(process.getMaxListeners() - 1);
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  };
  process.setMaxListeners(process.getMaxListeners() + 1);
  process.on('exit', remove);
  return { path, remove };
}

export async function withScratch<T>(work: (path: string) => Promise<T>): Promise<T> {
  const scratch = createScratch();
  try {
    return await work(scratch.path);
  } finally {
    scratch.remove();
  }
}
