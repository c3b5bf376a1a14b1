import { isDeepStrictEqual } from 'node:util';
import type { AnySpec } from '../spec/direct.js';
import { mapValues } from '../support/data.js';
import type { Connection } from './connection.js';
import { throwDeferredLockout } from './deferred-errors.js';
import { isImported, meansTheSame } from './imported.js';
import type { PreviewRequest, ResourceContext, ResourceKind } from './kind.js';
import { runGuards } from './plan-guards.js';
import { withoutWriteOnly } from './plugin/conform.js';
import type { Call, Stored } from './plugin/types.js';
import { isKnown, type ObjectValue, unknown, unordered } from './plugin/value.js';
import { filesOf, formatFiles } from './repository-files.js';
import { controlsOf, priorRunOf } from './state.js';
import { plannedVersion } from './versions.js';

/** Terraform plans again at apply and demands the same values, so no planned value may come from Git or the cluster. */
export async function planResource(
  context: ResourceContext,
  config: ObjectValue,
  stored: Stored | undefined,
  call: Call,
): Promise<Stored & { replace: readonly string[] }> {
  const { kind, connection } = context;
  const values = kind.withDefaults(config);
  const replaces = stored && isReplaced(kind, config, stored);
  const prior = replaces ? undefined : stored;
  if (prior) throwDeferredLockout(prior, config);

  // Fails here, and not at apply, when the provider block is incomplete or wrong.
  connection.options();
  connection.validate();
  const spec = connection.isKnown && isKnown(config) ? kind.specOfConfig(connection, config) : undefined;
  const [controls, engine] = [controlsOf(config, 'read', call), await context.engine()];
  const planned: ObjectValue = {
    ...values,
    id: values.namespace ?? null,
    version: plannedVersion(config, prior),
    drift: [],
  };
  const differs = (more: ObjectValue): boolean => !prior || !isSame(kind, prior.state, { ...planned, ...more });
  const request: PreviewRequest<AnySpec> = {
    config,
    planned,
    prior,
    spec,
    connection,
    controls,
    engine,
    priorRun: (memory) => priorRunOf(config, { state: planned, memory }, prior),
    needsApply: (more) => differs(more) || targetsOtherCluster(prior, connection),
  };
  const { attributes, memory, forcesUpdate, warnings } = await kind.preview(request);

  // An unknown `drift` forces the update that a new cluster needs. It is used only if nothing else differs, because
  // a value that was known in the first plan must also be known when Terraform plans again at apply.
  const isForced = forcesUpdate || (!differs(attributes) && targetsOtherCluster(prior, connection));
  const state: ObjectValue = { ...planned, ...attributes, drift: prior && isForced ? unknown : [] };
  const isUnchanged = prior && isImported(prior) && meansTheSame(prior.state, state);
  const writes =
    (isForced || differs(attributes)) && !isUnchanged && !(prior && changesOnlyState(context, prior, state));
  // A replacement is not checked here: the result depends on its destroy, and Terraform plans its creation separately.
  if (writes && !replaces && spec) {
    const refusal = await runGuards(request, request.priorRun(memory), kind.subject(values, connection), call);
    context.sharedFolders.note(spec, connection.fingerprint, refusal);
  }
  for (const warning of warnings) call.diagnose(warning);
  return { state: isUnchanged ? prior.state : state, memory, replace: replaces ? ['namespace'] : [] };
}

/** Replacing uninstalls Flux, so a namespace that is only unknown does not cause a replacement. */
export function isReplaced(kind: ResourceKind, config: ObjectValue, { state }: Stored): boolean {
  const { namespace } = kind.withDefaults(config);
  return namespace !== unknown && namespace !== state.namespace;
}

/**
 * Whether the update changes only attributes that live in the state. The apply then skips converging, which would
 * also undo edits to live objects that do not count as drift.
 */
export function changesOnlyState({ kind, connection }: ResourceContext, prior: Stored, planned: ObjectValue): boolean {
  const names = ['repository_files_format', 'destroy_without_cluster'];
  if (names.every((name) => planned[name] === prior.state[name]) || targetsOtherCluster(prior, connection))
    return false;
  const reformatted: ObjectValue = {
    ...prior.state,
    ...Object.fromEntries(names.map((name) => [name, planned[name] ?? null])),
    repository_files: formatFiles(planned, filesOf(prior)),
  };
  return (connection.mayReview || !prior.state.review_url) && isSame(kind, reformatted, planned);
}

function targetsOtherCluster(prior: Stored | undefined, { fingerprint }: Connection): boolean {
  return (prior?.memory.cluster ?? fingerprint) !== fingerprint;
}

/** Ignores `review_url`, which only an apply sets, and the write-only attributes. */
function isSame({ attributes }: ResourceKind, a: ObjectValue, b: ObjectValue): boolean {
  const comparable = (values: ObjectValue): unknown =>
    mapValues(withoutWriteOnly({ ...values, review_url: null }, attributes), unordered);
  return isDeepStrictEqual(comparable(a), comparable(b));
}
