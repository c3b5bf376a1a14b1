import { posix } from 'node:path';
import type { TreeEntry } from '../../git/types.js';
import { checkExtent, inMemory } from '../../manifests/files.js';
import { cleanPath } from '../../spec/repository-path.js';
import { messageOf } from '../../support/errors.js';
import { remember } from '../../support/remember.js';
import { Unrendered } from '../unrendered.js';
import type { Tree } from '../world.js';

/** Helpers for the files of a source. */

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}

/** A path as Flux resolves it against the top of an artifact, which it cannot leave. */
export function pathWithin(...parts: readonly string[]): string {
  return cleanPath(posix.join('/', ...parts));
}

/** Everything in a folder at any depth, by its path from the top of the tree. No file is read. */
export async function entriesBelow(tree: Tree, folder: string): Promise<Map<string, TreeEntry>> {
  const found = new Map<string, TreeEntry>();
  const visit = async (parent: string, level: number): Promise<void> => {
    checkExtent(folder, found.size, level);
    for (const entry of await tree.list(parent)) {
      found.set(posix.join(parent, entry.name), entry);
      if (entry.type === 'folder') await visit(posix.join(parent, entry.name), level + 1);
    }
  };
  await visit(folder, 0);
  return found;
}

export async function readFile(tree: Tree, path: string): Promise<Buffer | undefined> {
  return (await tree.entry(path))?.type === 'file' ? (await tree.read([path])).get(path) : undefined;
}

/** A file in some tree. */
export interface Origin {
  readonly tree: Tree;
  readonly path: string;
}

/** Reads files that lie in several trees, with one request for each tree. */
export async function readFrom(origins: ReadonlyMap<string, Origin>): Promise<Map<string, Buffer>> {
  const wanted = new Map<Tree, string[]>();
  for (const { tree, path } of origins.values()) remember(wanted, tree, () => []).push(path);
  const read = new Map(
    await Promise.all([...wanted].map(async ([tree, all]) => [tree, await tree.read(all)] as const)),
  );
  return new Map(
    [...origins].flatMap(([name, { tree, path }]) => {
      const content = read.get(tree)?.get(path);
      return content ? [[name, content]] : [];
    }),
  );
}

/** The files in a .tar.gz. `name` is for the error. */
export async function unpack(archive: Buffer, name: string): Promise<Tree> {
  const { extractLayer } = await import('../../oci/layer.js');
  const { files, folders } = await extractLayer(archive).catch((error: unknown) => {
    throw new Unrendered('unknown', { summary: `${name} cannot be unpacked`, detail: messageOf(error) });
  });
  return inMemory(files, folders);
}
