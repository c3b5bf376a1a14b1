import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { sha256 } from '../support/digest.js';
import { FluxstrapError } from '../support/errors.js';
import { remember } from '../support/remember.js';

export type EntryType = 'file' | 'folder' | 'symlink' | 'submodule';

/** The files of a repository. Paths are clean and relative to its root, which is `''`. */
export interface FileSource {
  entry(path: string): Promise<{ readonly type: EntryType } | undefined>;
  list(folder: string): Promise<{ readonly name: string; readonly type: EntryType }[]>;
  /** Each call may cost a network request, so ask for many paths at once. */
  read(paths: readonly string[]): Promise<Map<string, Buffer>>;
}

const maxPaths = 20_000;
const maxLevels = 50;
const maxBytes = 64 * 1024 * 1024;

/** `base` as it will be once `edits` are committed. Null removes a file. */
export function withFiles(base: FileSource, edits: ReadonlyMap<string, string | null>): FileSource {
  const files = new Map([...edits].filter((edit): edit is [string, string] => edit[1] !== null));
  const addedIn = (folder: string): Map<string, EntryType> => {
    const prefix = folder && `${folder}/`;
    const below = [...files.keys()].filter((path) => path.startsWith(prefix));
    return new Map(
      below.map((path) => {
        const [name = '', ...deeper] = path.slice(prefix.length).split('/');
        return [name, deeper.length > 0 ? 'folder' : 'file'];
      }),
    );
  };
  return {
    async entry(path) {
      if (edits.has(path)) return files.has(path) ? { type: 'file' } : undefined;
      return addedIn(path).size > 0 ? { type: 'folder' } : base.entry(path);
    },
    async list(folder) {
      const added = addedIn(folder);
      const existing = (await base.entry(folder))?.type === 'folder' ? await base.list(folder) : [];
      return [
        ...existing.filter(({ name }) => !added.has(name) && !edits.has(posix.join(folder, name))),
        ...[...added].map(([name, type]) => ({ name, type })),
      ];
    },
    async read(paths) {
      const others = paths.filter((path) => !edits.has(path));
      const contents = new Map(others.length > 0 ? await base.read(others) : []);
      for (const path of paths) {
        const text = files.get(path);
        if (text !== undefined) contents.set(path, Buffer.from(text));
      }
      return contents;
    },
  };
}

interface Entry {
  readonly name: string;
  readonly type: EntryType;
  /** Equal for equal files. Empty for a folder. */
  readonly id: string;
}

/** Files that are at hand, by their clean paths. `emptyFolders` exist even though no file lies in them. */
export function inMemory(
  contents: ReadonlyMap<string, Buffer>,
  emptyFolders: Iterable<string> = [],
): {
  entry(path: string): Promise<Entry | undefined>;
  list(folder: string): Promise<Entry[]>;
  read: FileSource['read'];
} {
  const entries = new Map<string, Entry>([['', { name: '', type: 'folder', id: '' }]]);
  const folders = new Map<string, Entry[]>();
  const add = (path: string, type: EntryType, id: string): void => {
    if (entries.has(path)) return;
    const [entry, parent] = [{ name: posix.basename(path), type, id }, path.replace(/\/?[^/]*$/, '')];
    entries.set(path, entry);
    remember(folders, parent, () => []).push(entry);
    add(parent, 'folder', '');
  };
  for (const [path, content] of contents) add(path, 'file', sha256(content));
  for (const path of emptyFolders) add(path, 'folder', '');
  return {
    entry: async (path) => entries.get(path),
    list: async (folder) => folders.get(folder) ?? [],
    read: async (paths) =>
      new Map(paths.flatMap((path, _, __, content = contents.get(path)) => (content ? [[path, content]] : []))),
  };
}

/** Writes files below a folder of this machine. */
export async function writeFiles(root: string, contents: ReadonlyMap<string, Buffer>): Promise<void> {
  for (const [path, content] of contents) {
    if (resolvePath('', path) !== path)
      throw new FluxstrapError('manifests', { summary: `${JSON.stringify(path)} is not a safe name for a file` });
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content);
  }
}

/** Adds the paths that `contents` lacks to it, in one request. */
export async function readInto(
  contents: Map<string, Buffer>,
  files: FileSource,
  paths: readonly string[],
): Promise<void> {
  const missing = [...new Set(paths)].filter((path) => !contents.has(path));
  if (missing.length === 0) return;
  for (const [path, content] of await files.read(missing)) contents.set(path, content);
  const bytes = [...contents.values()].reduce((sum, content) => sum + content.length, 0);
  if (bytes > maxBytes) throw tooLarge(`With ${missing[0]} and its neighbours, the files hold more than 64 MiB.`);
}

export function checkExtent(folder: string, paths: number, levels: number): void {
  if (paths > maxPaths) throw tooLarge(`${nameOf(folder)} leads to more than ${maxPaths} files and folders.`);
  if (levels > maxLevels) throw tooLarge(`${nameOf(folder)} leads more than ${maxLevels} levels deep.`);
}

/** The path that `relative` names from `folder`, or undefined if that is not within the repository. */
export function resolvePath(folder: string, relative: string): string | undefined {
  // Backslashes and drive letters lead elsewhere on Windows.
  if (/^\/|^[a-z]:|[\\\0]/i.test(relative)) return undefined;
  const path = posix.join(folder, relative).replace(/\/$/, '');
  if (path === '..' || path.startsWith('../')) return undefined;
  return path === '.' ? '' : path;
}

export function nameOf(folder: string): string {
  return folder || '.';
}

function tooLarge(detail: string): FluxstrapError {
  return new FluxstrapError('manifests', {
    summary: 'The manifests in the repository are too large to read',
    detail,
    remedy: 'Move what Flux itself does not need into Flux Kustomizations of its own.',
  });
}
