import { isWithin } from '../spec/repository-path.js';
import type { Edit, Snapshot, TreeEntry } from './types.js';

/** The commit as it will be after the edit's move, if any. `to` must be absent, and neither may lie within the other. */
export function afterMove(base: Snapshot, { move }: Pick<Edit, 'move'>): Snapshot {
  if (!move) return base;
  const { from, to } = move;
  const origin = (path: string): string => (isWithin(path, to) ? from + path.slice(to.length) : path);
  const pathIn = (folder: string, name: string): string => (folder ? `${folder}/${name}` : name);

  const list = async (folder: string): Promise<TreeEntry[]> => {
    if (isWithin(folder, from)) return [];
    const names = new Set((await base.list(origin(folder))).map(({ name }) => name));
    if (folder === '' || to.startsWith(`${folder}/`))
      names.add(to.slice(pathIn(folder, '').length).split('/')[0] ?? '');
    const entries = await Promise.all([...names].map((name) => entry(pathIn(folder, name))));
    return entries.filter((each) => each !== undefined);
  };
  const entry = async (path: string): Promise<TreeEntry | undefined> => {
    if (isWithin(path, from)) return undefined;
    const [name, found] = [path.slice(path.lastIndexOf('/') + 1), await base.entry(origin(path))];
    if (to.startsWith(`${path}/`)) return { name, type: 'folder', id: `${found?.id} with ${to}` };
    // Git has no empty folders.
    if (from.startsWith(`${path}/`) && (await list(path)).length === 0) return undefined;
    return found && { ...found, name };
  };
  return {
    commit: base.commit,
    time: base.time,
    entry,
    list,
    async read(paths, guesses) {
      const present = paths.filter((path) => !isWithin(path, from));
      const contents = await base.read(present.map(origin), guesses);
      return new Map(
        present.flatMap((path) => {
          const content = contents.get(origin(path));
          return content ? [[path, content] as const] : [];
        }),
      );
    },
    untracked: () => afterMove(base.untracked(), { move }),
  };
}
