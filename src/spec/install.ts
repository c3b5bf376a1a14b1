import { isRecord, listAt } from '../support/data.js';
import type { Explanation } from '../support/errors.js';
import { dnsLabel, dnsSubdomain, duration, matching, tidyLine, yamlThat } from './checks.js';
import { extraFields } from './extras.js';
import type { Fields, Filled } from './field.js';
import {
  allComponents,
  componentsFile,
  coreComponents,
  defaultFluxVersion,
  extraComponents,
  isMirrorUrl,
  isVersion,
  lowestInRange,
  requiredComponents,
  syncFile,
} from './flux.js';
import { guardConflicts, guardFields } from './guard.js';
import { checkAwaitedKind, checkPattern } from './object-patterns.js';
import { presetConflicts, presetFields } from './presets.js';
import { problem, problemsAmong } from './problems.js';
import { checkPath, cleanPath, isWithin } from './repository-path.js';

// Flux writes the names of sync objects into label values, which hold 63 characters.
const syncObjectName = dnsSubdomain(63);

export const installFields = {
  path: {
    type: 'string',
    tidy: tidyLine,
    checkText: checkPath,
    doc: "The folder that the cluster syncs; the top of the repository if unset. Flux's files go in a subfolder named after the namespace.",
  },
  moveFrom: {
    type: 'string',
    tidy: tidyLine,
    checkText: checkPath,
    doc: 'The path that the cluster synced until now. That whole folder, including your own files, is moved to `path`. Flux does not restart.',
  },
  namespace: { type: 'string', default: 'flux-system', checkText: dnsLabel, doc: 'The namespace to install Flux in.' },
  version: {
    type: 'string',
    tidy: tidyLine,
    checkText: (text) =>
      text === 'latest' || isVersion(text) || lowestInRange(text)
        ? undefined
        : 'must be latest, or look like v2.8.8, or be a range with a lower end like ">=2.8.8 <2.10"',
    doc: `The Flux release, \`latest\`, or a semver range. A range keeps the current release if that matches, and otherwise installs its lowest version. If unset, ${defaultFluxVersion}, unless a newer one is installed.`,
  },
  embeddedManifests: {
    type: 'bool',
    default: false,
    doc: 'Download nothing: use the built-in Flux release, or the release that is already in Git.',
  },
  releaseMirror: {
    type: 'string',
    mayHoldSecret: true,
    tidy: tidyLine,
    doc: "A mirror of Flux's GitHub release downloads: a URL or a folder. If unset, FLUXSTRAP_RELEASE_MIRROR.",
  },
  cacheDir: {
    type: 'string',
    terraform: false,
    doc: "Where to keep downloaded releases and charts; else FLUXSTRAP_CACHE_DIR, else the user's cache folder.",
  },
  manifestsPath: {
    type: 'string',
    mayHoldSecret: true,
    deprecated: true,
    doc: 'A local kustomize folder to install as it is, or the URL of a mirror of the Flux releases.',
  },
  components: {
    type: 'set',
    default: coreComponents,
    oneOf: allComponents,
    doc: 'The controllers to install.',
  },
  componentsExtra: {
    type: 'set',
    oneOf: extraComponents,
    doc: 'Optional controllers to install in addition to `components`.',
  },
  registry: {
    type: 'string',
    default: 'ghcr.io/fluxcd',
    keepsEmpty: true,
    tidy: tidyLine,
    checkText: matching(/^(?!.*:\/\/)[\w.:/[\]${}-]*$/, 255, 'must look like host[:port]/path, with no scheme'),
    doc: "The registry that holds the controllers' images.",
  },
  imagePullSecret: { type: 'string', checkText: dnsSubdomain(), doc: 'The Secret to pull the images with.' },
  registryCredentials: {
    type: 'string',
    sensitive: true,
    writeOnly: 'also',
    tidy: tidyLine,
    checkText: matching(/^[^:]+:./s, 65_536, 'must look like user:password'),
    doc: 'The `user:password` to put in the image pull Secret.',
  },
  clusterDomain: {
    type: 'string',
    default: 'cluster.local',
    checkText: matching(/^[\w.${}-]+$/, 253, 'must be a DNS name'),
    doc: "The cluster's internal domain.",
  },
  logLevel: { type: 'string', default: 'info', oneOf: ['info', 'debug', 'error'], doc: "The controllers' log level." },
  networkPolicy: {
    type: 'bool',
    default: true,
    doc: 'Install NetworkPolicies that restrict ingress to the controllers from other namespaces.',
  },
  watchAllNamespaces: { type: 'bool', default: true, doc: "Watch every namespace, not only Flux's own." },
  tolerationKeys: {
    type: 'set',
    checkText: matching(/^([a-z0-9][a-z0-9.-]*\/)?[A-Za-z0-9][\w.-]*$/, 317, 'must hold keys of taints'),
    doc: 'The keys of the node taints that the controllers tolerate.',
  },
  ...presetFields,
  interval: { type: 'string', default: '1m0s', checkText: duration, doc: 'How often Flux looks for new commits.' },
  recurseSubmodules: { type: 'bool', doc: 'Let Flux check out submodules.' },
  sparseCheckout: {
    type: 'list',
    checkText: checkPath,
    doc: 'The only folders that Flux checks out. One of them must contain `path`. Needs Flux 2.6 or later.',
  },
  gitRepositoryName: {
    type: 'string',
    checkText: syncObjectName,
    doc: 'The name of the GitRepository that the cluster syncs. If unset, the name of the namespace.',
  },
  kustomizationName: {
    type: 'string',
    checkText: syncObjectName,
    doc: "The name of the root Kustomization, which syncs the cluster's path. If unset, the name of the namespace.",
  },
  secretName: {
    type: 'string',
    default: 'flux-system',
    checkText: dnsSubdomain(),
    doc: "The Secret that holds the cluster's Git credential.",
  },
  disableSecretCreation: {
    type: 'bool',
    doc: 'Do not create or update the Git Secret, because you manage it yourself.',
  },
  kustomizationOverride: {
    type: 'string',
    check: yamlThat(checkOverride),
    doc: 'The text of kustomization.yaml. If unset, the file is written once and is then yours to edit in Git.',
  },
  handEdits: {
    type: 'string',
    oneOf: ['keep', 'overwrite'],
    doc: 'How to treat manual edits to the generated files: `keep` turns them into patches in kustomization.yaml, and `overwrite` discards them. If unset, an edit that affects credentials, permissions or what Flux applies stops the run, and others are discarded.',
  },
  ...extraFields,
  installFirst: {
    type: 'list',
    checkText: (text) =>
      checkPattern(text) ??
      (/^(HelmRelease|Kustomization)\/[^/]+\//i.test(text)
        ? undefined
        : 'must name HelmReleases or Kustomizations, as in HelmRelease/kube-system/cilium'),
    doc: "HelmReleases and Kustomizations under the root that Flux's pods need in order to start, such as a network plugin. Until Flux has synced, fluxstrap installs them itself, in this order.",
  },
  healthCheck: {
    type: 'string',
    default: 'wait',
    oneOf: ['wait', 'warn', 'skip'],
    doc: 'Whether an unhealthy Flux fails the run (`wait`), gives a warning (`warn`) or is not waited for (`skip`).',
  },
  waitFor: {
    type: 'set',
    checkText: (text) => checkPattern(text) ?? checkAwaitedKind(text),
    doc: 'Flux objects that must be Ready on the synced revision before the run ends, as Kind/namespace/name with * as a wildcard.',
  },
  allowUnsupportedKubernetes: {
    type: 'bool',
    doc: 'Install a Flux release on an older Kubernetes than it supports, with a warning.',
  },
  onDestroy: {
    type: 'string',
    oneOf: ['keep-workloads', 'remove-workloads'],
    doc: 'With `remove-workloads`, a destroy first deletes everything under the root Kustomization, in reverse dependency order. If unset, `keep-workloads`.',
  },
  keepNamespace: { type: 'bool', default: false, doc: 'Keep the namespace when uninstalling.' },
  deleteGitManifests: { type: 'bool', default: true, doc: 'Remove the generated files from Git when uninstalling.' },
  allowPrune: {
    type: 'set',
    checkText: checkPattern,
    doc: 'Objects that a run may cause to be deleted, as Kind/namespace/name with * as a wildcard. A * in the kind does not cover objects that hold data. Naming a Kustomization or HelmRelease also allows a change to it whose deletions cannot be forecast.',
  },
  selfProtection: {
    type: 'bool',
    doc: 'Annotate Flux and the objects of `extraFiles`, so that no commit can make Flux prune them. If unset, the next run that changes anything adds the annotations. With true, a missing annotation is drift; false removes them.',
  },
  ...guardFields,
  changeOver: {
    type: 'bool',
    doc: 'Allow a running cluster to switch from a bootstrap to a direct install, or back. In Terraform, a moved block implies this.',
  },
  force: {
    type: 'bool',
    doc: 'Override safety checks, for example to take over from Helm or Flux Operator, remove verification or decryption, break Flux objects through a lockdown or a change of shards, or drop API versions that manifests still use. The run names each check that it overrides. It never allows a deletion.',
  },
} as const satisfies Fields;

