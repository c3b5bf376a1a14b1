import { isKind, kustomizations, pathOf, sourceOf } from '../../../flux/objects.js';
import { secretRefOf } from '../../../flux/source/origin.js';
import { gitFields } from '../../../spec/git.js';
import { installFields, resolveInstall } from '../../../spec/install.js';
import { checkedFields } from '../../../spec/read-fields.js';
import { cleanPath } from '../../../spec/repository-path.js';
import type { Spec } from '../../../spec/spec.js';
import { textAt } from '../../../support/data.js';
import { FluxstrapError } from '../../../support/errors.js';
import { guardManager, wrongMethodError } from '../../guards/owner.js';
import { isDirect } from '../../model/annotations.js';
import type { ClusterRead } from '../../model/connections.js';
import { enforce } from '../../model/finding.js';
import { findSyncingKustomization } from '../../model/roots.js';
import { getServed, nothingToImport, readInstance, readVariables } from '../../observe/cluster.js';
import type { Discovered } from '../../render/settings.js';
import type { Readers } from '../model/connections.js';
import { recordedNames } from '../render/extra-files.js';
import { defaultKustomization, filePaths, objectsIn, readFiles } from '../render/files.js';
import { settingsIn } from '../render/settings.js';

/** Completes the spec with the path and the Secret that the cluster syncs with, and with `followsBranch` the branch. */
export async function locateInstall({ cluster }: ClusterRead, spec: Spec, followsBranch: boolean): Promise<Spec> {
  const { namespace } = spec.install;
  const instance = await readInstance(cluster, namespace);
  enforce(guardManager(instance.controllers));
  if (instance.controllers.some(isDirect)) enforce([wrongMethodError('install', cluster.server, 'import')]);
  const root = findSyncingKustomization(instance);
  if (root) {
    const source = await getServed(cluster, sourceOf(root));
    const located = { namespace, path: pathOf(root), secretName: source && secretRefOf(source)?.metadata.name };
    const branch = (followsBranch && textAt(source, 'spec', 'ref', 'branch')) || spec.git.branch;
    const git = checkedFields({ branch: gitFields.branch }, { branch });
    return { ...spec, git: { ...spec.git, ...git }, install: resolveInstall(checkedFields(installFields, located)) };
  }
  throw await nothingToImport(cluster, `No Flux in the namespace ${namespace} syncs itself from Git`);
}

/** Reads the settings from the generated files, as the live objects show them only through the user's patches. */
export async function discover({ spec, cluster, branch, operation }: Readers): Promise<Discovered> {
  const paths = filePaths(spec.install);
  const files = await readFiles(await branch.snapshot(operation, { notBefore: 0 }), spec.install, []);
  const settings = settingsIn(spec.install, files);
  const root = objectsIn(files, paths.sync).find((object) => isKind(object, kustomizations));
  if (!settings || !root) {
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
  const spelled = settings.install.path ?? '';
  const install = {
    ...settings.install,
    namespace: spec.install.namespace,
    path: (cleanPath(spelled) === spec.install.syncFolder ? spelled : spec.install.syncFolder) || undefined,
    extraFiles: extras.length > 0 ? Object.fromEntries(extras) : undefined,
    variables: await readVariables(cluster, root),
    kustomizationOverride: kustomization === defaultKustomization ? undefined : kustomization,
  };
  return { install, git: { ...settings.git, branch: spec.git.branch } };
}
