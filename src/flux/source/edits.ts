import { posix } from 'node:path';
import { blobOf, idOf } from '../../git/objects/object.js';
import type { Edit, Snapshot, TreeEntry } from '../../git/types.js';
import { withFiles } from '../../manifests/files.js';
import type { Tree } from '../world.js';

/** A commit's files as they will be once `edits` are committed. A file that equals one of `guesses` needs no download. */
export function withEdits(snapshot: Snapshot, edits: Edit['files'], guesses: readonly string[] = []): Tree {
  // Hashed once: Flux's components are large, and a forecast makes hundreds of reads.
  let guessesById: Map<string, string> | undefined;
  const read = async (paths: readonly string[]): Promise<Map<string, Buffer>> => {
    const entries = await Promise.all(paths.map((path) => snapshot.entry(path)));
    guessesById ??= new Map(guesses.map((text) => [idOf(blobOf(text)), text]));
    return snapshot.read(
      paths,
      entries.flatMap((entry) => guessesById?.get(entry?.id ?? '') ?? []),
    );
  };
  const files = withFiles({ entry: (path) => snapshot.entry(path), list: (path) => snapshot.list(path), read }, edits);
  const withId = async (path: string, type: TreeEntry['type']): Promise<TreeEntry> => {
    const edited = edits.get(path);
    const id = typeof edited === 'string' ? idOf(blobOf(edited)) : ((await snapshot.entry(path))?.id ?? '');
    return { name: posix.basename(path), type, id };
  };
  return {
    read: files.read,
    async entry(path) {
      const found = await files.entry(path);
      return found && withId(path, found.type);
    },
    async list(folder) {
      const listed = new Map((await snapshot.list(folder)).map((entry) => [entry.name, entry]));
      const entries = (await files.list(folder)).map(({ name, type }) => {
        const [path, known] = [posix.join(folder, name), listed.get(name)];
        return known?.type === type && !edits.has(path) ? known : withId(path, type);
      });
      return Promise.all(entries);
    },
  };
}