export type InstallOptions = Filled<typeof installFields>;

export interface InstallSpec
  extends Omit<InstallOptions, 'componentsExtra' | 'releaseMirror' | 'cacheDir' | 'manifestsPath'> {
  readonly releaseSource: { readonly mirror: string | undefined; readonly cacheDir: string | undefined };
  /** A kustomize folder that takes the place of any release. */
  readonly localManifests: string | undefined;
  /** Includes `componentsExtra`. The order is that of gotk-components.yaml. */
  readonly components: readonly string[];
  readonly gitRepositoryName: string;
  readonly kustomizationName: string;
  /** The clean form of `path`. */
  readonly syncFolder: string;
  /** Where the generated files go. */
  readonly fluxFolder: string;
}

/** Conflicts between options that are each valid alone. */
export function installConflicts(install: InstallOptions): Explanation[] {
  const twice = install.componentsExtra?.find((name) => install.components.includes(name));
  return problemsAmong([
    !requiredComponents.every((name) => install.components.includes(name)) &&
      problem('components', `must include ${requiredComponents.join(' and ')}`),
    (install.sparseCheckout?.length ?? 0) > 0 &&
      !install.sparseCheckout?.some((folder) => isWithin(cleanPath(install.path ?? ''), cleanPath(folder))) &&
      problem('sparseCheckout', 'leaves out `path`', 'Add that folder.'),
    install.moveFrom !== undefined &&
      cleanPath(install.moveFrom) === cleanPath(install.path ?? '') &&
      problem('moveFrom', 'is the same folder as `path`', 'Set `path` to the new one.'),
    install.healthCheck === 'skip' &&
      (install.waitFor?.length ?? 0) > 0 &&
      problem('waitFor', 'cannot be used while `healthCheck` is skip', 'Set that to wait or warn.'),
    twice !== undefined && problem('componentsExtra', `names ${twice}, which \`components\` has already`),
    install.registryCredentials !== undefined &&
      install.imagePullSecret === undefined &&
      problem('registryCredentials', 'needs `imagePullSecret`', 'Name the Secret to put them in.'),
    install.imagePullSecret === install.secretName &&
      problem('imagePullSecret', 'names the same Secret as `secretName`', 'Choose another name for one of them.'),
    Object.hasOwn(install.secrets ?? {}, install.secretName) &&
      !install.disableSecretCreation &&
      problem(
        'secrets',
        'names the same Secret as `secretName`',
        'To fill that one yourself, set `disableSecretCreation`.',
      ),
    install.registryCredentials !== undefined &&
      Object.hasOwn(install.secrets ?? {}, install.imagePullSecret ?? '') &&
      problem('secrets', 'names the same Secret as `imagePullSecret`', 'Choose another name for one of them.'),
    install.manifestsPath !== undefined &&
      install.releaseMirror !== undefined &&
      problem('manifestsPath', 'cannot be used with `releaseMirror`', 'Set one of them.'),
    ...presetConflicts(install),
    ...guardConflicts(install),
  ]);
}

