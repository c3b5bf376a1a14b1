import { join } from 'node:path';
import { cacheFolder, writeCacheFile } from '../support/cache.js';
import { sha256 } from '../support/digest.js';
import { readFileBytes } from '../support/text-file.js';
import { maxFileBytes } from './release-file.js';

export interface CacheKey {
  readonly cacheDir: string | undefined;
  readonly site: string;
  readonly version: string;
}

const checksumLength = 64;

/** Throws if the entry is absent or damaged. */
export async function readCached(key: CacheKey): Promise<Buffer> {
  const entry = await readFileBytes(pathOf(key), (checksumLength + maxFileBytes) / 2 ** 20);
  const archive = entry.subarray(checksumLength);
  if (entry.toString('latin1', 0, checksumLength) !== sha256(archive)) throw new Error('It is damaged.');
  return archive;
}

/** An entry is one file, the archive's checksum and then the archive, so that one rename publishes both. */
export async function writeCached(key: CacheKey, archive: Buffer): Promise<void> {
  await writeCacheFile(pathOf(key), Buffer.concat([Buffer.from(sha256(archive)), archive]));
}

function pathOf({ cacheDir, site, version }: CacheKey): string {
  return join(cacheFolder(cacheDir), 'releases', `${version}-${sha256(site).slice(0, 32)}`);
}
