import { isRecord, omit, textAt } from '../support/data.js';
import type { Explanation } from '../support/errors.js';
import { tidyLines, yamlThat } from './checks.js';
import type { Delivery, GitDelivery } from './delivery.js';
import type { Fields, Filled, Given, RawOptions } from './field.js';
import { type InstallSpec, installConflicts, installFields, resolveInstall, runOnly } from './install.js';
import type { KubernetesSpec } from './kubernetes.js';
import { problem, problemsAmong, refuseProblems } from './problems.js';
import { checkedFields } from './read-fields.js';
import { connectionFields, type Spec } from './spec.js';
import { givesLogin, resolveSync, type Sync, syncConflicts, syncFields } from './sync.js';

/** A direct install: Flux is applied to the cluster, and nothing is committed. */

const maxPatchBytes = 256 * 1024;

/** Options that affect only the files in Git, or that a direct install has under `sync`. */
const bootstrapOnly = [
  'path',
  'moveFrom',
  'interval',
  'recurseSubmodules',
  'sparseCheckout',
  'gitRepositoryName',
  'kustomizationName',
  'secretName',
  'disableSecretCreation',
  'kustomizationOverride',
  'handEdits',
  'extraFiles',
  'deleteGitManifests',
  'selfProtection',
] as const;

export const directInstallFields = {
  ...omit(installFields, bootstrapOnly),
  embeddedManifests: { ...installFields.embeddedManifests, doc: 'Download nothing: use the built-in Flux release.' },
  patches: {
    type: 'string',
    tidy: tidyLines,
    check: (text) =>
      Buffer.byteLength(text) > maxPatchBytes
        ? `is larger than ${maxPatchBytes / 1024} KiB`
        : yamlThat(checkPatches)(text),
    doc: "Kustomize patches for Flux's objects, the source and the root Kustomization: a YAML list, as in the patches field of a kustomization.yaml.",
  },
  sync: { type: 'group', fields: syncFields, doc: 'What the cluster syncs. If unset, only the controllers run.' },
} as const satisfies Fields;

export const directFields = {
  kubernetes: connectionFields.kubernetes,
  destroyWithoutCluster: {
    type: 'bool',
    doc: 'Treat an unreachable cluster as deleted, so that a destroy succeeds without doing anything.',
  },
  ...directInstallFields,
} as const satisfies Fields;

/** The options that determine the controllers' manifests. */
export const componentFields = omit(directInstallFields, [...runOnly, 'sync']);

const unrecorded = [...runOnly, 'cacheDir', 'releaseMirror', 'manifestsPath'] as const;

/** The options that the cluster keeps a record of. */
export const recordedFields = { ...omit(directInstallFields, unrecorded), variables: installFields.variables };

export type DirectInstallOptions = Given<typeof directFields>;
type DirectOptions = Filled<typeof directInstallFields>;

/** The inputs for rendering a direct install's manifests. */
export interface ManifestsSpec {
  /** Its `syncFolder` and the names of its source and root come from `sync`. */
  readonly install: InstallSpec;
  readonly sync: Sync | undefined;
  readonly patches: string | undefined;
  /** The options as they were given, without secrets and this machine's paths. An import reads them back. */
  readonly settings: Readonly<RawOptions>;
}

export interface DirectSpec extends ManifestsSpec {
  readonly git?: undefined;
  readonly delivery: Exclude<Delivery, GitDelivery>;
  readonly kubernetes: KubernetesSpec;
  readonly destroyWithoutCluster: boolean;
  /** Set for a destroy that was not told what the cluster syncs. It checks only the path, if it has one. */
  readonly anySource?: { readonly path: string | undefined };
}

/** A bootstrap or a direct install. */
export type AnySpec = Spec | DirectSpec;

export function isDirectSpec(spec: AnySpec): spec is DirectSpec {
  return spec.delivery.by === 'apply';
}

