import type { GitDelivery } from './delivery.js';
import { gitDeliveries } from './delivery.js';
import type { Fields, Filled, Given } from './field.js';
import { type GitSpec, gitConflicts, gitFields, resolveGit } from './git.js';
import { secretConflicts } from './git-conflicts.js';
import { approvedObjects } from './guard.js';
import type { Hosting } from './hosting.js';
import { type InstallSpec, installConflicts, installFields, resolveInstall } from './install.js';
import { type KubernetesSpec, kubernetesFields } from './kubernetes.js';
import { refuseProblems } from './problems.js';
import { checkedFields } from './read-fields.js';

export const connectionFields = {
  git: { type: 'group', required: true, fields: gitFields, doc: 'The repository that Flux syncs.' },
  kubernetes: { type: 'group', required: true, fields: kubernetesFields, doc: 'The cluster that Flux runs in.' },
  destroyWithoutCluster: {
    type: 'bool',
    doc: 'Treat an unreachable cluster as deleted, so that a destroy skips the cluster and still removes its files from Git.',
  },
} as const satisfies Fields;

export const bootstrapFields = { ...connectionFields, ...installFields } as const satisfies Fields;

export type BootstrapOptions = Given<typeof bootstrapFields>;

/** What the user wants: checked, with every default filled in. */
export interface Spec {
  readonly git: GitSpec;
  readonly delivery: GitDelivery;
  readonly kubernetes: KubernetesSpec;
  readonly install: InstallSpec;
  readonly destroyWithoutCluster: boolean;
  readonly hosting?: Hosting | undefined;
}

/** Takes options of any shape, since they come from users. */
export function resolveSpec(options: unknown): Spec {
  const { git, kubernetes, destroyWithoutCluster = false, ...install } = checkedFields(bootstrapFields, options);
  refuseProblems([
    ...gitConflicts(git),
    ...secretConflicts(git, install.disableSecretCreation),
    ...installConflicts(install),
  ]);
  const delivery = gitDeliveries[git.push];
  return { git: resolveGit(git), delivery, kubernetes, install: resolveInstall(install), destroyWithoutCluster };
}

export const approveFields = {
  kubernetes: connectionFields.kubernetes,
  namespace: installFields.namespace,
  objects: approvedObjects,
  dryRun: { type: 'bool', doc: 'Only list what would be deleted.' },
} as const satisfies Fields;

export type ApproveOptions = Given<typeof approveFields>;
export type ApproveSpec = Filled<typeof approveFields>;

export const uninstallFields = {
  kubernetes: connectionFields.kubernetes,
  namespace: installFields.namespace,
  keepNamespace: installFields.keepNamespace,
  path: { ...installFields.path, doc: 'Refuse a cluster that does not sync this path.' },
  dryRun: { type: 'bool', doc: 'Only list what would be deleted.' },
} as const satisfies Fields;

export type UninstallOptions = Given<typeof uninstallFields>;
export type UninstallSpec = Filled<typeof uninstallFields>;

export function resolveUninstall(options: unknown): UninstallSpec {
  return checkedFields(uninstallFields, options);
}

/** What the flux CLI calls an install's key or token at the Git host. */
export function credentialTitle({ git, install }: Spec): string {
  const parts = [install.namespace, git.branch, install.secretName, install.path && `./${install.syncFolder}`];
  return parts.filter(Boolean).join('-');
}
