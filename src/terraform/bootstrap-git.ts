import { randomUUID } from 'node:crypto';
import type { Engine } from '../bootstrap/engine.js';
import { FolderClaims } from '../spec/claims.js';
import { defaultFluxVersion, isNewer } from '../spec/flux.js';
import { installConflicts } from '../spec/install.js';
import { problem, refuseProblems } from '../spec/problems.js';
import { checkedFields } from '../spec/read-fields.js';
import { resolveSpec } from '../spec/spec.js';
import { isRecord, listAt, textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { optionsOf } from './attributes.js';
import { Connection } from './connection.js';
import { warnOfTeardown } from './destroy-plan.js';
import { diagnostic } from './diagnostics.js';
import { importedState, parseImportId } from './imported.js';
import { deferLockout } from './lockout.js';
import { rememberOverrides } from './overrides.js';
import { changesOnlyState, planResource } from './plan.js';
import type { Attributes, Call, Resource, Stored } from './plugin/types.js';
import { isKnown, type ObjectValue, unknown } from './plugin/value.js';
import { changedPaths, filesOf, presentFiles, withTexts } from './repository-files.js';
import { resourceAttributes, resourceFields, withResourceDefaults } from './resource-schema.js';
import { controlsOf, memoryOf, priorOfDestroy, rememberSecrets, specOfConfig, specOfState } from './state.js';
import { refreshedVersion, rememberVersion } from './versions.js';

type Request<Method extends 'plan' | 'apply' | 'acceptsMove'> = Parameters<Resource[Method]>[0];

const notInspected = 'The provider block is not known until apply, so the cluster may be a new one';

/** The resource flux_bootstrap_git. Its state is a cache: every apply converges from Git and the cluster. */
export class BootstrapGit implements Resource {
  readonly description: string = 'Commits Flux to a Git repository, installs it in a cluster and keeps it installed.';
  readonly attributes: Attributes = resourceAttributes();
  // As in every fluxcd/flux 1.x, so that a state opens in both.
  readonly schemaVersion: number = 0;
  readonly #claims = new FolderClaims();
  #connection = new Connection({});
  #started: Promise<Engine> | undefined;

  connect(connection: Connection): void {
    connection.validateWithoutResource();
    this.#connection = connection;
  }

  validate(config: ObjectValue, call: Call): void {
    const value = checkedFields(resourceFields, optionsOf(resourceFields, config));
    if (isKnown(config)) refuseProblems(installConflicts(value));
    if (config.registry_credentials !== null && config.registry_credentials_wo !== null) {
      refuseProblems([
        problem('registryCredentials', 'cannot be used with `registry_credentials_wo`', 'Set one of them.'),
      ]);
    }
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
    const connection = this.#connection.forResource(state);
    // Terraform plans again at apply, and skips a resource that then shows no difference. This is one.
    if (!connection.isKnown) return { state: { ...state, drift: [notInspected] }, memory };
    const spec = specOfState(connection, stored);
    const engine = await this.#engine();
    try {
      // Terraform refreshes before it changes anything, so one fetch serves all the resources on a branch.
      const found = await engine.refresh(spec, controlsOf(state, 'read', call), filesOf(stored), { notBefore: 0 });
      const { files, drift, version, latest, running, owner, server, isSettled, mayHaveMoved } = found;
      const { lockout: _, running: __, mayHaveMoved: ___, lastGood, ...kept } = withTexts(memory, state, files);
      const formerVersion = lastGood ?? textAt(state, 'version') ?? '';
      return {
        state: {
          ...state,
          version: refreshedVersion(stored, version),
          repository_files: presentFiles(state, files),
          drift,
        },
        memory: {
          defaultVersion: defaultFluxVersion,
          // A state from an import, an earlier release or another provider has no mark, and goes by the one that it finds.
          ...(owner && { owner }),
          ...kept,
          ...(latest && { latest }),
          ...(running && running !== version && { running }),
          ...(!isSettled && isNewer(version ?? '', formerVersion) && { lastGood: formerVersion }),
          ...(mayHaveMoved && { mayHaveMoved: 'true' }),
          ...(server && { server }),
          cluster: connection.fingerprint,
        },
      };
    } catch (error) {
      return deferLockout(stored, error, call);
    }
  }

  plan(request: Request<'plan'>, call: Call): ReturnType<Resource['plan']> {
    const connection = this.#connection.forResource(request.config);
    return planResource({ ...request, connection, claims: this.#claims, engine: () => this.#engine() }, call);
  }

  async apply({ config, planned, prior }: Request<'apply'>, call: Call): Promise<Stored> {
    const connection = this.#connection.forResource(config);
    if (prior && changesOnlyState(prior, planned.state, connection)) {
      const state: ObjectValue = { ...planned.state, review_url: prior.state.review_url ?? null };
      return { state, memory: withTexts(planned.memory, state, filesOf(prior)) };
    }
    const spec = specOfConfig(connection, config);
    const controls = controlsOf(config, prior ? 'update' : 'create', call);
    // Without a refresh, the plan that was reviewed showed the files as unknown.
    const owner = planned.memory.owner ?? randomUUID();
    const wasRefreshed = prior !== undefined && !listAt(prior.state, 'drift').includes(notInspected);
    const mayChange = wasRefreshed ? changedPaths(prior.state, planned.state) : undefined;
    const {
      files,
      version,
      server,
      review = null,
    } = await (await this.#engine()).converge(spec, controls, {
      ...memoryOf(config, planned, prior),
      mayChange,
      owner,
    });
    // What was planned must come back even if Git has moved since; the next refresh reads the truth.
    const promised = planned.state.repository_files;
    const paths = isRecord(promised) ? Object.keys(promised) : [...files.keys()];
    const found = presentFiles(config, files);
    const entries = paths.map((path) => [path, textAt(promised, path) ?? found[path] ?? '']);
    const review_url = planned.state.review_url === unknown ? review : (planned.state.review_url ?? null);
    return {
      state: { ...planned.state, repository_files: Object.fromEntries(entries), review_url, drift: [] },
      memory: {
        ...withTexts({}, config, files),
        ...rememberVersion(config, version),
        ...rememberSecrets(config),
        ...rememberOverrides(config, planned),
        owner,
        server,
        cluster: connection.fingerprint,
      },
    };
  }

  planDestroy(stored: Stored, call: Call): Promise<void> {
    return warnOfTeardown(this.#connection.forResource(stored.state), stored, () => this.#engine(), call);
  }

  async destroy(stored: Stored, call: Call): Promise<void> {
    const spec = specOfState(this.#connection.forResource(stored.state), stored);
    await (await this.#engine()).destroy(spec, controlsOf(stored.state, 'delete', call), priorOfDestroy(stored));
  }

  async import(id: string, call: Call): Promise<Stored> {
    const { namespace, kubernetes } = parseImportId(id);
    const connection = this.#connection.forResource({ kubernetes });
    if (!connection.isKnown) {
      throw new FluxstrapError('invalid-input', {
        summary: 'An import needs a provider block whose values are known',
        remedy: 'Apply what it depends on first, or leave the import out: an apply adopts an existing install.',
      });
    }
    const spec = resolveSpec({ ...connection.options(), namespace });
    return importedState(
      (await (await this.#engine()).discover(spec, controlsOf({}, 'read', call))).install,
      kubernetes,
    );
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
