import { connect } from '../cluster/client.js';
import { GitRemotes } from '../git/remotes.js';
import { Releases } from '../manifests/releases.js';
import { resolveSpec, type Spec, type UninstallSpec } from '../spec/spec.js';
import { describeObject } from '../support/kube-object.js';
import { type RunControls, runOperation } from '../support/operation.js';
import { type Converged, converge } from './converge.js';
import { destroy } from './destroy.js';
import { discover, locateInstall, type Settings } from './discover.js';
import { type Files, filePaths, renderFiles, wantedFiles } from './files.js';
import { type Inspection, inspect } from './inspect.js';
import { openRun } from './open-run.js';
import type { Memory } from './plan.js';
import { planRemoval } from './removal.js';
import type { Run } from './run.js';
import { removedObjects, uninstall } from './uninstall.js';
import { wantedComponents } from './version.js';

/** What the three faces call. Runs on one engine share their Git work. */
export class Engine {
  readonly #remotes = new GitRemotes();
  readonly #releases = new Releases();

  converge(spec: Spec, controls: RunControls, memory: Memory = {}): Promise<Converged> {
    return this.#run(spec, controls, (run) => converge(run, { releases: this.#releases, memory }));
  }

  inspect(spec: Spec, controls: RunControls, remembered: Files = new Map()): Promise<Inspection> {
    return this.#run(spec, controls, (run) => inspect(run, this.#releases, remembered));
  }

  /** What converging would make of the remembered files, with no look at Git or the cluster. */
  preview(spec: Spec, controls: RunControls, memory: Memory): Promise<Files> {
    return runOperation(controls, async (operation) => {
      const { files = new Map<string, string>(), formerOverride } = memory;
      const installed = { componentsText: files.get(filePaths(spec.install).components), controllers: [] };
      const { text } = await wantedComponents({ releases: this.#releases, operation }, spec.install, installed, memory);
      return wantedFiles(spec.install, renderFiles(spec, text), files, formerOverride);
    });
  }

  /** The settings of an existing install. `options` need only say where to look, and in which namespace. */
  discover(options: object, controls: RunControls): Promise<Settings> {
    const { kubernetes, install } = resolveSpec(options);
    return runOperation(controls, async (operation) => {
      const run = { cluster: await connect(kubernetes, operation), operation };
      const spec = resolveSpec({ ...options, ...(await locateInstall(run, install.namespace)) });
      return discover(await openRun(spec, run, this.#remotes));
    });
  }

  destroy(spec: Spec, controls: RunControls, remembered: Files = new Map()): Promise<void> {
    return this.#run(spec, controls, (run) => destroy(run, remembered));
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

  #run<T>(spec: Spec, controls: RunControls, work: (run: Run) => Promise<T>): Promise<T> {
    return runOperation(controls, async (operation) => {
      const cluster = await connect(spec.kubernetes, operation);
      return work(await openRun(spec, { cluster, operation }, this.#remotes));
    });
  }
}

export async function withEngine<T>(work: (engine: Engine) => Promise<T>): Promise<T> {
  const engine = new Engine();
  try {
    return await work(engine);
  } finally {
    await engine.close();
  }
}
