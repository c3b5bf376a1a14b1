import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { damaged, type GitObject } from './object.js';
import { Pack } from './pack.js';
import { decodeTree, emptyTreeId, type Tree, type Trees } from './tree.js';

const maxCachedEntries = 100_000;

/** The object folder that fetches fill with packs. Reading from it never starts a program or a request. */
export class FetchedObjects implements Trees {
  readonly path: string;
  readonly #packs = new Map<string, Pack>();
  readonly #trees = new Map<string, Tree>();
  #cachedEntries = 0;

  constructor(path: string) {
    this.path = path;
    mkdirSync(join(path, 'pack'), { recursive: true });
  }

  findNewPacks(): void {
    for (const name of readdirSync(join(this.path, 'pack'))) {
      if (!/^pack-.*\.idx$/.test(name) || this.#packs.has(name)) continue;
      this.#packs.set(name, new Pack(join(this.path, 'pack', name)));
    }
  }

  has(id: string): boolean {
    return this.#locate(id) !== undefined;
  }

  /** `name` identifies the object in errors. */
  read(id: string, name = `The object ${id}`): GitObject {
    const place = this.#locate(id);
    if (!place) throw damaged(`${name} is missing.`);
    return place.pack.read(place.offset, name);
  }

  tree(id: string): Tree {
    if (id === emptyTreeId) return new Map();
    const cached = this.#trees.get(id);
    if (cached) return cached;
    if (this.#cachedEntries > maxCachedEntries) {
      this.#trees.clear();
      this.#cachedEntries = 0;
    }
    const tree = decodeTree(this.read(id).content);
    this.#trees.set(id, tree);
    this.#cachedEntries += tree.size;
    return tree;
  }

  #locate(id: string): { pack: Pack; offset: number } | undefined {
    for (const pack of this.#packs.values()) {
      const offset = pack.offsetOf(id);
      if (offset !== undefined) return { pack, offset };
    }
    return undefined;
  }
}
