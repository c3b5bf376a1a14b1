import type { Converged, DryRun, Engine } from '../bootstrap/engine.js';
import type { Spec } from '../spec/spec.js';
import type { RunControls } from '../support/operation.js';
import type { Facts, Result } from './outcome.js';

export type ActionName = 'plan' | 'apply' | 'status';
type Action = (engine: Engine, spec: Spec, controls: RunControls) => Promise<Facts>;

/** What each command does to one cluster. */
export const actions: Readonly<Record<ActionName, Action>> = {
  async plan(engine, spec, controls) {
    const { version, files, objects, steps, deletions, healthy } = await engine.dryRun(spec, controls);
    return { result: resultOfDryRun({ files, objects }), healthy, version, files, objects, steps, deletions };
  },
  async apply(engine, spec, controls) {
    const { version, commit, pushed, review, applied, steps, deletions, healthy } = await engine.converge(
      spec,
      controls,
    );
    // A canary whose change still awaits review has shown nothing yet.
    const facts = {
      healthy: healthy && review === undefined,
      version,
      revision: commit,
      pushed,
      objects: applied,
      steps,
      deletions,
    };
    return { result: resultOfConverging({ pushed, applied, review }), review, ...facts };
  },
  async status(engine, spec, controls) {
    const { version, health, revision, problems } = await engine.status(spec, controls);
    return { result: health, healthy: health === 'healthy', version, revision, problems };
  },
};

export function resultOfDryRun({ files, objects }: Pick<DryRun, 'files' | 'objects'>): Result {
  return files.length + objects.length > 0 ? 'would-change' : 'unchanged';
}

export function resultOfConverging({
  pushed,
  applied,
  review,
}: Pick<Converged, 'pushed' | 'applied' | 'review'>): Result {
  if (review !== undefined) return 'in-review';
  return pushed || applied.length > 0 ? 'changed' : 'unchanged';
}
