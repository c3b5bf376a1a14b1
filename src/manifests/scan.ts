import { posix } from 'node:path';
import { FluxstrapError } from '../support/errors.js';
import { checkExtent, type FileSource, nameOf } from './files.js';

const kustomizationNames = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** The path of a folder's kustomization file, under any of its three names. */
export async function findKustomization(files: FileSource, folder: string): Promise<string | undefined> {
  const found = (await files.list(folder)).filter(({ name }) => kustomizationNames.includes(name));
  const [first, second] = found.filter(({ type }) => type !== 'folder');
  if (first && second) {
    throw new FluxstrapError('manifests', {
      summary: `${nameOf(folder)} has both ${first.name} and ${second.name}`,
      remedy: 'Keep one; kustomize refuses to choose.',
    });
  }
  if (!first || first.type === 'file') return first && posix.join(folder, first.name);
  throw new FluxstrapError('manifests', {
    summary: `${posix.join(folder, first.name)} is a ${first.type}`,
    remedy: 'Replace it with an ordinary file.',
  });
}

export interface Found {
  readonly path: string;
  readonly type: 'file' | 'folder' | 'submodule';
}

/**
 * What Flux considers under a folder that has no kustomization, in its order: the files, and the folders that
 * have a kustomization, which stand for everything in them.
 */
export async function scanFolder(files: FileSource, root: string): Promise<Found[]> {
  const found: Found[] = [];
  let paths = 0;
  const visit = async (folder: string, level: number): Promise<void> => {
    const entries = await files.list(folder);
    if (level > 0 && entries.some(({ name, type }) => type === 'file' && kustomizationNames.includes(name))) {
      found.push({ path: folder, type: 'folder' });
      return;
    }
    paths += entries.length;
    checkExtent(root, paths, level);
    for (const { name, type } of entries.toSorted((a, b) => Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)))) {
      const path = posix.join(folder, name);
      if (type === 'file' || type === 'submodule') found.push({ path, type });
      if (type === 'folder') await visit(path, level + 1);
    }
  };
  if ((await files.entry(root))?.type === 'folder') await visit(root, 0);
  return found;
}
