import { posix } from 'node:path';
import { componentsFile, syncFile } from '../spec/flux.js';
import { checkExtent, type FileSource, readInto, resolvePath } from './files.js';
import { referencesOf, valuesIn } from './references.js';
import { findKustomization, scanFolder } from './scan.js';

const generatedFiles = [componentsFile, syncFile];

/**
 * Whether a Flux Kustomization with the path `root` would reach `folder`: through the references of its
 * kustomization, or by kustomize-controller's scan if it has none. Listing both generated files counts too.
 */
export async function includesFolder(files: FileSource, root: string, folder: string): Promise<boolean> {
  if (await scanLeadsTo(files, root, folder)) return true;
  if ((await files.entry(root))?.type !== 'folder') return false;

  const reached = new Set<string>();
  const contents = new Map<string, Buffer>();
  let paths = (await findKustomization(files, root)) ? [root] : (await scanFolder(files, root)).map(({ path }) => path);
  for (let level = 0; paths.length > 0; level++) {
    const fresh = [...new Set(paths)].filter((path) => !reached.has(path));
    for (const path of fresh) reached.add(path);
    if (reached.has(folder) || generatedFiles.every((name) => reached.has(posix.join(folder, name)))) return true;
    checkExtent(root, reached.size, level);

    const kustomizations: string[] = [];
    for (const path of fresh) {
      const kustomization = (await files.entry(path))?.type === 'folder' && (await findKustomization(files, path));
      if (kustomization) kustomizations.push(kustomization);
    }
    await readInto(contents, files, kustomizations);
    paths = kustomizations.flatMap((path) => resourcesOf(path, String(contents.get(path))));
  }
  return false;
}

/** The usual layout, answered without looking at the rest of the repository. */
async function scanLeadsTo(files: FileSource, root: string, folder: string): Promise<boolean> {
  if (root !== '' && !`${folder}/`.startsWith(`${root}/`)) return false;
  for (let path = folder; path !== root; ) {
    path = resolvePath(path, '..') ?? root;
    if ((await files.entry(path))?.type === 'folder' && (await findKustomization(files, path))) return false;
  }
  return true;
}

function resourcesOf(path: string, text: string): string[] {
  const folder = resolvePath(path, '..') ?? '';
  return valuesIn(text, path)
    .flatMap(referencesOf)
    .filter(({ role }) => role === 'resource')
    .flatMap(({ target }) => resolvePath(folder, target) ?? []);
}
