import { FluxstrapError } from '../../support/errors.js';
import type { TreeEntry } from '../types.js';
import { damaged, type GitObject, idBytes } from './object.js';

export interface Node {
  readonly mode: number;
  readonly id: string;
}

/** Keyed by a name's bytes, one character each, so that names that are not UTF-8 survive an edit. */
export type Tree = ReadonlyMap<string, Node>;

export interface Trees {
  tree(id: string): Tree;
}

/** Where a path lookup ended: at the path, or at an entry that blocks it. */
export interface Found extends Omit<TreeEntry, 'name'> {
  readonly path: string;
}

export const folderMode = 0o40000;
export const emptyTreeId = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';

export function find(trees: Trees, root: string, path: string): Found | undefined {
  let found: Found = { path: '', type: 'folder', id: root };
  for (const name of path ? path.split('/') : []) {
    if (found.type !== 'folder') break;
    const node = trees.tree(found.id).get(keyOf(name));
    if (!node) return undefined;
    found = { path: found.path ? `${found.path}/${name}` : name, type: typeOf(node), id: node.id };
  }
  return found;
}

export function entriesOf(tree: Tree): TreeEntry[] {
  return [...tree].map(([key, node]) => ({
    name: Buffer.from(key, 'latin1').toString(),
    type: typeOf(node),
    id: node.id,
  }));
}

export function keyOf(name: string): string {
  return Buffer.from(name).toString('latin1');
}

export function typeOf({ mode }: Node): TreeEntry['type'] {
  const kind = mode & 0o170000;
  if (kind === folderMode) return 'folder';
  if (kind === 0o120000) return 'symlink';
  return kind === 0o100000 ? 'file' : 'submodule';
}

export function notAFile(path: string, obstacle: Omit<Found, 'id'>): FluxstrapError {
  const summary =
    obstacle.path === path
      ? `${path || 'The root'} in the repository is a ${obstacle.type}, not a regular file`
      : `The path ${path} in the repository passes through ${obstacle.path}, which is a ${obstacle.type}`;
  return new FluxstrapError('invalid-input', { summary, remedy: 'Move it out of the way, or choose another path.' });
}

export function decodeTree(content: Buffer): Tree {
  const tree = new Map<string, Node>();
  for (let at = 0; at < content.length; ) {
    const space = content.indexOf(' ', at);
    const nameEnd = content.indexOf(0, at);
    const end = nameEnd + 1 + idBytes;
    if (space < 0 || nameEnd < space || end > content.length) throw damaged('A tree ends within an entry.');
    tree.set(content.toString('latin1', space + 1, nameEnd), {
      mode: Number.parseInt(content.toString('latin1', at, space), 8),
      id: content.toString('hex', nameEnd + 1, end),
    });
    at = end;
  }
  return tree;
}

export function encodeTree(tree: Tree): GitObject {
  // Git sorts a folder as if its name ended in a slash.
  const rows = [...tree]
    .map(([key, node]) => ({
      rank: typeOf(node) === 'folder' ? `${key}/` : key,
      bytes: `${node.mode.toString(8)} ${key}\0${Buffer.from(node.id, 'hex').toString('latin1')}`,
    }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1));
  return { type: 'tree', content: Buffer.from(rows.map(({ bytes }) => bytes).join(''), 'latin1') };
}
