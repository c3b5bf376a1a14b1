import type { ObjectChange, PriorRun } from '../install/engine.js';
import type { AnySpec } from '../spec/direct.js';
import { explain, FluxstrapError, Refusals } from '../support/errors.js';
import { firstNames } from '../support/wording.js';
import { listWarning, warn } from './diagnostics.js';
import type { PreviewRequest } from './kind.js';
import type { Call } from './plugin/types.js';

/** A plan must not wait long for a cluster or a repository that the same apply has yet to create. */
const maxCheckMs = 120_000;
const maxNamed = 5;
const maxDeleted = 20;

/** Does a dry run, so that the plan shows what the apply would refuse or delete. Returns the refusal, if there is one. */
export async function runGuards(
  request: PreviewRequest<AnySpec>,
  prior: PriorRun,
  subject: string,
  call: Call,
): Promise<FluxstrapError | undefined> {
  const { engine, spec, controls, connection } = request;
  if (!spec) return undefined;
  try {
    // Terraform plans before it changes anything, so one fetch serves all the resources on a branch.
    const limited = { ...controls, timeout: Math.min(controls.timeout, maxCheckMs) };
    const { deletions, changes, contents } = await engine.dryRun(spec, limited, prior, { notBefore: 0 });
    if (deletions.length > 0)
      call.diagnose(listWarning(`What Flux will delete after the change to ${subject}`, deletions));
    // The summary of a bootstrap comes from its files, which need neither Git nor the cluster.
    const lines = spec.git ? [] : [...changes, ...objectLines(contents.changes)];
    if (lines.length > 0) call.diagnose(listWarning(`Summary of the change to ${subject}`, lines));
    return undefined;
  } catch (error) {
    if (!(error instanceof FluxstrapError) || error.code === 'interrupted') throw error;
    const isRefusal = error instanceof Refusals || error.code === 'refused' || error.code === 'manifests';
    if (isRefusal && connection.isStrict) throw error;
    const summary = isRefusal
      ? `The apply of ${subject} would be refused`
      : `The change to ${subject} could not be checked`;
    const reasons = error instanceof Refusals ? error.reasons : [error];
    const remedy = isRefusal
      ? 'With strict_plan = true in the provider block, this fails the plan.'
      : 'The apply checks it, before it writes anything.';
    warn(call, { summary, detail: reasons.map(explain).join('\n\n'), remedy, field: error.field });
    return isRefusal ? error : undefined;
  }
}

/** An upgrade changes every object, so long lists are only counted. Deleted objects are named. */
function objectLines(changes: readonly ObjectChange[]): string[] {
  const namesOf = (...actions: ObjectChange['action'][]): string[] =>
    changes.filter(({ action }) => actions.includes(action)).map(({ name }) => name);
  const brief = (names: string[]): string => (names.length > maxNamed ? String(names.length) : names.join(', '));
  const groups = {
    added: brief(namesOf('create')),
    changed: brief(namesOf('apply', 'write', 'other')),
    removed: firstNames(namesOf('delete'), maxDeleted),
  };
  return Object.entries(groups).flatMap(([what, text]) => (text ? `Objects ${what}: ${text}` : []));
}
