import { isLocated } from '../../fleet/findings.js';
import { isSuccess, type Outcome } from '../../fleet/outcome.js';
import type { Reason } from '../../support/errors.js';
import { explanationEntry, failureEntry } from './json.js';

export type FleetCommand = 'plan' | 'apply' | 'status' | 'import' | 'destroy';

interface RunResult {
  readonly outcomes?: readonly Outcome[];
  /** The errors that prevented the run from starting. */
  readonly errors?: readonly Reason[];
}

interface FleetDocument {
  readonly format_version: 1;
  readonly command: FleetCommand;
  readonly ok: boolean;
  readonly clusters: readonly object[];
  readonly errors: readonly object[];
}

export function fleetDocument(command: FleetCommand, { outcomes = [], errors = [] }: RunResult): FleetDocument {
  return {
    format_version: 1,
    command,
    ok: errors.length === 0 && outcomes.every(isSuccess),
    clusters: outcomes.map(clusterEntry),
    errors: errors.map((error) => {
      const { file = null, line = null, column = null } = isLocated(error) ? error : {};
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
    healthy: outcome.healthy ?? null,
    version: outcome.version ?? null,
    revision: outcome.revision ?? null,
    pushed: outcome.pushed ?? null,
    review: outcome.review ?? null,
    files: outcome.files ?? [],
    objects: outcome.objects ?? [],
    steps: outcome.steps ?? [],
    deletions: outcome.deletions ?? [],
    changes: outcome.changes ?? [],
    diff: outcome.diff ?? null,
    problems: outcome.problems ?? [],
    failing: outcome.failing ?? [],
    warnings: outcome.warnings.map(explanationEntry),
    error: error ? failureEntry(error) : null,
  };
}
