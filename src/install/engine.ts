import { type Cluster, connect } from '../cluster/client.js';
import { GitRemotes } from '../git/remotes.js';
import type { Freshness } from '../git/types.js';
import { Releases } from '../manifests/releases.js';
import type { DoctorSpec, StatusSpec } from '../spec/diagnosis.js';
import type { AnySpec, ManifestsSpec } from '../spec/direct.js';
import { isDirectSpec } from '../spec/direct.js';
import { parseGitUrl } from '../spec/git-url.js';
import type { ApproveSpec, Spec, UninstallSpec } from '../spec/spec.js';
import { type Operation, type RunControls, runOperation } from '../support/operation.js';
import { runProgram } from '../support/program.js';
import { remember } from '../support/remember.js';
import { createSlots, type WithSlot } from '../support/slots.js';
import { objectsOfSteps } from '../support/steps.js';
import { guardOverwritesInText } from './bootstrap/guards/overwrites.js';
import { Hosts } from './bootstrap/hosts.js';
import { bootstrapMethod } from './bootstrap/method.js';
import { renderOffline } from './bootstrap/render/draft.js';
import { directMethod } from './direct/method.js';
import type { Manifests } from './direct/render.js';
import { renderManifests } from './direct/render.js';
import { type Check, Checkup } from './doctor/checkup.js';
import { doctor } from './doctor/doctor.js';
import { type Lease, withLease } from './execute/lease.js';
import { withoutSlot } from './model/connections.js';
import { enforce } from './model/finding.js';
import type { Files, PriorRun } from './model/prior.js';
import { clusterIdOf } from './observe/cluster.js';
import type { Discovered } from './render/settings.js';
import { type Approved, approve } from './run/approve.js';
import { Claims } from './run/claims.js';
import type { ClusterStatus } from './run/cluster-status.js';
import { clusterStatus } from './run/cluster-status.js';
import type { Converged } from './run/converge.js';
import { converge } from './run/converge.js';
import type { Destroyed } from './run/destroy.js';
import { dryRunDestroy, runDestroy, uninstallRun } from './run/destroy.js';
import type { DryRun } from './run/dry-run.js';
import { dryRun } from './run/dry-run.js';
import { connectUnlessGone, rethrowWithHint } from './run/gone-cluster.js';
import type { Refreshed, Status } from './run/inspect.js';
import { refresh, status } from './run/inspect.js';
import type { DestroyRun, Method, PlanInputs, SlottedRun } from './run/method.js';
import { withoutSecretRights } from './run/reader.js';

export interface EngineOptions {
  /** How many installs may read or write their clusters at once; any number if unset. */
  readonly concurrency?: number | undefined;
}

/** What the front ends call. Runs on one engine share their fetches, releases and pushes. */
export class Engine {
  readonly #remotes = new GitRemotes();
  readonly #hosts = new Hosts();
  readonly #releases = new Releases();
  readonly #claims = new Claims();
  readonly #peerChecks: PlanInputs['peerChecks'] = new Map();
  readonly #programChecks = new Map<string, Promise<unknown>>();
  readonly #withSlot: WithSlot;

  constructor({ concurrency = Number.POSITIVE_INFINITY }: EngineOptions = {}) {
    this.#withSlot = createSlots(concurrency);
  }

