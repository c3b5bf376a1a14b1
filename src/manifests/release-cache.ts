import { createReadStream } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { collectWithin } from '../support/bounded.js';
import { sha256 } from '../support/digest.js';
import { messageOf } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { replaceFile } from '../support/replace-file.js';
import { maxFileBytes } from './release-file.js';

/** Neither method fails: a cache that does not work only costs a download. */
export interface CacheEntry {
  read(): Promise<Buffer | undefined>;
  write(archive: Buffer): Promise<void>;
}

const checksumLength = 64;

/** An entry is one file, the archive's checksum and then the archive, so that one rename publishes both. */
export function cacheEntry(
  cacheDir: string | undefined,
  site: string,
  version: string,
  operation: Operation,
): CacheEntry {
  // Finding the home folder can fail too, for a user that the system does not know.
  const locate = (): string =>
    join(cacheDir || defaultCacheDir(), 'releases', `${version}-${sha256(site).slice(0, 32)}`);
  return {
    read: () => readEntry(locate).catch(() => undefined),
    async write(archive) {
      try {
        await writeAtomically(locate(), Buffer.concat([Buffer.from(sha256(archive)), archive]));
      } catch (error) {
        operation.report({ type: 'debug', message: `Flux ${version} was not cached: ${messageOf(error)}` });
      }
    },
  };
}

async function readEntry(locate: () => string): Promise<Buffer | undefined> {
  const entry = await collectWithin(createReadStream(locate()), checksumLength + maxFileBytes);
  const archive = entry?.subarray(checksumLength);
  return archive && entry?.toString('latin1', 0, checksumLength) === sha256(archive) ? archive : undefined;
}

async function writeAtomically(path: string, content: Buffer): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await replaceFile(path, (draft) => writeFile(draft, content, { flag: 'wx' }));
}

function defaultCacheDir(): string {
  return process.env.FLUXSTRAP_CACHE_DIR || join(userCacheDir(), 'fluxstrap');
}

function userCacheDir(): string {
  const { LOCALAPPDATA, XDG_CACHE_HOME = '' } = process.env;
  if (process.platform === 'win32') return LOCALAPPDATA || join(homedir(), 'AppData', 'Local');
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Caches');
  return isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(homedir(), '.cache');
}
