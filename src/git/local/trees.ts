import { FluxstrapError } from '../../support/errors.js';
import type { Operation } from '../../support/operation.js';
import { remember } from '../../support/remember.js';
import { Batcher } from '../batcher.js';
import { readObjects } from '../objects/fetched-objects.js';
import type { GitObject } from '../objects/object.js';
import { checkSize } from '../objects/object.js';
import { typeOf } from '../objects/tree.js';
import type { TreeEntry } from '../types.js';
import type { LocalGit } from './commands.js';

/** The files of a revision in a checkout. */
export interface LocalTree {
  /** Everything in it, by path. */
  readonly entries: ReadonlyMap<string, TreeEntry>;
  entry(path: string): Promise<TreeEntry | undefined>;
  list(folder: string): Promise<TreeEntry[]>;
  /** Paths that are not regular files are left out. */
  read(paths: readonly string[]): Promise<Map<string, Buffer>>;
}

/** Reads each revision's listing, and each file, once. Reads that overlap share a process. */
export class LocalTrees {
  readonly #git: LocalGit;
  readonly #operation: Operation;
  readonly #trees = new Map<string, Promise<LocalTree>>();
  readonly #blobs = new Map<string, Promise<Buffer | undefined>>();
  readonly #reads = new Batcher<readonly string[], ReadonlyMap<string, GitObject>>((ids) =>
    readObjects((args, input) => this.#git.output(['cat-file', ...args], { input }), ids.flat()),
  );

  constructor(git: LocalGit, operation: Operation) {
    this.#git = git;
    this.#operation = operation;
  }

  of(revision: string): Promise<LocalTree> {
    return remember(this.#trees, revision, () => this.#load(revision));
  }

  async #load(revision: string): Promise<LocalTree> {
    const listing = String(await this.#git.output(['ls-tree', '-r', '-t', '-l', '-z', revision]));
    const entries = new Map<string, TreeEntry>([['', { name: '', type: 'folder', id: '' }]]);
    const folders = new Map<string, TreeEntry[]>();
    const sizes = new Map<string, number>();
    for (const [, mode = '', id = '', size, path = ''] of listing.matchAll(/(\d+) \w+ (\w+) +(\S+)\t([^\0]*)\0/g)) {
      const slash = path.lastIndexOf('/');
      const entry = { name: path.slice(slash + 1), type: typeOf({ mode: Number.parseInt(mode, 8), id }), id };
      entries.set(path, entry);
      sizes.set(id, Number(size));
      remember(folders, path.slice(0, Math.max(slash, 0)), () => []).push(entry);
    }
    const read: LocalTree['read'] = async (paths) => {
      const files = paths.flatMap((path) => {
        const entry = entries.get(path);
        return entry?.type === 'file' ? { path, id: entry.id } : [];
      });
      for (const { path, id } of files) {
        // Git has no size for a file that a partial clone has left out.
        if (Number.isNaN(sizes.get(id))) throw missingFileError(path);
        checkSize(sizes.get(id) ?? 0, path);
      }
      const unread = files.map(({ id }) => id).filter((id) => !this.#blobs.has(id));
      if (unread.length > 0) {
        const batch = this.#reads.join(unread, this.#operation);
        for (const id of new Set(unread))
          this.#blobs.set(
            id,
            batch.then((objects) => objects.get(id)?.content),
          );
      }
      const contents = await Promise.all(files.map(({ id }) => this.#blobs.get(id)));
      return new Map(files.map(({ path }, index) => [path, contents[index] ?? Buffer.alloc(0)]));
    };
    return {
      entries,
      entry: async (path) => entries.get(path),
      list: async (folder) => folders.get(folder) ?? [],
      read,
    };
  }
}

function missingFileError(path: string): FluxstrapError {
  return new FluxstrapError('git', {
    summary: `The checkout lacks ${path} of one revision`,
    remedy: 'Clone without --filter.',
  });
}
