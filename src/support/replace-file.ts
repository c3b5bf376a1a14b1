import { randomUUID } from 'node:crypto';
import { readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

/**
 * Has `write` make a draft, and puts that in the file's place in one step, so that neither a reader nor a crash meets
 * half a file. The drafts that killed runs left of this file go too; a rival that loses its draft so gets an error.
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
