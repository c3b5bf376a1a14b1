import type { Engine } from '../bootstrap/engine.js';
import type { Memory } from '../bootstrap/plan.js';
import { defaultFluxVersion, kustomizationFile } from '../spec/flux.js';
import { installConflicts } from '../spec/install.js';
import { problem, refuseProblems } from '../spec/problems.js';
import { readFields } from '../spec/read-fields.js';
import { cleanPath, howToMove } from '../spec/repository-path.js';
import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { optionsOf, withDefaults } from './attributes.js';
import { Connection } from './connection.js';
import { diagnostic } from './diagnostics.js';
import type { Attributes, Call, Resource, Stored } from './plugin/types.js';
import { isKnown, type ObjectValue, unknown, type Value } from './plugin/value.js';
import { resourceAttributes, resourceFields } from './resource-schema.js';
import { controlsOf, filesOf, specOfConfig, specOfState } from './state.js';

const notInspected = 'The provider block is not known until apply, so the cluster may be a new one';

/** The resource flux_bootstrap_git. Its state is a cache: every apply converges from Git and the cluster. */
export class BootstrapGit implements Resource {
  readonly description: string = 'Commits Flux to a Git repository, installs it in a cluster and keeps it installed.';
  readonly attributes: Attributes = resourceAttributes();
  // As in every fluxcd/flux 1.x, so that a state opens in both.
  readonly schemaVersion: number = 0;
  #connection = new Connection({});
  #started: Promise<Engine> | undefined;

  connect(connection: Connection): void {
    connection.validate();
    this.#connection = connection;
  }

  validate(config: ObjectValue, call: Call): void {
    const { value, problems } = readFields(resourceFields, optionsOf(resourceFields, config));
    refuseProblems(problems);
    if (isKnown(config)) refuseProblems(installConflicts(value));
    if (config.manifests_path !== null) {
      call.diagnose(diagnostic('warning', problem('manifestsPath', 'is deprecated', 'Use `embeddedManifests`.')));
    }
  }

  upgrade(state: ObjectValue): ObjectValue {
    return { ...withDefaults(resourceFields, state), drift: state.drift ?? [] };
  }

  async read({ state, memory }: Stored, call: Call): Promise<Stored> {
    // Terraform plans again at apply, and skips a resource that then shows no difference. This is one.
    if (!this.#connection.isKnown) return { state: { ...state, drift: [notInspected] }, memory };
    const spec = specOfState(this.#connection, state);
    const { files, drift } = await (await this.#engine()).inspect(
      spec,
      controlsOf(state, 'read', call),
      filesOf(state),
    );
    return {
      state: { ...state, repository_files: Object.fromEntries(files), drift },
      memory: { ...memory, cluster: this.#connection.fingerprint() },
    };
  }

  async plan(
    { config, prior }: { config: ObjectValue; prior: Stored | undefined },
    call: Call,
  ): Promise<Stored & { replace: readonly string[] }> {
    const values = withDefaults(resourceFields, config);
    // Replacing uninstalls Flux, so a namespace that is merely not known yet is no reason for it.
    const replaces = prior !== undefined && values.namespace !== unknown && values.namespace !== prior.state.namespace;
    const kept = replaces ? undefined : prior;
    if (kept) refuseNewPath(kept.state, config);
    const movesCluster =
      kept?.memory.cluster !== undefined &&
      (!this.#connection.isKnown || kept.memory.cluster !== this.#connection.fingerprint());
    const state: ObjectValue = {
      ...values,
      id: values.namespace ?? null,
      version: config.version ?? defaultFluxVersion,
      repository_files: await this.#plannedFiles(config, kept, call),
      drift: movesCluster ? unknown : [],
    };
    return { state, memory: kept?.memory ?? {}, replace: replaces ? ['namespace'] : [] };
  }

  async apply(
    { config, planned, prior }: { config: ObjectValue; planned: Stored; prior: Stored | undefined },
    call: Call,
  ): Promise<Stored> {
    const spec = specOfConfig(this.#connection, config);
    const controls = controlsOf(config, prior ? 'update' : 'create', call);
    const { files } = await (await this.#engine()).converge(spec, controls, memoryOf(prior));
    // What was planned must come back even if Git has moved since; the next refresh reads the truth.
    const promised = filesOf(planned.state);
    const isPromised = (path: string): boolean => textAt(planned.state, 'repository_files', path) !== undefined;
    const stored = [...files].map(([path, text]) => [path, isPromised(path) ? promised.get(path) : text]);
    return {
      state: { ...planned.state, repository_files: Object.fromEntries(stored), drift: [] },
      memory: { ...planned.memory, cluster: this.#connection.fingerprint() },
    };
  }

  async destroy({ state }: Stored, call: Call): Promise<void> {
    const spec = specOfState(this.#connection, state);
    await (await this.#engine()).destroy(spec, controlsOf(state, 'delete', call), filesOf(state));
  }

  async import(): Promise<Stored> {
    throw new FluxstrapError('invalid-input', {
      summary: 'This version does not support import',
      remedy: 'Apply instead: an existing install is adopted.',
    });
  }

  acceptsMove(): boolean {
    return false;
  }

  async close(): Promise<void> {
    await (await this.#started)?.close();
  }

  async #plannedFiles(config: ObjectValue, prior: Stored | undefined, call: Call): Promise<Value> {
    // Fails here, and not at apply, when the provider block is incomplete.
    this.#connection.options();
    if (!this.#connection.isKnown || !isKnown(config)) return unknown;
    const spec = specOfConfig(this.#connection, config);
    if (!prior) return unknown;
    const files = await (await this.#engine()).preview(spec, controlsOf(config, 'read', call), memoryOf(prior));
    return { [cleanPath(spec.install.fluxFolder, kustomizationFile)]: unknown, ...Object.fromEntries(files) };
  }

  /** Two of the three starts in a Terraform run only validate, and need not load it. */
  #engine(): Promise<Engine> {
    this.#started ??= import('../bootstrap/engine.js').then(({ Engine }) => new Engine());
    return this.#started;
  }
}

function memoryOf(prior: Stored | undefined): Memory {
  return { files: filesOf(prior?.state), formerOverride: textAt(prior?.state, 'kustomization_override') };
}

function refuseNewPath(prior: ObjectValue, config: ObjectValue): void {
  const [from, to] = [prior, config].map((values) => cleanPath(textAt(values, 'path') ?? ''));
  if (config.path === unknown || from === to) return;
  throw new FluxstrapError('refused', {
    summary: `\`path\` cannot change from ./${from} to ./${to}`,
    detail: 'Pointed at another path, the running Flux prunes all that the new one lacks.',
    remedy: `${howToMove} In Terraform, that is a destroy of this resource with the old path, and an apply with the new one.`,
    field: 'path',
  });
}
