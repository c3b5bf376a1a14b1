import { parseObjects } from '../manifests/objects.js';
import { versionOfComponents } from '../manifests/recover.js';
import type { Given } from '../spec/field.js';
import { coreComponents, extraComponents } from '../spec/flux.js';
import type { installFields } from '../spec/install.js';
import { cleanPath } from '../spec/repository-path.js';
import { listAt, textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import { defaultKustomization, filePaths, readFiles } from './files.js';
import {
  anyFlux,
  deployments,
  gitRepositories,
  isKind,
  kustomizations,
  labelOf,
  pathOf,
  sourceOf,
} from './flux-objects.js';
import { refuseForeign } from './guard-owner.js';
import { getServed, rootsOf, survey } from './observe.js';
import type { ClusterRun, Run } from './run.js';

export type Settings = Given<typeof installFields>;

/** The path that the Flux in a namespace syncs, and the Secret that it does so with. */
export async function locateInstall({ cluster }: ClusterRun, namespace: string): Promise<Settings> {
  const known = await survey(cluster, namespace);
  refuseForeign(known.controllers);
  const [root] = rootsOf(known, namespace);
  if (root) {
    const source = await getServed(cluster, sourceOf(root));
    return { namespace, path: pathOf(root), secretName: textAt(source, 'spec', 'secretRef', 'name') };
  }
  const controllers = await cluster.list(deployments, { labelSelector: anyFlux, metadataOnly: true });
  const instances = new Set(controllers.map((each) => labelOf(each, 'instance') ?? each.metadata.namespace));
  throw new FluxstrapError('refused', {
    summary: `No Flux in the namespace ${namespace} syncs itself from Git`,
    detail: `The ID to import is Flux's namespace. On ${cluster.server}, ${instances.size > 0 ? `Flux runs in: ${[...instances].join(', ')}` : 'no Flux runs'}.`,
    remedy: 'Check the ID and the cluster. An apply without an import also adopts whatever is there.',
  });
}

/** Reads the settings from the generated files, as the live objects show them only through the user's patches. */
export async function discover({ spec, branch, operation }: Run): Promise<Settings> {
  const paths = filePaths(spec.install);
  const files = await readFiles(await branch.snapshot(operation), spec.install, []);
  const [components, sync] = [paths.components, paths.sync].map((path) => parseObjects(files.get(path) ?? '', path));
  const controller = components?.find(
    (object) => isKind(object, deployments) && object.metadata.name === 'kustomize-controller',
  );
  const source = sync?.find((object) => isKind(object, gitRepositories));
  const root = sync?.find((object) => isKind(object, kustomizations));
  if (!components || !controller || !source || !root) {
    throw new FluxstrapError('refused', {
      summary: `${spec.install.fluxFolder} on the branch ${spec.git.branch} does not hold Flux's generated files`,
      remedy: 'Check `git.url` and `git.branch`. An apply without an import writes the files.',
    });
  }
  const kustomization = files.get(paths.kustomization);
  const spelled = (textAt(root, 'spec', 'path') ?? '').replace(/^\.\//, '');
  return {
    ...componentSettings(components, controller),
    namespace: spec.install.namespace,
    version: versionOfComponents(files.get(paths.components) ?? ''),
    path: (cleanPath(spelled) === spec.install.syncFolder ? spelled : spec.install.syncFolder) || undefined,
    interval: textAt(source, 'spec', 'interval'),
    secretName: textAt(source, 'spec', 'secretRef', 'name'),
    recurseSubmodules: valueAt(source, 'spec', 'recurseSubmodules') === true || undefined,
    gitRepositoryName: source.metadata.name,
    kustomizationName: root.metadata.name,
    kustomizationOverride: kustomization === defaultKustomization ? undefined : kustomization,
  };
}

function componentSettings(objects: readonly KubeObject[], controller: KubeObject): Settings {
  const all = objects.filter((object) => isKind(object, deployments));
  const among = (names: readonly string[]): string[] =>
    names.filter((name) => all.some(({ metadata }) => metadata.name === name));
  const args = all.flatMap((each) => listAt(containerOf(each), 'args')).map(String);
  const argument = (name: string): string | undefined =>
    args.find((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
  const pod = valueAt(controller, 'spec', 'template', 'spec');
  const registry = /^(.*)\/[^/]+$/.exec(textAt(containerOf(controller), 'image') ?? '')?.[1];
  const [extras, tolerations] = [
    among(extraComponents),
    listAt(pod, 'tolerations').flatMap((each) => textAt(each, 'key') ?? []),
  ];
  return {
    components: among(coreComponents),
    componentsExtra: extras.length > 0 ? extras : undefined,
    registry,
    imagePullSecret: textAt(listAt(pod, 'imagePullSecrets')[0], 'name'),
    tolerationKeys: tolerations.length > 0 ? tolerations : undefined,
    watchAllNamespaces: argument('watch-all-namespaces') !== 'false',
    networkPolicy: objects.some(({ kind }) => kind === 'NetworkPolicy'),
    logLevel: argument('log-level') as Settings['logLevel'],
    // The events address is empty without notification-controller, but this one is always there.
    clusterDomain: /\.svc\.(.+?)\.?$/.exec(argument('storage-adv-addr') ?? '')?.[1],
  };
}

function containerOf(deployment: KubeObject): unknown {
  return listAt(deployment, 'spec', 'template', 'spec', 'containers')[0];
}
