import { posix } from 'node:path';
import { kustomizationFile } from '../spec/flux.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import type { Operation } from '../support/operation.js';
import { checkAliasExpansion } from './aliases.js';
import { type FileSource, nameOf, withFiles } from './files.js';
import { gatherFiles } from './gather.js';
import { listResources, renderKustomization } from './kustomization.js';
import type { RemoteBases } from './kustomize.js';
import { runKustomize } from './kustomize.js';
import { parseObjects } from './objects.js';
import { buildPlain } from './plain-build.js';
import { findKustomization } from './scan.js';

export { type FileSource, withFiles } from './files.js';

/**
 * The objects that Flux would apply for a folder, in no particular order. A folder without a kustomization is
 * built as if it had the one that the flux CLI would write.
 */
export async function buildFolder(
  files: FileSource,
  folder: string,
  operation: Operation,
  remoteBases: RemoteBases = 'as-user',
): Promise<KubeObject[]> {
  if ((await files.entry(folder))?.type !== 'folder') {
    throw new FluxstrapError('manifests', { summary: `The repository has no folder ${nameOf(folder)}` });
  }
  const path = await findKustomization(files, folder);
  if (!path) {
    const resources = await listResources(files, folder);
    const implied = new Map([[posix.join(folder, kustomizationFile), renderKustomization(resources)]]);
    return resources.length > 0 ? buildFolder(withFiles(files, implied), folder, operation, remoteBases) : [];
  }
  const contents = await gatherFiles(files, path, operation.signal, remoteBases !== 'never');
  const plain = buildPlain(contents, path);
  if (plain) return plain;
  checkAliasExpansion(contents);
  const output = await runKustomize(contents, folder, operation, remoteBases);
  return parseObjects(output, `The build of ${nameOf(folder)}`);
}
