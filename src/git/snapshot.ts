import { FluxstrapError } from '../support/errors.js';
import { linksOf } from './objects/commit.js';
import type { FetchedObjects } from './objects/fetched-objects.js';
import { blobOf, damaged, type GitObject, idOf } from './objects/object.js';
import { entriesOf, type Found, find, notAFile } from './objects/tree.js';
import type { Snapshot, TreeEntry } from './types.js';

/** A commit and its root tree. An empty repository has no commit. */
export interface Position {
  readonly commit: string | undefined;
  readonly tree: string;
}

const maxBytesPerRead = 256 * 1024 * 1024;

interface Blobs {
  /** Fetches the blobs that are not on the disk yet, in one request. */
  fetch(ids: readonly string[]): Promise<void>;
  read(ids: readonly string[]): Promise<ReadonlyMap<string, GitObject>>;
}

export class TipSnapshot implements Snapshot {
  readonly commit: string | undefined;
  /** Every path that was looked up, with what was found there. */
  readonly seen = new Map<string, Found | undefined>();
  /** Expected contents whose blob ids matched, kept so that later reads need no fetch either. */
  readonly #guessed = new Map<string, GitObject>();
  readonly #root: string;
  readonly #objects: FetchedObjects;
  readonly #blobs: Blobs;

  constructor(tip: Position, objects: FetchedObjects, blobs: Blobs) {
    this.commit = tip.commit;
    this.#root = tip.tree;
    this.#objects = objects;
    this.#blobs = blobs;
  }

  get time(): number {
    const object = this.commit && this.#objects.get(this.commit);
    return Number((object && linksOf(object, 'committer')[0]?.split(' ').at(-2)) || 0);
  }

  async entry(path: string): Promise<TreeEntry | undefined> {
    const found = this.lookUp(path);
    if (found?.path !== path) return undefined;
    return { name: path.slice(path.lastIndexOf('/') + 1), type: found.type, id: found.id };
  }

  async list(folder: string): Promise<TreeEntry[]> {
    const found = this.lookUp(folder);
    return found?.type === 'folder' ? entriesOf(this.#objects.tree(found.id)) : [];
  }

  async read(paths: readonly string[], guesses: readonly string[] = []): Promise<Map<string, Buffer>> {
    const files = paths.flatMap((path) => {
      const found = this.lookUp(path);
      if (found && (found.path !== path || found.type !== 'file')) throw notAFile(path, found);
      return found ?? [];
    });
    const guessed = this.#guessed;
    for (const blob of guesses.map(blobOf)) {
      const id = idOf(blob);
      if (files.some((file) => file.id === id)) guessed.set(id, blob);
    }
    const unknownIds = files.map(({ id }) => id).filter((id) => !guessed.has(id));
    await this.#blobs.fetch(unknownIds);
    this.#checkTotalSize(files);
    const blobs = await this.#blobs.read(unknownIds);
    return new Map(
      files.map(({ path, id }) => {
        const blob = guessed.get(id) ?? blobs.get(id);
        if (!blob) throw damaged(`${path} is missing.`);
        return [path, blob.content];
      }),
    );
  }

  untracked(): Snapshot {
    return new TipSnapshot({ commit: this.commit, tree: this.#root }, this.#objects, this.#blobs);
  }

  lookUp(path: string): Found | undefined {
    const found = find(this.#objects, this.#root, path);
    this.seen.set(path, found);
    return found;
  }

  #checkTotalSize(files: readonly Found[]): void {
    let bytes = 0;
    for (const { path, id } of files) {
      bytes += this.#guessed.get(id)?.content.length ?? this.#objects.sizeOf(id, path);
      if (bytes <= maxBytesPerRead) continue;
      throw new FluxstrapError('invalid-input', {
        summary: `${path} and the files read with it from Git are larger than 256 MiB together`,
        remedy: 'Refer to fewer or smaller files.',
      });
    }
  }
}
