import { posix } from 'node:path';
import type { TreeEntry } from '../../git/types.js';
import { checkExtent, inMemory } from '../../manifests/files.js';
import { sha256 } from '../../support/digest.js';
import { remember } from '../../support/remember.js';
import { mergeMaps, readValues } from '../helm/values.js';
import type { Tree } from '../world.js';
import type { Origin } from './trees.js';
import { parentOf, readFile, readFrom } from './trees.js';

/** The folder into which a generator copies. It notes where each file comes from, and reads none until it is asked to. */
export class Staging implements Tree {
  readonly #folders = new Map<string, Map<string, TreeEntry>>();
  readonly #origins = new Map<string, Origin>();

  async entry(path: string): Promise<TreeEntry | undefined> {
    if (path === '') return { name: '', type: 'folder', id: '' };
    return this.#folders.get(parentOf(path))?.get(posix.basename(path));
  }

  async list(folder: string): Promise<TreeEntry[]> {
    return [...(this.#folders.get(folder)?.values() ?? [])];
  }

  read(paths: readonly string[]): Promise<Map<string, Buffer>> {
    const origins = paths.flatMap((path) => {
      const origin = this.#origins.get(path);
      return origin ? [[path, origin] as const] : [];
    });
    return readFrom(new Map(origins));
  }

  /** With `merges`, a YAML file that is there already keeps the values that the new one lacks. */
  async copyFile(origin: Origin, { type, id }: TreeEntry, target: string, merges: boolean): Promise<void> {
    const existing = merges ? await readFile(this, target) : undefined;
    if (!existing) return this.#add(target, type, id, origin);
    const added = await readFile(origin.tree, origin.path);
    const merged = JSON.stringify(
      mergeMaps(readValues(String(existing), target), readValues(String(added), origin.path)),
    );
    this.#add(target, 'file', sha256(merged), {
      tree: inMemory(new Map([[target, Buffer.from(merged)]])),
      path: target,
    });
  }

  async copyFolder({ tree, path }: Origin, target: string, isExcluded: (path: string) => boolean): Promise<void> {
    this.#add(target, 'folder', '');
    for (const { name, type, id } of await tree.list(path)) {
      const [origin, place] = [{ tree, path: posix.join(path, name) }, posix.join(target, name)];
      if (isExcluded(origin.path)) continue;
      if (type === 'folder') await this.copyFolder(origin, place, isExcluded);
      else this.#add(place, type, id, origin);
    }
  }

  #add(path: string, type: TreeEntry['type'], id: string, origin?: Origin): void {
    if (path === '') return;
    checkExtent('The generated artifact', this.#origins.size + this.#folders.size, path.split('/').length);
    if (!this.#folders.has(parentOf(path))) this.#add(parentOf(path), 'folder', '');
    const name = posix.basename(path);
    remember(this.#folders, parentOf(path), () => new Map()).set(name, { name, type, id });
    if (origin) this.#origins.set(path, origin);
  }
}