export function resolveInstall(options: InstallOptions): InstallSpec {
  const { componentsExtra = [], releaseMirror, cacheDir, manifestsPath, ...install } = options;
  const syncFolder = cleanPath(install.path ?? '');
  const isMirror = isMirrorUrl(manifestsPath);
  const mirror = isMirror ? manifestsPath : (releaseMirror ?? (process.env.FLUXSTRAP_RELEASE_MIRROR || undefined));
  return {
    ...install,
    moveFrom: install.moveFrom && cleanPath(install.moveFrom),
    releaseSource: { mirror, cacheDir },
    localManifests: isMirror || install.embeddedManifests ? undefined : manifestsPath,
    components: [...install.components, ...componentsExtra],
    gitRepositoryName: install.gitRepositoryName ?? install.namespace,
    kustomizationName: install.kustomizationName ?? install.namespace,
    syncFolder,
    fluxFolder: cleanPath(syncFolder, install.namespace),
  };
}

export function followsLatest({ version, embeddedManifests, localManifests }: InstallSpec): boolean {
  return version === 'latest' && !embeddedManifests && localManifests === undefined;
}

function checkOverride([kustomization, ...others]: readonly unknown[]): string | undefined {
  if (!isRecord(kustomization) || others.length > 0) return 'must be one YAML document that holds a kustomization';
  const listed = listAt(kustomization, 'resources').map((path) => cleanPath(String(path)));
  const missing = [componentsFile, syncFile].filter((file) => !listed.includes(file));
  return missing.length > 0 ? `must list ${missing.join(' and ')} under resources` : undefined;
}

/** The options that control a run, or the Secrets and variables that it writes, and not the controllers' manifests. */
export const runOnly = [
  'registryCredentials',
  'variables',
  'secrets',
  'installFirst',
  'healthCheck',
  'waitFor',
  'allowUnsupportedKubernetes',
  'onDestroy',
  'keepNamespace',
  'allowPrune',
  'deletionGuard',
  'deletionGuardKinds',
  'deletionGuardExempt',
  'changeOver',
  'force',
] as const;
