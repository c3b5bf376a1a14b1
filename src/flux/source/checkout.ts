import { posix } from 'node:path';
import type { TreeEntry } from '../../git/types.js';
import { cleanPath, isWithin } from '../../spec/repository-path.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import type { Tree } from '../world.js';
import type { Origin } from './trees.js';
import { parentOf, readFrom } from './trees.js';

/** A folder that another repository fills: a submodule, or an included GitRepository. */
export interface Mount {
  /** Changes when the contents do. */
  readonly id: string;
  /** Where the contents are. Undefined if they cannot be read. */
  open(): Promise<Origin | undefined>;
}

export interface Mounts {
  /** By the folder that each fills. */
  readonly includes: ReadonlyMap<string, Mount>;
  submodule(path: string, commit: string): Mount;
}

export const unreadMounts: Mounts = {
  includes: new Map(),
  submodule: (_, id) => ({ id, open: async () => undefined }),
};

/**
 * The folder that source-controller packs: a sparse checkout, with its submodules and included repositories. A mount is
 * fetched only when a path leads into it. Until then, and if it cannot be read, it has the type `submodule`.
 */
export class Checkout implements Tree {
  readonly #files: Tree;
  readonly #mounts: Mounts;
  readonly #sparse: readonly string[];
  readonly #recurses: boolean;
  readonly #places = new Map<string, Promise<Origin | undefined>>();
  readonly #listings = new Map<string, Promise<Map<string, TreeEntry>>>();

  constructor(files: Tree, source: KubeObject, mounts: Mounts) {
    this.#files = files;
    this.#mounts = mounts;
    this.#sparse = listAt(source, 'spec', 'sparseCheckout').map((folder) => String(folder).replace(/^\.\//, ''));
    this.#recurses = valueAt(source, 'spec', 'recurseSubmodules') === true;
  }

  async list(folder: string): Promise<TreeEntry[]> {
    return [...(await this.#listing(folder)).values()];
  }

  async entry(path: string): Promise<TreeEntry | undefined> {
    const top = this.#mounts.includes.get('');
    const found: TreeEntry | undefined =
      path === ''
        ? { name: '', type: top ? 'submodule' : 'folder', id: top?.id ?? '' }
        : (await this.#listing(parentOf(path))).get(posix.basename(path));
    if (found?.type !== 'submodule') return found;
    const place = await this.#placeOf(path);
    const isOpen = place && (await place.tree.entry(place.path))?.type === 'folder';
    return isOpen ? { ...found, type: 'folder' } : found;
  }

  async read(paths: readonly string[]): Promise<Map<string, Buffer>> {
    const places = await Promise.all(paths.map((path) => this.#placeOf(path)));
    return readFrom(new Map(paths.flatMap((path, index) => (places[index] ? [[path, places[index]]] : []))));
  }

  /** go-git compares the start of a path as text, so `apps` also brings `apps-old`. */
  isInSparse(path: string, isFolder: boolean): boolean {
    const brings = (folder: string): boolean => path.startsWith(folder) || (isFolder && folder.startsWith(`${path}/`));
    return this.#sparse.length === 0 || this.#sparse.some(brings);
  }

  /** A folder of the sparse checkout that the revision lacks. The source then fails, and keeps its last artifact. */
  async missingSparseFolder(): Promise<string | undefined> {
    for (const folder of this.#sparse) {
      const path = cleanPath(folder);
      if (!(await this.#files.entry(path)) || !this.isInSparse(path, true)) return folder;
    }
    return undefined;
  }

  /** The tree that holds a path. Undefined within a mount that cannot be read. */
  #placeOf(path: string): Promise<Origin | undefined> {
    return remember(this.#places, path, async () => {
      const included = this.#mounts.includes.get(path);
      if (included) return included.open();
      if (path === '') return { tree: this.#files, path };
      const above = await this.#placeOf(parentOf(path));
      if (above?.tree !== this.#files) return above && { ...above, path: posix.join(above.path, posix.basename(path)) };
      const entry = this.#recurses ? (await this.#listing(parentOf(path))).get(posix.basename(path)) : undefined;
      return entry?.type === 'submodule' ? this.#mounts.submodule(path, entry.id).open() : { tree: this.#files, path };
    });
  }

  #listing(folder: string): Promise<Map<string, TreeEntry>> {
    return remember(this.#listings, folder, async () => {
      const place = await this.#placeOf(folder);
      const entries = new Map<string, TreeEntry>();
      for (const { name, type, id } of (await place?.tree.list(place.path)) ?? []) {
        const isOwn = place?.tree === this.#files;
        if (type === 'symlink' || (isOwn && !this.isInSparse(posix.join(folder, name), type === 'folder'))) continue;
        entries.set(name, { name, id, type: type === 'submodule' && isOwn && !this.#recurses ? 'folder' : type });
      }
      for (const [path, { id }] of this.#mounts.includes) {
        const [name, ...deeper] = isWithin(path, folder) ? posix.relative(folder, path).split('/') : [];
        if (name) entries.set(name, { name, id, type: deeper.length > 0 ? 'folder' : 'submodule' });
      }
      return entries;
    });
  }
}

/** The GitRepository that would fetch a submodule of `parent`, given the text of its .gitmodules. */
export function submoduleSource(
  parent: KubeObject,
  gitmodules: string,
  path: string,
  commit: string,
): KubeObject | undefined {
  const setting = (section: string, key: string): string | undefined =>
    new RegExp(`^[ \\t]*${key}[ \\t]*=(.*)`, 'm')
      .exec(section)?.[1]
      ?.trim()
      .replace(/^"(.*)"$/, '$1');
  const section = gitmodules.split(/^[ \t]*\[/m).find((each) => setting(each, 'path') === path);
  const given = section && setting(section, 'url')?.replace(/^([\w.-]+@[\w.-]+):\/?/, 'ssh://$1/');
  const base = `${textAt(parent, 'spec', 'url')?.replace(/\/$/, '')}/`;
  if (!given || !URL.canParse(given, base) || !URL.canParse(base)) return undefined;
  const [url, home] = [new URL(given, base), new URL(base)];
  // A login goes only to the server that it is for.
  const isHome = url.protocol === home.protocol && url.host === home.host;
  const secretRef = isHome ? valueAt(parent, 'spec', 'secretRef') : undefined;
  return { ...parent, spec: { url: url.href, ref: { commit }, recurseSubmodules: true, secretRef } };
}
