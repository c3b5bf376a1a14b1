import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { sha256 } from './digest.js';
import { replaceFile } from './replace-file.js';

/** `given` is the option `cacheDir`. */
export function cacheFolder(given: string | undefined): string {
  return given || process.env.FLUXSTRAP_CACHE_DIR || join(userCacheDir(), 'fluxstrap');
}

/** A chart's archive, from the cache if that has one with this SHA-256. A cache that cannot be used costs a download. */
export async function cachedByDigest(
  cacheDir: string | undefined,
  digest: string,
  download: () => Promise<Buffer>,
): Promise<Buffer> {
  const hash = /^(?:sha256:)?([0-9a-f]{64})$/.exec(digest)?.[1];
  if (!hash) return download();
  const path = join(cacheFolder(cacheDir), 'charts', hash);
  const cached = await readFile(path).catch(() => undefined);
  if (cached && sha256(cached) === hash) return cached;
  const content = await download();
  if (sha256(content) === hash) await writeCacheFile(path, content).catch(() => {});
  return content;
}

export async function writeCacheFile(path: string, content: Buffer): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await replaceFile(path, (draft) => writeFile(draft, content, { flag: 'wx' }));
}

function userCacheDir(): string {
  const { LOCALAPPDATA, XDG_CACHE_HOME = '' } = process.env;
  if (process.platform === 'win32') return LOCALAPPDATA || join(homedir(), 'AppData', 'Local');
  if (process.platform === 'darwin') return join(homedir(), 'Library', 'Caches');
  return isAbsolute(XDG_CACHE_HOME) ? XDG_CACHE_HOME : join(homedir(), '.cache');
}
