import type { Converged, Destroyed, DryRun, Engine } from '../install/engine.js';
import { describeObject } from '../support/kube-object.js';
import type { RunControls } from '../support/operation.js';
import { objectsOfSteps } from '../support/steps.js';
import { differingSettings } from './import/differences.js';
import type { Member } from './load.js';
import type { ClusterResult, Result } from './outcome.js';

export type ActionName = 'plan' | 'apply' | 'status' | 'discover' | 'plan-destroy' | 'destroy';
type Action = (
  engine: Engine,
  cluster: Pick<Member, 'spec' | 'prior'>,
  controls: RunControls,
  diffOf?: (dryRun: DryRun) => string,
) => Promise<ClusterResult>;

/** The work of each fleet command on one cluster. */
export const actions: Readonly<Record<ActionName, Action>> = {
  async plan(engine, { spec, prior }, controls, diffOf) {
    const dryRun = await engine.dryRun(spec, controls, prior);
    const { steps, deletions, contents } = dryRun;
    const changes = [
      ...(contents.move ? ['The folder moves'] : []),
      ...dryRun.changes,
      ...[...objectsOfSteps(steps, 'delete'), ...deletions].map((object) => `Deletes ${object}`),
    ];
    return { ...resultOfDryRun(dryRun), changes, diff: diffOf?.(dryRun) };
  },
  async apply(engine, { spec, prior }, controls) {
    const converged = await engine.converge(spec, controls, prior);
    // A change that awaits review has not been deployed, so it must not let the next wave start.
    return { ...resultOfConverging(converged), healthy: converged.healthy && converged.review === undefined };
  },
  async status(engine, { spec }, controls) {
    const { version, health, revision, problems, failing, attention, held } = await engine.status(spec, controls);
    return {
      result: health,
      healthy: health === 'healthy',
      version,
      revision,
      problems,
      failing: failing.map(({ ref, message }) => `${describeObject(ref)}: ${message}`),
      attention: [
        ...attention.map(({ ref, state, message }) => `${describeObject(ref)} (${state}): ${message}`),
        ...held.map((change) => `Held: ${change}`),
      ],
    };
  },
  async discover(engine, { spec }, controls) {
    const discovered = await engine.discover(spec, controls, { followsBranch: true });
    // Throws if the settings cannot be imported. Checking that here fails only this cluster.
    differingSettings(spec, discovered);
    return { result: 'unchanged', version: discovered.install.version, discovered };
  },
  async 'plan-destroy'(engine, { spec }, controls) {
    return resultOfDestroy(await engine.planDestroy(spec, controls), 'would-change');
  },
  async destroy(engine, { spec, prior }, controls) {
    return resultOfDestroy(await engine.destroy(spec, controls, prior), 'changed');
  },
};

function resultOfDestroy({ steps, deletions }: Destroyed, result: Result): ClusterResult {
  const files = objectsOfSteps(steps, 'commit', 'propose');
  const objects = objectsOfSteps(steps, 'delete', 'remove-deploy-key', 'open-pull-request', 'close-pull-request');
  const changes = result === 'changed' ? [] : deletions.map((object) => `Deletes ${object}`);
  return { result: steps.length > 0 ? result : 'unchanged', files, objects, steps, deletions, changes };
}

export function resultOfDryRun({ healthy, version, files, objects, steps, deletions }: DryRun): ClusterResult {
  const result = files.length + objects.length > 0 ? 'would-change' : 'unchanged';
  return { result, healthy, version, files, objects, steps, deletions };
}

export function resultOfConverging(converged: Converged): ClusterResult {
  const { healthy, version, commit: revision, pushed, review, applied: objects, steps, deletions } = converged;
  const result = review !== undefined ? 'in-review' : pushed || objects.length > 0 ? 'changed' : 'unchanged';
  return { result, healthy, version, revision, pushed, review, objects, steps, deletions };
}
