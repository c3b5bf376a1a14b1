import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** A folder that is kept between releases. It appears whole or not at all; `fill` gets another to work in. */
export async function cached(name: string, fill: (folder: string, work: string) => Promise<void>): Promise<string> {
  const root = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'fluxstrap-release');
  const folder = join(root, name);
  if (existsSync(folder)) return folder;
  await mkdir(root, { recursive: true });
  const work = await mkdtemp(join(root, '.work-'));
  try {
    const fresh = await mkdtemp(join(work, 'result-'));
    await fill(fresh, work);
    if (!existsSync(folder)) await rename(fresh, folder);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
  return folder;
}
