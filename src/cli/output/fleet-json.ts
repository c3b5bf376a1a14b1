import { isLocated } from '../../fleet/findings.js';
import { isSuccess, type Outcome } from '../../fleet/outcome.js';
import type { Reason } from '../../support/errors.js';
import { explanationEntry, failureEntry } from './json.js';

export type FleetCommand = 'plan' | 'apply' | 'status' | 'import' | 'destroy';

/** `errors` are those that prevented the run from starting. */
export function fleetDocument(
  command: FleetCommand,
  outcomes: readonly Outcome[],
  errors: readonly Reason[] = [],
): object {
  return {
    format_version: 1,
    command,
    ok: errors.length === 0 && outcomes.every(isSuccess),
    clusters: outcomes.map(clusterEntry),
    errors: errors.map((error) => {
      const { file, line, column } = isLocated(error) ? error : {};
      return { ...failureEntry(error), file, line, column };
    }),
  };
}

function clusterEntry({ cluster: { name, wave, spec }, error, ...outcome }: Outcome): object {
  return {
    name,
    wave,
    path: spec.install.syncFolder,
    namespace: spec.install.namespace,
    result: outcome.result,
    healthy: outcome.healthy,
    version: outcome.version,
    revision: outcome.revision,
    pushed: outcome.pushed,
    review: outcome.review,
    files: outcome.files ?? [],
    objects: outcome.objects ?? [],
    steps: outcome.steps ?? [],
    deletions: outcome.deletions ?? [],
    changes: outcome.changes ?? [],
    diff: outcome.diff,
    problems: outcome.problems ?? [],
    failing: outcome.failing ?? [],
    attention: outcome.attention ?? [],
    warnings: outcome.warnings.map(explanationEntry),
    error: error ? failureEntry(error) : null,
  };
}
