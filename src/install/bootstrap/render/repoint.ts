import { posix } from 'node:path';
import { isScalar, parseAllDocuments } from 'yaml';
import type { Edit, Move } from '../../../git/types.js';
import { checkExtent, type FileSource, readInto } from '../../../manifests/files.js';
import { componentsFile } from '../../../spec/flux.js';
import type { InstallSpec } from '../../../spec/install.js';
import { cleanPath, isWithin } from '../../../spec/repository-path.js';
import { textAt } from '../../../support/data.js';

/** Where Flux's objects name a folder of the repository. */
const pathFields: Readonly<Record<string, readonly string[]>> = {
  Kustomization: ['spec', 'path'],
  ImageUpdateAutomation: ['spec', 'update', 'path'],
};

/** Rewrites the moved files in which a Flux object names a path in the old folder, which would no longer exist. */
export async function repointMovedPaths(moved: FileSource, move: Move, spec: InstallSpec): Promise<Edit['files']> {
  const contents = new Map<string, Buffer>();
  await readInto(contents, moved, await manifestsUnder(moved, move.to));
  const edits = new Map<string, string>();
  for (const [path, content] of contents) {
    if (!content.includes('.toolkit.fluxcd.io') || !content.includes(move.from)) continue;
    let text = content.toString();
    // From the end, so that the earlier positions stay valid.
    for (const document of [...parseAllDocuments(text)].reverse()) {
      const [, field] = Object.entries(pathFields).find(([kind]) => document.get('kind') === kind) ?? [];
      const node = field && document.errors.length === 0 && document.getIn(field, true);
      if (!isScalar(node) || !node.range || !isWithin(cleanPath(String(node.value)), move.from)) continue;
      const object: unknown = document.toJS();
      // SOPS signs the whole file.
      const isOurs = textAt(object, 'spec', 'sourceRef', 'name') === spec.gitRepositoryName && !document.has('sops');
      if (!isOurs) continue;
      const target = `./${cleanPath(move.to, posix.relative(move.from, cleanPath(String(node.value))))}`;
      text =
        text.slice(0, node.range[0]) +
        (/^[\w./-]+$/.test(target) ? target : JSON.stringify(target)) +
        text.slice(node.range[1]);
      edits.set(path, text);
    }
  }
  return edits;
}

async function manifestsUnder(files: FileSource, root: string): Promise<string[]> {
  const [folders, paths]: [string[], string[]] = [[root], []];
  for (const folder of folders) {
    for (const { name, type } of await files.list(folder)) {
      if (type === 'folder') folders.push(posix.join(folder, name));
      else if (type === 'file' && /\.ya?ml$/.test(name) && name !== componentsFile)
        paths.push(posix.join(folder, name));
    }
    checkExtent(root, folders.length + paths.length, folder.split('/').length - root.split('/').length);
  }
  return paths;
}
