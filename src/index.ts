import type { DiffResult } from './diff/result.js';
import { withEngine } from './install/engine.js';
import type { DiffOptions } from './spec/diff.js';
import { diffFields, requestFields } from './spec/diff.js';
import {
  type DirectInstallOptions,
  type directInstallFields,
  resolveDirectSpec,
  resolveManifests,
} from './spec/direct.js';
import type { Given } from './spec/field.js';
import { InvalidOptionsError, problem } from './spec/problems.js';
import { checkedFields } from './spec/read-fields.js';
import type { ApproveOptions } from './spec/spec.js';
import {
  approveFields,
  type BootstrapOptions,
  resolveSpec,
  resolveUninstall,
  type UninstallOptions,
} from './spec/spec.js';
import type { ProgressEvent, RunControls } from './support/operation.js';

export { type ErrorCode, FluxstrapError } from './support/errors.js';
export type { BootstrapOptions, DirectInstallOptions as InstallOptions, ProgressEvent, UninstallOptions };

export interface Controls {
  /** The deadline for the whole call, in milliseconds. Five minutes if unset. */
  readonly timeout?: number | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((event: ProgressEvent) => void) | undefined;
  /** Receives the public key generated for the cluster, to add to the repository. The run awaits the callback. */
  readonly onDeployKey?: RunControls['onDeployKey'];
}

export interface BootstrapResult {
  /** The Flux release that is installed. */
  readonly version: string;
  /** The commit that was pushed, or the tip of the branch if no commit was needed. */
  readonly commit: string | undefined;
  readonly pushed: boolean;
  /** The pull request, or else the side branch, in which a change awaits review. */
  readonly review: string | undefined;
  /** The objects that were created or changed, such as `Deployment flux-system/source-controller`. */
  readonly applied: readonly string[];
  /** The objects that Flux prunes because of the run. */
  readonly deletions: readonly string[];
  /** Every write, in order, such as `{ action: 'create', object: 'Namespace flux-system' }`. */
  readonly steps: readonly { readonly action: string; readonly object: string }[];
}

/** Installs, updates, adopts or repairs Flux. A second call changes nothing. */
export async function bootstrap(options: BootstrapOptions, controls: Controls = {}): Promise<BootstrapResult> {
  const spec = resolveSpec(options);
  const { version, commit, pushed, review, applied, deletions, steps } = await withEngine((engine) =>
    engine.converge(spec, limited(controls)),
  );
  return { version, commit, pushed, review, applied, deletions, steps };
}

export type InstallResult = Omit<BootstrapResult, 'commit' | 'pushed' | 'review'>;

/** Like `bootstrap`, but without commits: it applies Flux directly, with or without a source to sync. */
export async function install(options: DirectInstallOptions, controls: Controls = {}): Promise<InstallResult> {
  const spec = resolveDirectSpec(options);
  const { version, applied, deletions, steps } = await withEngine((engine) => engine.converge(spec, limited(controls)));
  return { version, applied, deletions, steps };
}

/** The manifests that `install` applies, and their images. It needs no cluster. */
export async function renderManifests(
  options: Given<typeof directInstallFields> = {},
  controls: Controls = {},
): Promise<{ readonly version: string; readonly text: string; readonly images: readonly string[] }> {
  const spec = resolveManifests(options);
  return withEngine((engine) => engine.renderManifests(spec, limited(controls)));
}

/** Lists what is missing from Git, and where the cluster has drifted from Git. It writes nothing. */
export async function findDrift(options: BootstrapOptions, controls: Controls = {}): Promise<readonly string[]> {
  const spec = resolveSpec(options);
  return (await withEngine((engine) => engine.refresh(spec, limited(controls)))).drift;
}

/** Lists where the cluster has drifted from what `install` would apply. It writes nothing. */
export async function findInstallDrift(
  options: DirectInstallOptions,
  controls: Controls = {},
): Promise<readonly string[]> {
  const spec = resolveDirectSpec(options);
  return (await withEngine((engine) => engine.refresh(spec, limited(controls)))).drift;
}

/** Undoes `install`. Workloads keep running, unless `onDestroy` says otherwise. */
export async function destroyInstall(options: DirectInstallOptions, controls: Controls = {}): Promise<void> {
  const spec = resolveDirectSpec(options);
  await withEngine((engine) => engine.destroy(spec, limited(controls)));
}

/** Uninstalls Flux, and then removes its files from Git. Workloads keep running, unless `onDestroy` says otherwise. */
export async function destroy(options: BootstrapOptions, controls: Controls = {}): Promise<void> {
  const spec = resolveSpec(options);
  await withEngine((engine) => engine.destroy(spec, limited(controls)));
}

/** Uninstalls Flux and leaves Git alone. Returns the objects that were deleted, or in a dry run would be. */
export async function uninstall(options: UninstallOptions, controls: Controls = {}): Promise<readonly string[]> {
  const spec = resolveUninstall(options);
  return withEngine((engine) => engine.uninstall(spec, limited(controls)));
}

export type { ApproveOptions };

/** Lets through what the deletion guard holds, and returns all that this may delete. With `dryRun` it only lists that. */
export async function approve(
  options: ApproveOptions,
  controls: Controls = {},
): Promise<{ readonly held: readonly string[]; readonly deletions: readonly string[] }> {
  const spec = checkedFields(approveFields, options);
  return withEngine((engine) => engine.approve(spec, limited(controls)));
}

export type { ClusterDiff, DiffResult, ObjectDeletion, ObjectDiff, ObjectProblem } from './diff/result.js';
export type { DiffOptions };

/** What merging `head` into `base` would do to each cluster of a checkout. It changes nothing. */
export async function diff(options: DiffOptions, controls: Controls = {}): Promise<DiffResult> {
  const spec = checkedFields(diffFields, options);
  return (await import('./diff/diff.js')).diffRepository(spec, limited(controls));
}

const fleetDiffFields = {
  ...requestFields,
  file: { type: 'string', required: true, doc: 'The fleet file.' },
  only: { type: 'list', doc: 'Only these clusters and waves.' },
  kubeconfigs: { type: 'list', default: [], doc: 'The kubeconfig files for clusters that name none.' },
} as const;

export type FleetDiffOptions = Given<typeof fleetDiffFields>;

/** The same, for the clusters of a fleet file. */
export async function fleetDiff(options: FleetDiffOptions, controls: Controls = {}): Promise<DiffResult> {
  const spec = checkedFields(fleetDiffFields, options);
  return (await import('./fleet/diff.js')).diffFleet(spec, limited(controls));
}

function limited({ timeout = 300_000, ...controls }: Controls): RunControls {
  if (typeof timeout === 'number' && timeout > 0) return { ...controls, timeout };
  throw new InvalidOptionsError([
    problem('timeout', 'must be a number of milliseconds above zero', 'Write it like 300000.'),
  ]);
}
