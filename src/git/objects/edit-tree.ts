import { FluxstrapError } from '../../support/errors.js';
import type { Move } from '../types.js';
import type { NewObjects } from './new-objects.js';
import { emptyTreeId, find, folderMode, keyOf, notAFile, type Tree, typeOf } from './tree.js';

/** The blob id that each path is to have; null removes the file. */
export type Writes = ReadonlyMap<string, string | null>;

const newModes = { file: 0o100644, folder: folderMode };
const maxPathLength = 4096;

/** Returns the id of the new root. Files keep their modes, and emptied folders vanish. */
export function editTree(trees: NewObjects, root: string, writes: Writes): string {
  for (const path of writes.keys()) checkPath(path);
  return trees.addTree(editFolder(trees, root, '', writes, 'file'));
}

/** Returns the id of the new root. The folder keeps its id, so none of its files is read. */
export function moveFolder(trees: NewObjects, root: string, { from, to }: Move): string {
  checkPath(to);
  const folder = find(trees, root, from);
  if (folder?.path !== from || folder.type !== 'folder') {
    throw new FluxstrapError('git', {
      summary: `The folder ${from} is no longer there to be moved`,
      remedy: 'Run again.',
    });
  }
  const writes = new Map<string, string | null>().set(from, null).set(to, folder.id);
  return trees.addTree(editFolder(trees, root, '', writes, 'folder'));
}

/**
 * `type` says what the ids in `writes` are. Removals come first and writes last, so that one edit can turn a file into a
 * folder or a folder into a file.
 */
function editFolder(trees: NewObjects, id: string, prefix: string, writes: Writes, type: 'file' | 'folder'): Tree {
  const tree = new Map(trees.tree(id));
  const { entries, folders } = byFirstName(writes, prefix);
  const setEntry = (name: string, object: string | null): void => {
    const old = tree.get(keyOf(name));
    if (old && typeOf(old) !== type) throw notAFile(prefix + name, { path: prefix + name, type: typeOf(old) });
    if (object) tree.set(keyOf(name), { mode: old?.mode ?? newModes[type], id: object });
    else tree.delete(keyOf(name));
  };

  for (const [name, object] of entries) if (!object) setEntry(name, object);
  for (const [name, inner] of folders) {
    const old = tree.get(keyOf(name));
    if (old && typeOf(old) !== 'folder') {
      const written = [...inner].find(([, blob]) => blob);
      if (written) throw notAFile(written[0], { path: prefix + name, type: typeOf(old) });
      continue;
    }
    const folder = editFolder(trees, old?.id ?? emptyTreeId, `${prefix}${name}/`, inner, type);
    if (folder.size) tree.set(keyOf(name), { mode: folderMode, id: trees.addTree(folder) });
    else tree.delete(keyOf(name));
  }
  for (const [name, object] of entries) if (object) setEntry(name, object);
  return tree;
}

function byFirstName(writes: Writes, prefix: string): { entries: Writes; folders: ReadonlyMap<string, Writes> } {
  const entries = new Map<string, string | null>();
  const folders = new Map<string, Map<string, string | null>>();
  for (const [path, blob] of writes) {
    const [name = '', ...rest] = path.slice(prefix.length).split('/');
    if (rest.length) folders.set(name, (folders.get(name) ?? new Map()).set(path, blob));
    else entries.set(name, blob);
  }
  return { entries, folders };
}

/** A tree with such a name cannot be checked out, which would break the branch for everybody. */
function checkPath(path: string): void {
  const forbidden = /^\.{0,2}$|(^|\\)(\.git|git~1)[. ]*($|[\\:])|\0/i;
  // Some file systems ignore invisible characters, so Git looks through them too.
  const names = path.replace(/\p{Cf}/gu, '').split('/');
  if (path.length <= maxPathLength && !names.some((name) => forbidden.test(name))) return;
  throw new FluxstrapError('invalid-input', {
    summary: `Git cannot hold a file at ${JSON.stringify(path.slice(0, 200))}`,
    remedy: `Use a relative path of at most ${maxPathLength} characters, without ".", ".." or ".git" as a part.`,
  });
}
