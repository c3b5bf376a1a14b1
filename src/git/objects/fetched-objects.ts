import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Recent } from '../../support/recent.js';
import { checkSize, damaged, type GitObject, maxObjectBytes, type ObjectType } from './object.js';
import { decodeTree, emptyTreeId, type Tree, type Trees } from './tree.js';

/** Runs `git cat-file` on the fetched objects, and returns its output. */
export type CatFile = (args: readonly string[], input?: string) => Promise<Buffer>;

const maxDecodedTrees = 32;

/**
 * The object folder that fetches fill. Commits and trees are loaded after each fetch, so that looking up a path starts
 * no process. Blobs stay on disk, because a server that cannot filter sends all of them.
 */
export class FetchedObjects implements Trees {
  readonly path: string;
  readonly #sizes = new Map<string, number>();
  readonly #loaded = new Map<string, GitObject>();
  readonly #trees = new Recent<string, Tree>(maxDecodedTrees);

  constructor(path: string) {
    this.path = path;
    mkdirSync(join(path, 'pack'), { recursive: true });
  }

  /** Call this after each fetch. */
  async loadNew(catFile: CatFile): Promise<void> {
    const listing = await catFile(['--batch-check', '--batch-all-objects', '--unordered']);
    const lines = listing.toString().split('\n').filter(Boolean);
    const added = lines.map(parseHeader).filter(({ id }) => !this.has(id));
    const wanted = added.filter(({ type, size }) => type !== 'blob' && size <= maxObjectBytes).map(({ id }) => id);
    for (const [id, object] of await readObjects(catFile, wanted)) this.#loaded.set(id, object);
    for (const { id, size } of added) this.#sizes.set(id, size);
  }

  has(id: string): boolean {
    return this.#sizes.has(id);
  }

  /** Throws if the object is missing, or too large to read. `name` identifies it in the error. */
  sizeOf(id: string, name: string): number {
    const size = this.#sizes.get(id);
    if (size === undefined) throw damaged(`${name} is missing.`);
    checkSize(size, name);
    return size;
  }

  /** A commit, tree or tag. Undefined for a blob. */
  get(id: string): GitObject | undefined {
    this.sizeOf(id, `The object ${id}`);
    return this.#loaded.get(id);
  }

  tree(id: string): Tree {
    if (id === emptyTreeId) return new Map();
    return this.#trees.recall(id, () => {
      const object = this.get(id);
      if (object?.type !== 'tree') throw damaged(`The object ${id} is not a tree.`);
      return decodeTree(object.content);
    });
  }
}

/** Reads objects that have been fetched, with one process. */
export async function readObjects(catFile: CatFile, ids: readonly string[]): Promise<Map<string, GitObject>> {
  const objects = new Map<string, GitObject>();
  if (ids.length === 0) return objects;
  const output = await catFile(['--batch', '--buffer'], `${[...new Set(ids)].join('\n')}\n`);
  // Each object is a header line, the content and a line break.
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf('\n', at) + 1;
    const { id, type, size } = parseHeader(output.toString('latin1', at, start - 1));
    objects.set(id, { type, content: output.subarray(start, start + size) });
    at = start + size + 1;
  }
  return objects;
}

function parseHeader(line: string): { id: string; type: ObjectType; size: number } {
  const [id = '', type, size] = line.split(' ');
  if (size === undefined) throw damaged(`The object ${id} is missing.`);
  return { id, type: type as ObjectType, size: Number(size) };
}
