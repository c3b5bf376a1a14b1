import { posix } from 'node:path';
import { readTarball, type TarLimits } from '../support/tarball.js';

const limits: TarLimits = { maxBytes: 128 * 1024 * 1024, maxEntries: 100_000 };
/** Flux makes an empty file of a hard link. */
const fileTypes = ['File', 'OldFile', 'ContiguousFile', 'Link'];
const maxPathLength = 4096;

/** By clean relative path. */
export interface Extracted {
  readonly files: ReadonlyMap<string, Buffer>;
  readonly folders: readonly string[];
}

/** What source-controller would extract. It throws where that would fail. */
export async function extractLayer(layer: Buffer): Promise<Extracted> {
  const files = new Map<string, Buffer>();
  const folders = new Set(['.', '..']);
  for (const { path: name, type, content } of await readTarball(layer, limits)) {
    const problem = (what: string): Error => new Error(`Its entry ${JSON.stringify(name.slice(0, 200))} ${what}.`);
    if (/^\/|\\|\.\.\//.test(name) || name.length > maxPathLength) throw problem('has a path that Flux refuses');
    if (type === 'SymbolicLink') continue;
    const isFile = fileTypes.includes(type);
    if (!isFile && type !== 'Directory') throw problem('is no file, folder or link');

    const path = posix.normalize(name).replace(/\/$/, '');
    for (let folder = isFile ? posix.dirname(path) : path; !folders.has(folder); folder = posix.dirname(folder)) {
      if (files.has(folder)) throw problem('needs a folder where a file is');
      if (folders.add(folder).size > limits.maxEntries) throw new Error(`It has over ${limits.maxEntries} folders.`);
    }
    if (isFile && folders.has(path)) throw problem('is a file where a folder is');
    if (isFile) files.set(path, content);
  }
  return { files, folders: [...folders].slice(2) };
}
