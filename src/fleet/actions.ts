import type { Engine } from '../bootstrap/engine.js';
import type { Spec } from '../spec/spec.js';
import type { RunControls } from '../support/operation.js';
import type { Facts } from './outcome.js';

export type ActionName = 'plan' | 'apply' | 'status';
type Action = (engine: Engine, spec: Spec, controls: RunControls) => Promise<Facts>;

/** What each command does to one cluster. */
export const actions: Readonly<Record<ActionName, Action>> = {
  async plan(engine, spec, controls) {
    const { version, files, objects, healthy } = await engine.review(spec, controls);
    const result = files.length + objects.length > 0 ? 'would-change' : 'unchanged';
    return { result, healthy, version, files, objects };
  },
  async apply(engine, spec, controls) {
    const { version, commit, pushed, review, applied, healthy } = await engine.converge(spec, controls);
    const result = pushed || applied.length > 0 ? 'changed' : 'unchanged';
    // A canary whose change still awaits review has shown nothing yet.
    const facts = { healthy: healthy && review === undefined, version, revision: commit, pushed, objects: applied };
    return { result: review === undefined ? result : 'in-review', review, ...facts };
  },
  async status(engine, spec, controls) {
    const { version, health, revision, problems } = await engine.status(spec, controls);
    return { result: health, healthy: health === 'healthy', version, revision, problems };
  },
};
