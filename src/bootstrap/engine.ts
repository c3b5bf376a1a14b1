import { type Cluster, connect } from '../cluster/client.js';
import { GitRemotes } from '../git/remotes.js';
import type { Freshness } from '../git/types.js';
import { Releases } from '../manifests/releases.js';
import type { DoctorSpec, StatusSpec } from '../spec/diagnosis.js';
import { resolveSpec, type Spec, type UninstallSpec } from '../spec/spec.js';
import { describeObject } from '../support/kube-object.js';
import { type Operation, type RunControls, runOperation } from '../support/operation.js';
import { createSlots, type WithSlot } from '../support/slots.js';
import { ClusterClaims } from './claims.js';
import { type Converged, converge } from './converge.js';
import { destroy, leaveRepository } from './destroy.js';
import { type Check, Checkup } from './doctor/checkup.js';
import { doctor } from './doctor/doctor.js';
import { committer } from './execute/committer.js';
import { SharedDefinitions } from './execute/shared-definitions.js';
import { removedObjects, uninstall } from './execute/stop-controllers.js';
import { Hosts } from './hosts.js';
import { discover, locateInstall } from './observe/import.js';
import { reachUnlessGone } from './observe/reach.js';
import { planRemoval } from './observe/removal.js';
import { openRun } from './open-run.js';
import { type Inspection, inspect } from './refresh.js';
import { type Memory, previewFiles, type Sources } from './render/draft.js';
import type { Files } from './render/files.js';
import type { Settings } from './render/settings.js';
import { warmUp } from './render/warm-up.js';
import type { Run } from './run.js';
import { type ClusterStatus, liveStatus } from './views/cluster-status.js';
import { type Review, review } from './views/dry-run.js';
import { withNewRepository, withoutHost } from './views/new-repository.js';
import { type Status, status } from './views/status.js';

export interface EngineOptions {
  /** How many installs may read or write their clusters at once; any number if unset. */
  readonly concurrency?: number | undefined;
}

/** What the three faces call. Runs on one engine share their fetches, releases and pushes. */
export class Engine {
  readonly #remotes = new GitRemotes();
  readonly #hosts = new Hosts();
  readonly #releases = new Releases();
  readonly #claims = new ClusterClaims();
  readonly #definitions = new SharedDefinitions();
  readonly #withSlot: WithSlot;
  #warming: Promise<void> | undefined;

  constructor({ concurrency = Number.POSITIVE_INFINITY }: EngineOptions = {}) {
    this.#withSlot = createSlots(concurrency);
  }

  converge(spec: Spec, controls: RunControls, memory: Memory = {}): Promise<Converged> {
    // The run itself meets, and reports, whatever fails here.
    this.#warming ??= warmUp(spec).catch(() => {});
    return this.#run(spec, controls, (run) =>
      converge({ ...run, cluster: this.#definitions.clusterFor(run) }, this.#sources(memory)),
    );
  }

  review(spec: Spec, controls: RunControls): Promise<Review> {
    return this.#run(spec, controls, (run) => review(run, this.#sources({})));
  }

  /** For a repository that has yet to be created. */
  reviewNew(spec: Spec, controls: RunControls): Promise<Review> {
    return this.#run(withoutHost(spec), controls, async (run) =>
      review(await withNewRepository(run), this.#sources({})),
    );
  }

  status(spec: Spec, controls: RunControls): Promise<Status> {
    return this.#run(spec, controls, status);
  }

  /** Needs no Git, and so knows of no drift. */
  liveStatus(spec: StatusSpec, controls: RunControls): Promise<ClusterStatus> {
    return runOperation(controls, async (operation) => {
      const cluster = await connect(spec.kubernetes, operation);
      operation.report({ type: 'step', message: 'Reading the cluster' });
      return liveStatus(cluster, spec.namespace);
    });
  }

  /** The timeout holds for each check. */
  doctor(spec: DoctorSpec, controls: RunControls): Promise<Check[]> {
    const tools = { remotes: this.#remotes, hosts: this.#hosts, sources: this.#sources({}) };
    return runOperation({ ...controls, timeout: Number.POSITIVE_INFINITY }, (operation) =>
      doctor(new Checkup(operation, controls.timeout), spec, tools),
    );
  }

  /** Of a cluster that is taken to be gone, it gives back what was remembered. */
  inspect(spec: Spec, controls: RunControls, files: Files = new Map(), freshness: Freshness = {}): Promise<Inspection> {
    return runOperation(controls, async (operation) => {
      const cluster = await reachUnlessGone(spec, operation);
      if (!cluster) return { files, drift: ['The cluster cannot be reached'], version: undefined, latest: undefined };
      return inspect(await this.#open(spec, cluster, operation), this.#releases, files, freshness);
    });
  }

  preview(spec: Spec, controls: RunControls, memory: Memory): Promise<Files> {
    return runOperation(controls, (operation) => previewFiles(spec, this.#sources(memory), operation));
  }

  /** The settings of an existing install. `options` need only say where to look, and in which namespace. */
  discover(options: object, controls: RunControls): Promise<Settings> {
    const { kubernetes, install } = resolveSpec(options);
    return runOperation(controls, async (operation) => {
      const cluster = await connect(kubernetes, operation);
      const spec = resolveSpec({ ...options, ...(await locateInstall({ cluster, operation }, install.namespace)) });
      return discover(await this.#open(spec, cluster, operation));
    });
  }

  destroy(spec: Spec, controls: RunControls, memory: Memory = {}): Promise<void> {
    return runOperation(controls, async (operation) => {
      const { cluster, ...run } = await this.#open(spec, await reachUnlessGone(spec, operation), operation);
      if (!cluster) return leaveRepository(run, await committer(run));
      this.#claims.release(await this.#claims.placeOf({ ...run, cluster }));
      return destroy({ ...run, cluster }, memory);
    });
  }

  /** Leaves Git alone. Gives the objects that were deleted, or in a dry run would be. */
  uninstall(spec: UninstallSpec, controls: RunControls): Promise<string[]> {
    return runOperation(controls, async (operation) => {
      const cluster = await connect(spec.kubernetes, operation);
      operation.report({ type: 'step', message: 'Reading the cluster' });
      const removal = await planRemoval(cluster, spec);
      if (!spec.dryRun) await uninstall({ cluster, operation }, removal, spec.namespace);
      return removedObjects(removal).map(describeObject);
    });
  }

  close(): Promise<void> {
    return this.#remotes.close();
  }

  #sources(memory: Memory): Sources {
    return { releases: this.#releases, claims: this.#claims, memory };
  }

  #run<T>(spec: Spec, controls: RunControls, work: (run: Run) => Promise<T>): Promise<T> {
    return runOperation(controls, async (operation) =>
      work(await this.#open(spec, await connect(spec.kubernetes, operation), operation)),
    );
  }

  #open<Reached extends Cluster | undefined>(
    spec: Spec,
    cluster: Reached,
    operation: Operation,
  ): ReturnType<typeof openRun<Reached>> {
    const withSlot: Run['withSlot'] = (work) => this.#withSlot(operation.signal, work);
    return openRun(spec, { cluster, operation, withSlot }, this.#remotes, this.#hosts);
  }
}

export async function withEngine<T>(work: (engine: Engine) => Promise<T>, options?: EngineOptions): Promise<T> {
  const engine = new Engine(options);
  try {
    return await work(engine);
  } finally {
    await engine.close();
  }
}