/**
 * Takes options of any shape. A caller that cannot know the write-only login of `sync` passes `unreadLogin`, the name
 * of the Secret that holds the login. That Secret then only has to exist.
 */
export function resolveDirectSpec(options: unknown, { unreadLogin }: { unreadLogin?: string } = {}): DirectSpec {
  const { kubernetes, destroyWithoutCluster = false, ...given } = checkedFields(directFields, options);
  const target = { delivery: { by: 'apply' }, kubernetes, destroyWithoutCluster } as const;
  if (unreadLogin === undefined || !given.sync) return { ...resolveOptions(given), ...target };
  const sync = { ...omit(given.sync, ['username', 'knownHosts']), secretName: unreadLogin };
  const secrets = { ...given.secrets, [unreadLogin]: {} };
  return { ...resolveOptions({ ...given, sync, secrets }), ...target };
}

/** For destroying a direct install without the options that it was made with. */
export function resolveDirectDestroy(options: RawOptions): DirectSpec {
  const { onDestroy, path } = checkedFields(installFields, { onDestroy: options.onDestroy, path: options.path });
  const spec = resolveDirectSpec(omit(options, ['onDestroy', 'path']));
  return { ...spec, install: { ...spec.install, onDestroy }, anySource: { path } };
}

/** For rendering alone, which needs no cluster. */
export function resolveManifests(options: unknown): ManifestsSpec {
  return resolveOptions(checkedFields(directInstallFields, options));
}

/** Conflicts between options that are each valid alone. */
export function directConflicts(options: DirectOptions): Explanation[] {
  const { sync, secrets = {}, imagePullSecret } = options;
  const login = sync && givesLogin(sync) ? resolveSync(sync, options.namespace).secretName : undefined;
  const needsSync = (['variables', 'installFirst', 'decryptionSecret', 'onDestroy'] as const).filter(
    (name) => !sync && options[name] !== undefined && options[name] !== 'keep-workloads',
  );
  return problemsAmong([
    // The empty `secretName` turns off the bootstrap's checks of that name. The next two checks replace them.
    ...installConflicts({ ...asInstallOptions(options), secretName: '' }),
    login !== undefined &&
      Object.hasOwn(secrets, login) &&
      problem('secrets', `names ${login}, which takes the login of \`sync\``, 'Give that login in one place only.'),
    login !== undefined &&
      login === imagePullSecret &&
      problem('imagePullSecret', 'names the Secret that takes the login of `sync`', 'Set `sync.secretName`.'),
    ...needsSync.map((name) => problem(name, 'needs `sync`', 'Set that, or leave this out.')),
    ...(sync ? syncConflicts(sync) : []),
  ]);
}

function resolveOptions(options: DirectOptions): ManifestsSpec {
  refuseProblems(directConflicts(options));
  const { sync, patches } = options;
  const settings = {
    ...omit(options, unrecorded),
    variables: options.variables && {},
    sync: sync && omit(sync, ['password', 'privateKey']),
  };
  const install = resolveInstall(asInstallOptions(options));
  return { install, sync: sync && resolveSync(sync, options.namespace), patches, settings };
}

function asInstallOptions({ sync, patches: _, ...shared }: DirectOptions): Filled<typeof installFields> {
  const names = { path: sync?.path, gitRepositoryName: sync?.sourceName, kustomizationName: sync?.kustomizationName };
  return { ...checkedFields(installFields, names), ...shared };
}

function checkPatches([list = [], ...others]: readonly unknown[]): string | undefined {
  if (!Array.isArray(list) || others.length > 0) return 'must be one YAML list, with `patch` and `target` in each item';
  const isPatch = (item: unknown): boolean =>
    isRecord(item) &&
    Boolean(textAt(item, 'patch')) &&
    Object.keys(item).every((key) => ['patch', 'target', 'options'].includes(key));
  const bad = list.findIndex((item) => !isPatch(item));
  return bad < 0
    ? undefined
    : `must give each patch as text under \`patch\`, beside \`target\`; item ${bad + 1} does not`;
}
