import { randomUUID } from 'node:crypto';
import { readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

/**
 * Has `write` create a temporary file, and renames that over `path`, so that no reader or crash sees half a file.
 * Also removes the temporary files that killed runs left. A concurrent writer that loses its file this way fails.
 */
export async function replaceFile(path: string, write: (draft: string) => Promise<void>): Promise<void> {
  const [folder, prefix] = [dirname(path), `${basename(path)}.fluxstrap-draft-`];
  const draft = join(folder, `${prefix}${randomUUID()}`);
  try {
    await write(draft);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  const stale = (await readdir(folder).catch(() => [])).filter((name) => name.startsWith(prefix));
  await Promise.allSettled(stale.map((name) => rm(join(folder, name))));
}
