import { isDeepStrictEqual } from 'node:util';
import type { Engine, Files } from '../bootstrap/engine.js';
import { versionOfComponents } from '../manifests/recover.js';
import type { FolderClaims } from '../spec/claims.js';
import { componentsFile, kustomizationFile } from '../spec/flux.js';
import { followsLatest, type InstallSpec } from '../spec/install.js';
import { cleanPath, howToMove } from '../spec/repository-path.js';
import type { Spec } from '../spec/spec.js';
import { mapValues, textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { Connection } from './connection.js';
import { warnOfTeardown } from './destroy-plan.js';
import { isImported, meansTheSame } from './imported.js';
import { refuseSameConnection } from './lockout.js';
import { rememberOverrides } from './overrides.js';
import { runGuards } from './plan-guards.js';
import type { Call, Stored } from './plugin/types.js';
import { isKnown, type ObjectValue, unknown, unordered, type Value } from './plugin/value.js';
import { filesOf, presentFiles } from './repository-files.js';
import { withResourceDefaults } from './resource-schema.js';
import { controlsOf, memoryOf, specOfConfig } from './state.js';
import { plannedVersion } from './versions.js';

export interface PlanRequest {
  readonly config: ObjectValue;
  readonly prior: Stored | undefined;
  readonly connection: Connection;
  readonly claims: FolderClaims;
  readonly engine: () => Promise<Engine>;
}

/** Terraform plans again at apply and demands the same values, so those come from neither Git nor the cluster. */
export async function planResource(request: PlanRequest, call: Call): Promise<Stored & { replace: readonly string[] }> {
  const { config, connection } = request;
  const values = withResourceDefaults(config);
  // Replacing uninstalls Flux, so a namespace that is merely not known yet is no reason for it.
  const replaces = request.prior && values.namespace !== unknown && values.namespace !== request.prior.state.namespace;
  const prior = replaces ? undefined : request.prior;
  const moves = prior !== undefined && changesPath(prior, config);
  if (replaces && request.prior) await warnOfTeardown(connection, request.prior, request.engine, call);
  if (prior) refuseSameConnection(prior, config);

  // Fails here, and not at apply, when the provider block is incomplete or wrong.
  connection.options();
  connection.validate();
  const spec = connection.isKnown && isKnown(config) ? specOfConfig(connection, config) : undefined;
  if (spec) request.claims.claim(spec, 'another flux_bootstrap_git');
  const controls = controlsOf(config, 'read', call);
  await (await request.engine()).requirePrograms(connection.gitUrls, controls);
  const planned: ObjectValue = {
    ...values,
    id: values.namespace ?? null,
    version: plannedVersion(config, prior),
    drift: [],
  };
  const render = async (memory: Stored['memory']): Promise<Files | undefined> => {
    // Resolved here, `latest` could mean something else by the second plan.
    if (!spec || !prior || moves || (followsLatest(spec.install) && memory.latest === undefined)) return undefined;
    return (await request.engine()).renderOffline(spec, controls, memoryOf(config, { state: planned, memory }, prior));
  };
  const withFiles = (files: Files | undefined): ObjectValue => ({
    ...planned,
    repository_files: spec && files ? shown(spec, config, files) : unknown,
  });

  const memory = { ...prior?.memory, ...rememberOverrides(config, prior) };
  const { running, ...withoutRunning } = memory;
  let rendered = await render(withoutRunning);
  const differs = !isDeepStrictEqual(comparable(withFiles(rendered)), prior && comparable(prior.state));
  // An apply brings an unset version up to the controllers', but that alone is no reason for an apply.
  if (running && (differs || movedCluster(prior, connection))) rendered = await render(memory);
  const wanted = withFiles(rendered);
  const files = wanted.repository_files;
  // An unknown value forces the update that a new cluster needs. What the first plan knew, the second must too.
  const movesCluster = !differs && movedCluster(prior, connection);
  const state: ObjectValue = { ...wanted, drift: prior && (files === unknown || movesCluster) ? unknown : [] };
  const isUnchanged = prior && isImported(prior) && meansTheSame(prior.state, state);
  // What a replacement would meet depends on the destroy before it. Terraform plans its creation apart.
  if (
    spec &&
    (differs || movesCluster) &&
    !isUnchanged &&
    !replaces &&
    !(prior && changesOnlyState(prior, state, connection))
  ) {
    const check = {
      spec,
      controls,
      prior: memoryOf(config, { state: planned, memory }, prior),
      isStrict: connection.isStrict,
    };
    await runGuards({ ...check, engine: await request.engine() }, call);
  }
  if (spec && rendered) await sumUp(spec.install, filesOf(prior), rendered, values, call);
  const kept = spec && versionOfComponents(rendered?.get(cleanPath(spec.install.fluxFolder, componentsFile)) ?? '');
  if (config.version === null && memory.lastGood && kept) {
    const { unfinishedUpgrade } = await import('../bootstrap/engine.js');
    controls.onProgress?.({ type: 'warning', ...unfinishedUpgrade(memory.lastGood, kept) });
  }
  const awaitsLink = connection.mayReview && (differs || movesCluster);
  const review_url = connection.mayReview ? (prior?.state.review_url ?? null) : null;
  return {
    state: isUnchanged ? prior.state : { ...state, review_url: awaitsLink ? unknown : review_url },
    memory,
    replace: replaces ? ['namespace'] : [],
  };
}

function shown(spec: Spec, config: ObjectValue, files: Files): Value {
  if (spec.git.push === 'never') return presentFiles(config, files);
  return { [cleanPath(spec.install.fluxFolder, kustomizationFile)]: unknown, ...presentFiles(config, files) };
}

/**
 * A warning is the only free text that a plan has. It comes last, below the files' diff, and leaves nothing in the
 * state that a later plan would have to clear.
 */
async function sumUp(
  install: InstallSpec,
  before: Files,
  after: Files,
  values: ObjectValue,
  call: Call,
): Promise<void> {
  const { summarise } = await import('../bootstrap/engine.js');
  const lines = summarise(install, before, after);
  if (lines.length === 0) return;
  // Terraform folds warnings with equal summaries into one, and wraps lines that are not indented.
  const components = cleanPath(install.fluxFolder, componentsFile);
  const isLong = values.repository_files_format === 'text' && before.get(components) !== after.get(components);
  const advice = isLong ? ['', 'For a plan of a few lines, set repository_files_format = "digest".'] : [];
  const detail = [...lines.map((line) => `  ${line}`), ...advice].join('\n');
  call.diagnose({ severity: 'warning', summary: `Summary of the change to ${install.fluxFolder}`, detail });
}

/** Such an update is the state's alone. Converging would also set back edits to live objects that are no drift. */
export function changesOnlyState(prior: Stored, planned: ObjectValue, connection: Connection): boolean {
  const names = ['repository_files_format', 'destroy_without_cluster'];
  if (names.every((name) => planned[name] === prior.state[name]) || movedCluster(prior, connection)) return false;
  const reformatted: ObjectValue = {
    ...prior.state,
    ...Object.fromEntries(names.map((name) => [name, planned[name] ?? null])),
    repository_files: presentFiles(planned, filesOf(prior)),
  };
  const keepsReview = connection.mayReview || prior.state.review_url === null;
  return keepsReview && isDeepStrictEqual(comparable(reformatted), comparable(planned));
}

function movedCluster(prior: Stored | undefined, { fingerprint }: Connection): boolean {
  return (prior?.memory.cluster ?? fingerprint) !== fingerprint;
}

/** Without what an apply alone decides, and what the state never holds. */
function comparable({ review_url, secrets_wo, registry_credentials_wo, ...values }: ObjectValue): unknown {
  return mapValues(values, unordered);
}

/** Refuses a new path that is neither asked to be a move, nor looks like one that was made in Git. */
function changesPath({ state, memory }: Stored, config: ObjectValue): boolean {
  const [from, to] = [state, config].map((values) => cleanPath(textAt(values, 'path') ?? ''));
  if (config.path === unknown || from === to) return false;
  if (config.move_from !== null || memory.mayHaveMoved) return true;
  throw new FluxstrapError('refused', {
    summary: `\`path\` cannot change from ./${from} to ./${to}`,
    detail: 'Pointed at another path, the running Flux prunes all that the new one lacks.',
    remedy: howToMove,
    field: 'path',
  });
}
