import { unlessInvalid } from '../support/errors.js';
import { type FileSource, readInto } from './files.js';
import { readManifests } from './objects.js';
import { scanFolder } from './scan.js';
import { writeYaml } from './yaml-writer.js';

export { sameMeaning } from './meaning.js';

export function renderKustomization(resources: readonly string[]): string {
  return writeYaml({ apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization', resources });
}

/**
 * What the flux CLI lists for a folder that has no kustomization, relative to it: every file that holds nothing
 * but Kubernetes objects, whatever its name, and every folder that has a kustomization.
 */
export async function listResources(files: FileSource, folder: string): Promise<string[]> {
  const found = await scanFolder(files, folder);
  const contents = new Map<string, Buffer>();
  const filePaths = found.filter(({ type }) => type === 'file').map(({ path }) => path);
  await readInto(contents, files, filePaths);
  return found
    .filter(({ path, type }) => type === 'folder' || (type === 'file' && holdsObjects(String(contents.get(path)))))
    .map(({ path }) => path.slice(folder ? folder.length + 1 : 0));
}

export function holdsObjects(text: string): boolean {
  return unlessInvalid(() => readManifests(text, 'The file')) !== undefined;
}
