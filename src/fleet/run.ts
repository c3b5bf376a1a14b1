import { setMaxListeners } from 'node:events';
import { type DryRun, type Engine, withEngine } from '../install/engine.js';
import type { AnySpec } from '../spec/direct.js';
import type { Explanation, Reason } from '../support/errors.js';
import { deletionsIn } from '../support/errors.js';
import type { GeneratedKey, ProgressEvent, RunControls } from '../support/operation.js';
import { firstLines, firstNames } from '../support/wording.js';
import { type ActionName, actions } from './actions.js';
import { inAttributeNames } from './attributes.js';
import type { Member } from './load.js';
import { awaitOtherShards } from './other-shards.js';
import { type ClusterResult, type Outcome, reasonOf } from './outcome.js';
import type { Wave } from './selection.js';

export type FleetEvent =
  | { readonly type: 'wave'; readonly wave: Wave<Member> }
  /** The run is waiting for these clusters of other shards. */
  | { readonly type: 'waiting'; readonly wave: string; readonly names: readonly string[] }
  | { readonly type: 'progress'; readonly name: string; readonly event: ProgressEvent }
  | { readonly type: 'finished'; readonly outcome: Outcome };

export interface FleetControls {
  readonly concurrency: number;
  /** The deadline for each wave, in milliseconds. */
  readonly timeout: number;
  readonly signal: AbortSignal;
  readonly onEvent: (event: FleetEvent) => void;
  readonly diffOf?: ((dryRun: DryRun) => string) | undefined;
}

/** `runFleet`, with a command's controls. */
export type Perform = (action: ActionName, waves: readonly Wave<Member>[]) => Promise<Outcome[]>;

const interrupted: Reason = { code: 'interrupted', summary: 'Interrupted', remedy: 'Run again to finish the job.' };

/** Runs the waves in order, and returns an outcome for every cluster. Only `apply` lets one wave stop the next. */
export function runFleet(
  action: ActionName,
  waves: readonly Wave<Member>[],
  controls: FleetControls,
): Promise<Outcome[]> {
  const { concurrency, signal, onEvent } = controls;
  setMaxListeners(0, signal);
  const runWaves = async (engine: Engine): Promise<Outcome[]> => {
    const outcomes: Outcome[] = [];
    let barrier: Reason | undefined;
    for (const [index, wave] of waves.entries()) {
      const error = signal.aborted ? interrupted : barrier;
      if (error) {
        const skipped = wave.clusters.map((cluster): Outcome => ({ cluster, result: 'skipped', error, warnings: [] }));
        for (const outcome of skipped) onEvent({ type: 'finished', outcome });
        outcomes.push(...skipped);
        continue;
      }
      const isGate = action === 'apply' && index < waves.length - 1;
      if (wave.clusters.length > 0) onEvent({ type: 'wave', wave });
      // The wave's clusters all start together, so that the engine can gather their commits into few pushes.
      const finished = await Promise.all(
        wave.clusters.map((cluster) =>
          runCluster(cluster, controls, (own) =>
            actions[action](
              engine,
              isGate ? { ...cluster, spec: withHealthCheck(cluster.spec) } : cluster,
              own,
              controls.diffOf,
            ),
          ),
        ),
      );
      outcomes.push(...finished);
      if (isGate) barrier = await barrierAfter(engine, wave, finished, controls);
    }
    return outcomes;
  };
  return withEngine(runWaves, { concurrency });
}

async function runCluster(
  cluster: Member,
  { timeout, signal, onEvent }: FleetControls,
  work: (controls: RunControls) => Promise<ClusterResult>,
): Promise<Outcome> {
  const warnings: Explanation[] = [];
  const onProgress = (given: ProgressEvent): void => {
    const event = given.type === 'warning' ? { type: given.type, ...inAttributeNames(given) } : given;
    if (event.type === 'warning') warnings.push(event);
    onEvent({ type: 'progress', name: cluster.name, event });
  };
  const onDeployKey = ({ publicKey, url }: GeneratedKey): void =>
    onProgress({ type: 'warning', summary: `Add the cluster's own key to ${url} as a deploy key`, detail: publicKey });
  const facts = await work({ timeout, signal, onProgress, onDeployKey }).catch(
    (error): ClusterResult => ({ result: 'failed', error: reasonOf(error), deletions: deletionsIn(error) }),
  );
  const outcome = { ...facts, cluster, warnings };
  onEvent({ type: 'finished', outcome });
  return outcome;
}

/** A wave that later waves wait for must run the health check. */
function withHealthCheck(spec: AnySpec): AnySpec {
  return spec.install.healthCheck === 'skip' ? { ...spec, install: { ...spec.install, healthCheck: 'warn' } } : spec;
}

/** Returns the reason why the later waves must not start, or undefined if they may. */
async function barrierAfter(
  engine: Engine,
  wave: Wave<Member>,
  outcomes: readonly Outcome[],
  { timeout, signal, onEvent }: FleetControls,
): Promise<Reason | undefined> {
  const remedy = 'Fix the error above and run again.';
  const unhealthy = outcomes.filter(({ healthy }) => !healthy).map(({ cluster }) => cluster.name);
  if (unhealthy.length > 0) {
    return { code: 'earlier-wave', summary: `Wave ${wave.name} is not healthy: ${firstNames(unhealthy, 3)}`, remedy };
  }
  const onWaiting = (names: readonly string[]): void => onEvent({ type: 'waiting', wave: wave.name, names });
  const behind = await awaitOtherShards(engine, wave.others, { timeout, signal }, onWaiting);
  if (behind.size === 0) return undefined;
  const reasons = [...behind].map(([name, reason]) => `${name}: ${reason}`);
  return {
    code: 'earlier-wave',
    summary: `Timed out waiting for wave ${wave.name} of other shards: ${firstNames([...behind.keys()], 3)}`,
    detail: firstLines(reasons, 10),
    remedy: 'See how those shards ended. All shards must run at the same time.',
  };
}
