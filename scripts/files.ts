import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { systemCodeOf } from '../src/support/errors.js';

export const projectRoot: string = fileURLToPath(new URL('..', import.meta.url));

/** Whoever reads the file meanwhile sees all of the old content or all of the new. */
export function replaceFile(path: string, content: string): void {
  if (readIfPresent(path) === content) return;
  const draft = `${path}.${process.pid}.draft`;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, content, { mode: content.startsWith('#!') ? 0o755 : 0o644 });
  renameSync(draft, path);
}

export function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (systemCodeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}
