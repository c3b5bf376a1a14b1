import { gitRepositories, isKind, kustomizations } from '../../../flux/objects.js';
import { versionOfComponents } from '../../../manifests/recover.js';
import type { InstallSpec } from '../../../spec/install.js';
import { listAt, textAt, valueAt } from '../../../support/data.js';
import type { Files } from '../../model/prior.js';
import type { GitSettings, Settings } from '../../render/settings.js';
import { componentSettings } from '../../render/settings.js';
import { filePaths, objectsIn } from './files.js';

/** The options that the generated files were rendered with, as they are before any patch. */
export function settingsIn(spec: InstallSpec, files: Files): { install: Settings; git: GitSettings } | undefined {
  const paths = filePaths(spec);
  const sync = objectsIn(files, paths.sync);
  const [source, root] = [gitRepositories, kustomizations].map((kind) => sync.find((object) => isKind(object, kind)));
  const settings = componentSettings(objectsIn(files, paths.components), root);
  if (!settings || !source || !root) return undefined;
  const field = (...path: string[]): string | undefined => textAt(source, 'spec', ...path);
  const sparse = listAt(source, 'spec', 'sparseCheckout').map(String);
  const install = {
    version: versionOfComponents(files.get(paths.components) ?? ''),
    ...settings,
    path: (textAt(root, 'spec', 'path') ?? '').replace(/^\.\//, ''),
    interval: field('interval'),
    secretName: field('secretRef', 'name'),
    recurseSubmodules: valueAt(source, 'spec', 'recurseSubmodules') === true || undefined,
    sparseCheckout: sparse.length > 0 ? sparse : undefined,
    gitRepositoryName: source.metadata.name,
    kustomizationName: root.metadata.name,
  };
  return { install, git: { url: field('url'), branch: field('ref', 'branch'), provider: field('provider') } };
}
