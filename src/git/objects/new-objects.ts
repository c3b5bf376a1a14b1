import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { constants, deflateSync, inflateSync } from 'node:zlib';
import { type GitObject, headerOf, idOf } from './object.js';
import { decodeTree, encodeTree, type Tree, type Trees } from './tree.js';

/** The objects of one push, written as loose files on top of those that were fetched. */
export class NewObjects implements Trees {
  hasMovedFolder = false;
  readonly #path: string;
  readonly #fetched: Trees;
  readonly #written = new Set<string>();

  constructor(path: string, fetched: Trees) {
    this.#path = path;
    this.#fetched = fetched;
  }

  add(object: GitObject): string {
    const id = idOf(object);
    if (this.#written.has(id)) return id;
    const file = this.#fileOf(id);
    const bytes = Buffer.concat([headerOf(object), object.content]);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, deflateSync(bytes, { level: constants.Z_BEST_SPEED }));
    this.#written.add(id);
    return id;
  }

  addTree(tree: Tree): string {
    return this.add(encodeTree(tree));
  }

  tree(id: string): Tree {
    if (!this.#written.has(id)) return this.#fetched.tree(id);
    const bytes = inflateSync(readFileSync(this.#fileOf(id)));
    return decodeTree(bytes.subarray(bytes.indexOf(0) + 1));
  }

  #fileOf(id: string): string {
    return join(this.#path, id.slice(0, 2), id.slice(2));
  }
}
