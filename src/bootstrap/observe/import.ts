import type { ClusterReader } from '../../cluster/client.js';
import { parseObjects } from '../../manifests/objects.js';
import { versionOfComponents } from '../../manifests/recover.js';
import { cleanPath } from '../../spec/repository-path.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { guardManager } from '../guards/owner.js';
import { enforce } from '../model/finding.js';
import {
  anyFlux,
  deployments,
  gitRepositories,
  isKind,
  kustomizations,
  labelOf,
  pathOf,
  sourceOf,
} from '../model/flux-objects.js';
import { findSyncer } from '../model/roots.js';
import { recordedNames } from '../render/extra-files.js';
import { defaultKustomization, filePaths, readFiles } from '../render/files.js';
import { componentSettings, type Settings } from '../render/settings.js';
import type { ClusterRead, Reader } from '../run.js';
import { getServed, survey } from './cluster.js';
import { readVariables } from './variables.js';

/** The path that the Flux in a namespace syncs, and the Secret that it does so with. */
export async function locateInstall({ cluster }: ClusterRead, namespace: string): Promise<Settings> {
  const known = await survey(cluster, namespace);
  enforce(guardManager(known.controllers));
  const root = findSyncer(known);
  if (root) {
    const source = await getServed(cluster, sourceOf(root));
    return { namespace, path: pathOf(root), secretName: textAt(source, 'spec', 'secretRef', 'name') };
  }
  const instances = await fluxInstances(cluster);
  throw new FluxstrapError('refused', {
    summary: `No Flux in the namespace ${namespace} syncs itself from Git`,
    detail: `The ID to import is Flux's namespace. On ${cluster.server}, ${instances.length > 0 ? `Flux runs in: ${instances.join(', ')}` : 'no Flux runs'}.`,
    remedy: 'Check the ID and the cluster. An apply without an import also adopts whatever is there.',
  });
}

/** The namespaces in which a Flux runs. */
export async function fluxInstances(cluster: ClusterReader): Promise<string[]> {
  const controllers = await cluster.list(deployments, { labelSelector: anyFlux, metadataOnly: true });
  return [...new Set(controllers.flatMap((each) => labelOf(each, 'instance') ?? each.metadata.namespace ?? []))];
}

/** Reads the settings from the generated files, as the live objects show them only through the user's patches. */
export async function discover({ spec, cluster, branch, operation }: Reader): Promise<Settings> {
  const paths = filePaths(spec.install);
  const files = await readFiles(await branch.snapshot(operation), spec.install, []);
  const [components, sync] = [paths.components, paths.sync].map((path) => parseObjects(files.get(path) ?? '', path));
  const settings = componentSettings(components ?? []);
  const source = sync?.find((object) => isKind(object, gitRepositories));
  const root = sync?.find((object) => isKind(object, kustomizations));
  if (!settings || !source || !root) {
    throw new FluxstrapError('refused', {
      summary: `${spec.install.fluxFolder} on the branch ${spec.git.branch} does not hold Flux's generated files`,
      remedy: 'Check `git.url` and `git.branch`. An apply without an import writes the files.',
    });
  }
  const kustomization = files.get(paths.kustomization);
  const extras = recordedNames(spec.install, files).map((name) => [
    name,
    files.get(cleanPath(spec.install.fluxFolder, name)) ?? '',
  ]);
  const sparse = listAt(source, 'spec', 'sparseCheckout').map(String);
  const spelled = (textAt(root, 'spec', 'path') ?? '').replace(/^\.\//, '');
  return {
    ...settings,
    namespace: spec.install.namespace,
    version: versionOfComponents(files.get(paths.components) ?? ''),
    path: (cleanPath(spelled) === spec.install.syncFolder ? spelled : spec.install.syncFolder) || undefined,
    interval: textAt(source, 'spec', 'interval'),
    secretName: textAt(source, 'spec', 'secretRef', 'name'),
    recurseSubmodules: valueAt(source, 'spec', 'recurseSubmodules') === true || undefined,
    sparseCheckout: sparse.length > 0 ? sparse : undefined,
    gitRepositoryName: source.metadata.name,
    kustomizationName: root.metadata.name,
    extraFiles: extras.length > 0 ? Object.fromEntries(extras) : undefined,
    variables: await readVariables(cluster, root),
    kustomizationOverride: kustomization === defaultKustomization ? undefined : kustomization,
  };
}
