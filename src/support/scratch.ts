import { mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { FluxstrapError, messageOf, systemCodeOf } from './errors.js';
import { remember } from './remember.js';
import { createRunFolder, type Folder, sweepRunFolders } from './run-folder.js';
import { cleanUp } from './watchdog.js';

interface Home {
  readonly folder: Folder;
  readonly inUse: Set<string>;
  made: number;
}

/** By temporary folder. A run folder lasts for as long as it holds a scratch folder. */
const homes = new Map<string, Home>();
const diskFullCodes = ['ENOSPC', 'EDQUOT', 'EFBIG'];

/** A private folder (mode 0700) that lasts until `remove` is called or the process ends. */
export function createScratch(): Folder {
  try {
    return createIn(resolve(tmpdir()));
  } catch (error) {
    throw diskError(messageOf(error), error);
  }
}

export async function withScratch<T>(work: (path: string) => Promise<T>): Promise<T> {
  const scratch = createScratch();
  try {
    return await work(scratch.path);
  } catch (error) {
    throw explainFullDisk(error);
  } finally {
    scratch.remove();
  }
}

/** Turns a full-disk error from a scratch folder into one with a remedy. Other errors are returned unchanged. */
export function explainFullDisk(error: unknown): unknown {
  return diskFullCodes.includes(systemCodeOf(error) ?? '') ? diskError(messageOf(error), error) : error;
}

/** Whether a program's output reports a full disk. */
export function reportsFullDisk(words: string): boolean {
  return /no space left on device|(disk|disc) quota exceeded|: file too large|out of diskspace/i.test(words);
}

export function diskError(detail: string, cause?: unknown): FluxstrapError {
  const variable = process.platform === 'win32' ? 'TEMP' : 'TMPDIR';
  const summary = `Cannot write to the temporary folder ${tmpdir()}`;
  const remedy = `Free some space there, or set ${variable} to a writable folder that has room.`;
  return new FluxstrapError('disk', { summary, detail, remedy }, { cause });
}

function createIn(parent: string): Folder {
  const home = remember(homes, parent, () => {
    // Runs in the background. It starts first, because leftovers may be what fills the disk.
    void sweepRunFolders(parent);
    return { folder: createRunFolder(parent), inUse: new Set<string>(), made: 0 };
  });
  const path = join(home.folder.path, String(++home.made));
  const remove = (): void => {
    if (!home.inUse.delete(path)) return;
    cleanUp({ folder: path });
    if (home.inUse.size > 0) return;
    homes.delete(parent);
    home.folder.remove();
  };
  home.inUse.add(path);
  try {
    mkdirSync(path, { mode: 0o700 });
  } catch (error) {
    remove();
    throw error;
  }
  return { path, remove };
}
