import { type Presets, presetsOf } from '../spec/presets.js';
import { textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import { Recent } from '../support/recent.js';
import { remember } from '../support/remember.js';
import { containersWith, imageIn, movedSubjects, patched, writeManifests } from './edit.js';
import { componentsHeader, externalArtifactGate, instanceLabel, partOfLabel, versionLabel } from './generated.js';
import { type Manifest, readManifests } from './objects.js';
import { applyPresets } from './presets/apply.js';
import { undoNotes } from './presets/undo.js';
import { archiveNamespace, policiesFile, type Release, rbacFile } from './release.js';

export interface ComponentOptions extends Presets {
  readonly namespace: string;
  /** In output order, extras included. */
  readonly components: readonly string[];
  /** Empty keeps the archive's image names. */
  readonly registry: string;
  readonly imagePullSecret?: string | undefined;
  readonly watchAllNamespaces: boolean;
  readonly networkPolicy: boolean;
  readonly logLevel: string;
  readonly clusterDomain: string;
  readonly tolerationKeys: readonly string[];
}

type Labels = Readonly<Record<string, string>>;

const notifier = 'notification-controller';
const artifactConsumers = ['kustomize-controller', 'helm-controller'];
const clusterScoped = /^(?:Namespace|CustomResourceDefinition|Cluster\w+|PriorityClass|(?:Validating|Mutating)\w+)$/;
/** The type makes a new option join the cache's key. */
const plainOptions: Record<Exclude<keyof ComponentOptions, keyof Presets>, true> = {
  namespace: true,
  components: true,
  registry: true,
  imagePullSecret: true,
  watchAllNamespaces: true,
  networkPolicy: true,
  logLevel: true,
  clusterDomain: true,
  tolerationKeys: true,
};
/** By release and options. Rendering again would add about a fifth to the CPU of each cluster in a fleet. */
const rendered = new WeakMap<Release, Recent<string, string>>();

/** The text of `gotk-components.yaml`. Without presets, it is byte for byte as `flux install --export` prints it. */
export function renderComponents(release: Release, options: ComponentOptions): string {
  // Callers pass wider objects, whose other fields must not tell equal files apart.
  const key = JSON.stringify([Object.keys(plainOptions).map((name) => valueAt(options, name)), presetsOf(options)]);
  return remember(rendered, release, () => new Recent<string, string>(32)).recall(key, () => render(release, options));
}

function render(release: Release, options: ComponentOptions): string {
  const { namespace, components } = options;
  const labels = { [instanceLabel]: namespace, [partOfLabel]: 'flux', [versionLabel]: release.version };
  const manifests: Manifest[] = [
    { object: namespaceObject(namespace) },
    ...(options.networkPolicy ? manifestsIn(release, policiesFile) : []),
    ...renameRbac(manifestsIn(release, rbacFile), namespace),
    ...components.flatMap((component) => manifestsIn(release, `${component}.yaml`)),
  ];
  const plain = manifests.map(({ object, crdSpec }) => {
    const configured = object.kind === 'Deployment' ? configureController(object, labels, options) : object;
    const metadata = { labels, namespace: clusterScoped.test(object.kind) ? undefined : namespace };
    return { object: patched(configured, { metadata }), crdSpec };
  });
  const header = componentsHeader(release.version, components);
  const presets = presetsOf(options);
  if (Object.keys(presets).length === 0) return header + writeManifests(plain);
  const changed = applyPresets(plain, presets, { version: release.version, namespace, components, labels });
  return header + writeManifests(changed) + undoNotes(plain, changed);
}

function manifestsIn({ version, files }: Release, name: string): Manifest[] {
  const text = files.get(name);
  if (text !== undefined) return readManifests(text, `${name} of Flux ${version}`);
  throw new FluxstrapError('manifests', {
    summary: `The manifests of Flux ${version} have no ${name}`,
    detail: `They hold ${[...files.keys()].sort().join(', ') || 'no files'}.`,
    remedy: 'Choose a `version` that has it, or leave out what needs it.',
  });
}

function namespaceObject(name: string): KubeObject {
  const labels = {
    'pod-security.kubernetes.io/warn': 'restricted',
    'pod-security.kubernetes.io/warn-version': 'latest',
  };
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } };
}

/** The suffix lets installs in several namespaces have cluster-wide roles of their own. */
function renameRbac(manifests: readonly Manifest[], namespace: string): Manifest[] {
  const roles = manifests
    .filter(({ object }) => object.kind.endsWith('Role'))
    .map(({ object }) => object.metadata.name);
  return manifests.map(({ object }) => {
    const role = textAt(object, 'roleRef', 'name') ?? '';
    return {
      object: patched(object, {
        metadata: { name: `${object.metadata.name}-${namespace}` },
        ...(roles.includes(role) && { roleRef: { name: `${role}-${namespace}` } }),
        ...(role && { subjects: movedSubjects(object, archiveNamespace, namespace) }),
      }),
    };
  });
}

function configureController(deployment: KubeObject, labels: Labels, options: ComponentOptions): KubeObject {
  const { imagePullSecret, tolerationKeys } = options;
  const registry = options.registry.replace(/\/+$/, '');
  const spec = {
    containers: containersWith(deployment, (args, image) => ({
      args: controllerArgs(deployment.metadata.name, args, options),
      image: registry ? imageIn(registry, image) : image,
    })),
    nodeSelector: { 'kubernetes.io/os': 'linux' },
    ...(imagePullSecret && { imagePullSecrets: [{ name: imagePullSecret }] }),
    ...(tolerationKeys.length > 0 && { tolerations: tolerationKeys.map((key) => ({ key, operator: 'Exists' })) }),
  };
  return patched(deployment, { spec: { template: { metadata: { labels }, spec } } });
}

function controllerArgs(component: string, original: readonly string[], options: ComponentOptions): string[] {
  const args = [...original];
  const indexOf = (flag: string): number => args.findIndex((arg) => arg === flag || arg.startsWith(`${flag}=`));
  const set = (flag: string, value: string | boolean): void => {
    const index = indexOf(flag);
    args[index < 0 ? args.length : index] = `${flag}=${value}`;
  };
  const host = (service: string): string => `${service}.$(RUNTIME_NAMESPACE).svc.${options.clusterDomain}.`;

  if (component !== notifier)
    set('--events-addr', options.components.includes(notifier) ? `http://${host(notifier)}/` : '');
  set('--watch-all-namespaces', options.watchAllNamespaces);
  set('--log-level', options.logLevel);
  if (indexOf('--storage-adv-addr') >= 0) set('--storage-adv-addr', host(component));
  if (options.components.includes('source-watcher') && artifactConsumers.includes(component)) {
    args.push(externalArtifactGate);
  }
  return args;
}
