import type { Engine } from '../bootstrap/engine.js';
import { defaultFluxVersion } from '../spec/flux.js';
import { installConflicts } from '../spec/install.js';
import { problem, refuseProblems } from '../spec/problems.js';
import { readFields } from '../spec/read-fields.js';
import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { optionsOf } from './attributes.js';
import { Connection } from './connection.js';
import { diagnostic } from './diagnostics.js';
import { importedState } from './imported.js';
import { planResource } from './plan.js';
import type { Attributes, Call, Resource, Stored } from './plugin/types.js';
import { isKnown, type ObjectValue } from './plugin/value.js';
import { resourceAttributes, resourceFields, withResourceDefaults } from './resource-schema.js';
import { controlsOf, filesOf, memoryOf, specOfConfig, specOfState } from './state.js';
import { refreshedVersion, rememberVersion } from './versions.js';

type Request<Method extends 'plan' | 'apply' | 'acceptsMove'> = Parameters<Resource[Method]>[0];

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
      call.diagnose(
        diagnostic('warning', problem('manifestsPath', 'is deprecated', 'Use `releaseMirror` or `embeddedManifests`.')),
      );
    }
  }

  upgrade(state: ObjectValue): ObjectValue {
    return { ...withResourceDefaults(state), drift: state.drift ?? [] };
  }

  async read(stored: Stored, call: Call): Promise<Stored> {
    const { state, memory } = stored;
    // Terraform plans again at apply, and skips a resource that then shows no difference. This is one.
    if (!this.#connection.isKnown) return { state: { ...state, drift: [notInspected] }, memory };
    const spec = specOfState(this.#connection, stored);
    const found = await (await this.#engine()).inspect(spec, controlsOf(state, 'read', call), filesOf(state));
    const { files, drift, version, latest } = found;
    return {
      state: {
        ...state,
        version: refreshedVersion(stored, version),
        repository_files: Object.fromEntries(files),
        drift,
      },
      memory: {
        defaultVersion: defaultFluxVersion,
        ...memory,
        ...(latest && { latest }),
        cluster: this.#connection.fingerprint,
      },
    };
  }

  plan(request: Request<'plan'>, call: Call): ReturnType<Resource['plan']> {
    return planResource({ ...request, connection: this.#connection, engine: () => this.#engine() }, call);
  }

  async apply({ config, planned, prior }: Request<'apply'>, call: Call): Promise<Stored> {
    const spec = specOfConfig(this.#connection, config);
    const controls = controlsOf(config, prior ? 'update' : 'create', call);
    const { files, version } = await (await this.#engine()).converge(spec, controls, memoryOf(config, planned, prior));
    // What was planned must come back even if Git has moved since; the next refresh reads the truth.
    const stored = [...files].map(([path, text]) => [path, textAt(planned.state, 'repository_files', path) ?? text]);
    return {
      state: { ...planned.state, repository_files: Object.fromEntries(stored), drift: [] },
      memory: { ...rememberVersion(config, version), cluster: this.#connection.fingerprint },
    };
  }

  async destroy(stored: Stored, call: Call): Promise<void> {
    const spec = specOfState(this.#connection, stored);
    await (await this.#engine()).destroy(spec, controlsOf(stored.state, 'delete', call), filesOf(stored.state));
  }

  async import(id: string, call: Call): Promise<Stored> {
    if (!this.#connection.isKnown) {
      throw new FluxstrapError('invalid-input', {
        summary: 'An import needs a provider block whose values are known',
        remedy: 'Apply what it depends on first, or leave the import out: an apply adopts an existing install.',
      });
    }
    const options = { ...this.#connection.options(), namespace: id };
    return importedState(await (await this.#engine()).discover(options, controlsOf({}, 'read', call)));
  }

  acceptsMove({ typeName, schemaVersion }: Request<'acceptsMove'>): boolean {
    return typeName === 'flux_bootstrap_git' && schemaVersion === this.schemaVersion;
  }

  async close(): Promise<void> {
    await (await this.#started)?.close();
  }

  /** Two of the three starts in a Terraform run only validate, and need not load it. */
  #engine(): Promise<Engine> {
    this.#started ??= import('../bootstrap/engine.js').then(({ Engine }) => new Engine());
    return this.#started;
  }
}