  converge(spec: AnySpec, controls: RunControls, prior: PriorRun = {}): Promise<Converged> {
    return this.#run(spec, controls, (method, run) =>
      withLease(run, leaseTarget(spec), (lease) => converge(() => method.open(run), this.#inputs(prior), lease)),
    );
  }

  dryRun(spec: AnySpec, controls: RunControls, prior: PriorRun = {}, freshness?: Freshness): Promise<DryRun> {
    return this.#run(spec, controls, async (method, run) =>
      dryRun(await method.open(asReader(run)), { ...this.#inputs(prior), mayOnlyRead: true }, freshness),
    );
  }

  status(spec: AnySpec, controls: RunControls): Promise<Status> {
    const freshness = { notBefore: performance.now() };
    // One slot for all its reads. Queuing again, a fleet's clusters would all hold their facts, and lose their connections.
    return this.#run(spec, controls, (method, run) =>
      run.withSlot(async () => {
        const opened = await method.open(asReader({ ...run, withSlot: withoutSlot }));
        return status(opened, this.#releases, freshness);
      }),
    );
  }

  /** Reads only the cluster, so it reports no drift from Git. */
  clusterStatus(spec: StatusSpec, controls: RunControls): Promise<ClusterStatus> {
    return runOperation(controls, async (operation) => {
      const cluster = await connect(spec.kubernetes, operation);
      operation.report({ type: 'step', message: 'Reading the cluster' });
      return clusterStatus({ cluster, operation }, spec);
    });
  }

  /** Fails if this machine lacks git, or the ssh that one of these addresses needs. */
  async requirePrograms(urls: readonly string[], controls: RunControls): Promise<void> {
    const check = (name: string, flag: string): Promise<unknown> =>
      remember(this.#programChecks, name, () =>
        runOperation(controls, ({ signal }) => runProgram(name, [flag], { signal })),
      );
    await check('git', '--version');
    if (urls.some((url) => parseGitUrl(url)?.scheme === 'ssh')) await check('ssh', '-V');
  }

  /** The timeout holds for each check. */
  doctor(spec: DoctorSpec, controls: RunControls): Promise<Check[]> {
    const tools = {
      remotes: this.#remotes,
      hosts: this.#hosts,
      inputs: this.#inputs({}),
      methodOf: this.#methodOf.bind(this),
    };
    return runOperation({ ...controls, timeout: Number.POSITIVE_INFINITY }, (operation) =>
      doctor(new Checkup(operation, controls.timeout), spec, tools),
    );
  }

  /** With `destroyWithoutCluster` and an unreachable cluster, it returns `files` unchanged. */
  refresh(
    spec: AnySpec,
    controls: RunControls,
    files: Files = new Map(),
    freshness: Freshness = {},
  ): Promise<Refreshed> {
    return runOperation(controls, async (operation) => {
      const cluster = await connectUnlessGone(spec, operation);
      if (!cluster) return { files, drift: ['The cluster cannot be reached'], version: undefined, latest: undefined };
      const run = await this.#methodOf(spec).open({ cluster, ...this.#slotsFor(operation) });
      return refresh(run, this.#releases, files, freshness);
    }).catch(rethrowWithHint);
  }

  /** Renders the files that a run would commit from those in `prior`, without reading Git or the cluster. */
  renderOffline(spec: Spec, controls: RunControls, prior: PriorRun): Promise<Files> {
    return runOperation(controls, async (operation) => {
      const drafted = await renderOffline(spec, this.#inputs(prior), operation);
      enforce(guardOverwritesInText(spec.install, drafted), operation.report);
      return drafted.wanted;
    });
  }

  /** What a direct install would apply. It needs no cluster. */
  renderManifests(spec: ManifestsSpec, controls: RunControls): Promise<Manifests> {
    return runOperation(controls, (operation) => renderManifests({ releases: this.#releases, operation }, spec));
  }

  /** The settings of an existing install. `given` need only say where to look, and in which namespace. */
  discover(given: AnySpec, controls: RunControls, { followsBranch = false } = {}): Promise<Discovered> {
    return this.#run(given, controls, (method, run) => method.discover(run, followsBranch));
  }

  destroy(spec: AnySpec, controls: RunControls, prior: PriorRun = {}): Promise<Destroyed> {
    return this.#destroying(spec, controls, prior, async (open, lease, cluster) => {
      if (cluster) this.#claims.releaseNamespace(await clusterIdOf(cluster), spec.install.namespace);
      return runDestroy(open, prior, lease);
    });
  }

  /** What a destroy would do. */
  planDestroy(spec: AnySpec, controls: RunControls, prior: PriorRun = {}): Promise<Destroyed> {
    return this.#destroying(spec, controls, prior, async (open, lease) => dryRunDestroy(await open(), prior, lease));
  }

  /** Leaves Git alone. Returns the objects that were deleted, or in a dry run would be. */
  uninstall(spec: UninstallSpec, controls: RunControls): Promise<string[]> {
    return runOperation(controls, async (operation) => {
      const run = { cluster: await connect(spec.kubernetes, operation), operation };
      const uninstall = uninstallRun(run, spec);
      const { steps } = await withLease(run, spec, (lease) =>
        spec.dryRun ? dryRunDestroy(uninstall, {}, lease) : runDestroy(async () => uninstall, {}, lease),
      );
      return objectsOfSteps(steps, 'delete');
    });
  }

  approve(spec: ApproveSpec, controls: RunControls, confirmed?: readonly string[]): Promise<Approved> {
    return runOperation(controls, async (operation) =>
      approve({ cluster: await connect(spec.kubernetes, operation), operation }, spec, confirmed),
    );
  }

  close(): Promise<void> {
    return this.#remotes.close();
  }

  #inputs(prior: PriorRun): PlanInputs {
    return { releases: this.#releases, claims: this.#claims, peerChecks: this.#peerChecks, prior };
  }

  /** Connects to the cluster, and runs `work` under the deadline. */
  #run<T>(spec: AnySpec, controls: RunControls, work: (method: Method, run: SlottedRun) => Promise<T>): Promise<T> {
    return runOperation(controls, async (operation) =>
      work(this.#methodOf(spec), { cluster: await connect(spec.kubernetes, operation), ...this.#slotsFor(operation) }),
    );
  }

  /** A cluster that is gone has no lease to take. */
  #destroying(
    spec: AnySpec,
    controls: RunControls,
    prior: PriorRun,
    work: (open: () => Promise<DestroyRun>, lease?: Lease, cluster?: Cluster) => Promise<Destroyed>,
  ): Promise<Destroyed> {
    return runOperation(controls, async (operation) => {
      const cluster = await connectUnlessGone(spec, operation);
      const method = this.#methodOf(spec);
      const open = (): Promise<DestroyRun> => method.openDestroy({ cluster, ...this.#slotsFor(operation) }, prior);
      if (!cluster) return work(open);
      return withLease({ cluster, operation }, leaseTarget(spec), (lease) => work(open, lease, cluster));
    }).catch(rethrowWithHint);
  }

  #methodOf(spec: AnySpec): Method {
    return isDirectSpec(spec) ? directMethod(spec, this.#remotes) : bootstrapMethod(spec, this.#remotes, this.#hosts);
  }

  #slotsFor(operation: Operation): Omit<SlottedRun, 'cluster'> {
    return { operation, withSlot: (work) => this.#withSlot(operation.signal, work) };
  }
}

function asReader(run: SlottedRun): SlottedRun {
  return { ...run, cluster: withoutSecretRights(run.cluster, run.operation) };
}

function leaseTarget({ kubernetes, install: { namespace } }: AnySpec): Parameters<typeof withLease>[1] {
  return { kubernetes, namespace };
}

export async function withEngine<T>(work: (engine: Engine) => Promise<T>, options?: EngineOptions): Promise<T> {
  const engine = new Engine(options);
  try {
    return await work(engine);
  } finally {
    await engine.close();
  }
}

export { summarise } from './bootstrap/summary.js';
export type { Manifests } from './direct/render.js';
export type { Check } from './doctor/checkup.js';
export type { Files, PriorRun } from './model/prior.js';
export type { Discovered, Settings } from './render/settings.js';
export { unfinishedUpgrade } from './render/version.js';
export type { Approved } from './run/approve.js';
export type { ClusterStatus } from './run/cluster-status.js';
export type { Converged } from './run/converge.js';
export type { Destroyed } from './run/destroy.js';
export type { DryRun } from './run/dry-run.js';
export type { Part, TreePart } from './run/workload-status.js';
export type { Write } from './steps/context.js';
export type { ObjectChange } from './views/object-changes.js';
