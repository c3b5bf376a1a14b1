import { randomUUID } from 'node:crypto';
import { defaultFluxVersion, isNewer } from '../spec/flux.js';
import { problem, refuseProblems } from '../spec/problems.js';
import { isRecord, listAt, textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { valuesOf } from './attributes.js';
import { changedOver, isChangingOver, refuseDestroyMidway } from './change-over.js';
import { deferLockout, deferRendering } from './deferred-errors.js';
import { destroyResource, planDestroy } from './destroy.js';
import { warn } from './diagnostics.js';
import { identityAttributes, identityOf, importTarget } from './identity.js';
import { importedState } from './imported.js';
import type { ProviderContext, ResourceContext, ResourceKind } from './kind.js';
import { changesOnlyState, isReplaced, planResource } from './plan.js';
import type { Resource } from './plugin/types.js';
import { type ObjectValue, unknown } from './plugin/value.js';
import { changedPaths, filesOf, formatFiles, withFileTexts } from './repository-files.js';
import { SharedFolders } from './shared-folders.js';
import { controlsOf, priorRunOf, rememberSecrets } from './state.js';
import { refreshedVersion, rememberVersion } from './versions.js';

// As in every fluxcd/flux 1.x, so that a state opens in both.
const schemaVersion = 0;
const notRefreshed = 'The provider block is not known until apply, so the cluster may be a new one';

/**
 * The life cycle of both resources. The state is a cache: every apply converges from what is really there.
 * flux_install has no files, and the server drops the attributes for them from its state.
 */
export function createResource(
  kind: ResourceKind,
  provider: ProviderContext,
  movesFrom: readonly ResourceKind[],
): Resource {
  const { engine } = provider;
  const sharedFolders = new SharedFolders();
  const contextFor = (values: ObjectValue): ResourceContext => ({
    kind,
    engine,
    sharedFolders,
    connection: provider.connection.forResource(values, kind),
  });
  const upgrade = (state: ObjectValue): ObjectValue => ({ ...kind.withDefaults(state), drift: state.drift ?? [] });

  return {
    description: kind.description,
    attributes: kind.attributes,
    schemaVersion,
    identity: {
      attributes: identityAttributes,
      of: (stored) => (kind.keepsIdentity(stored) ? identityOf(stored.state) : undefined),
    },
    upgrade,
    planDestroy: (stored, call) => planDestroy(contextFor(stored.state), stored, call),

    validate(config, call) {
      kind.check(config);
      if (config.registry_credentials !== null && config.registry_credentials_wo !== null) {
        refuseProblems([
          problem('registryCredentials', 'cannot be used with `registry_credentials_wo`', 'Set one of them.'),
        ]);
      }
      if (config.manifests_path !== null) {
        warn(call, problem('manifestsPath', 'is deprecated', 'Use `releaseMirror` or `embeddedManifests`.'));
      }
    },

    async read(stored, call) {
      const { state, memory } = stored;
      const { connection } = contextFor(state);
      if (isChangingOver(stored)) return stored;
      // Terraform plans again at apply, and skips a resource that then shows no difference. This drift prevents that.
      if (!connection.isKnown) return { state: { ...state, drift: [notRefreshed] }, memory };
      const spec = kind.specOfState(connection, stored);
      const controls = controlsOf(state, 'read', call);
      try {
        // Terraform refreshes before it changes anything, so one fetch serves all the resources on a branch.
        const found = await (await engine()).refresh(spec, controls, filesOf(stored), { notBefore: 0 });
        const { files, drift, version, latest, running, owner, server, isSettled, mayHaveMoved } = found;
        const { lockout: _, running: __, mayHaveMoved: ___, lastGood, ...kept } = withFileTexts(memory, state, files);
        const formerVersion = lastGood ?? textAt(state, 'version') ?? '';
        return {
          state: {
            ...state,
            version: refreshedVersion(stored, version),
            repository_files: formatFiles(state, files),
            drift,
          },
          memory: {
            defaultVersion: defaultFluxVersion,
            // A state from an import, an earlier release or another provider has no owner ID, and adopts the cluster's.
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
        return (spec.git ? undefined : deferRendering(stored, error, call)) ?? deferLockout(stored, error, call);
      }
    },

    async plan({ config, prior }, call) {
      if (prior && isReplaced(kind, config, prior)) refuseDestroyMidway(prior);
      return planResource(contextFor(config), config, prior, call);
    },

    async apply({ config, planned, prior }, call) {
      const context = contextFor(config);
      const { connection } = context;
      if (prior && changesOnlyState(context, prior, planned.state)) {
        const state: ObjectValue = { ...planned.state, review_url: prior.state.review_url ?? null };
        return { state, memory: withFileTexts(planned.memory, state, filesOf(prior)) };
      }
      const spec = kind.specOfConfig(connection, config);
      const controls = controlsOf(config, prior ? 'update' : 'create', call);
      const owner = planned.memory.owner ?? randomUUID();
      // Without a refresh of this branch, the plan that was reviewed could not show all the files that change.
      const wasRefreshed =
        prior !== undefined &&
        !listAt(prior.state, 'drift').includes(notRefreshed) &&
        prior.state.branch === planned.state.branch;
      const mayChange = wasRefreshed ? changedPaths(prior.state, planned.state) : undefined;
      const priorRun = { ...priorRunOf(config, planned, prior), mayChange, owner };
      const { files, version, server, review = null } = await (await engine()).converge(spec, controls, priorRun);
      // Terraform requires the planned values, even if Git has changed since. The next refresh corrects them.
      const promised = planned.state.repository_files;
      const paths = isRecord(promised) ? Object.keys(promised) : [...files.keys()];
      const found = formatFiles(config, files);
      const entries = paths.map((path) => [path, textAt(promised, path) ?? found[path] ?? '']);
      const review_url = planned.state.review_url === unknown ? review : (planned.state.review_url ?? null);
      return {
        state: { ...planned.state, repository_files: Object.fromEntries(entries), review_url, drift: [] },
        memory: {
          ...withFileTexts({}, config, files),
          ...rememberVersion(config, version),
          ...rememberSecrets(config),
          ...kind.remember(spec, config, planned),
          owner,
          server,
          cluster: connection.fingerprint,
        },
      };
    },

    destroy: (stored, call, listed) => destroyResource(contextFor(stored.state), stored, call, listed),

    async import(target, call) {
      const { namespace, kubernetes, branch = null } = importTarget(target);
      const { connection } = contextFor({ kubernetes, branch });
      if (!connection.isKnown) {
        throw new FluxstrapError('invalid-input', {
          summary: 'An import needs a provider block whose values are known',
          remedy: 'Apply what it depends on first, or leave the import out: an apply adopts an existing install.',
        });
      }
      const spec = kind.resolve({ ...connection.options(), namespace });
      const { install, login } = await (await engine()).discover(spec, controlsOf({}, 'read', call));
      const values = kind.withDefaults({
        ...valuesOf(kind.fields, install),
        kubernetes,
        ...(kind.usesGit && { branch }),
      });
      return importedState(values, typeof target === 'string' ? 'id' : 'identity', login);
    },

    move(source) {
      const former = movesFrom.find(({ typeName }) => typeName === source.typeName);
      if (!former || source.schemaVersion !== schemaVersion) return undefined;
      const stored = source.read(former.attributes);
      const { state, memory } = former === kind ? stored : changedOver(stored);
      return { state: upgrade(state), memory };
    },
  };
}
