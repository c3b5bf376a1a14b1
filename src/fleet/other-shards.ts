import type { Engine } from '../install/engine.js';
import { FluxstrapError } from '../support/errors.js';
import { pause, type RunControls, runOperation } from '../support/operation.js';
import { backOff } from '../support/retry.js';
import { actions } from './actions.js';
import type { Member } from './load.js';
import { reasonOf } from './outcome.js';

/**
 * Waits until other processes have made these clusters current and healthy. Returns the clusters that are not
 * ready by the deadline, each with the last reason seen.
 */
export async function awaitOtherShards(
  engine: Engine,
  clusters: readonly Member[],
  controls: Pick<RunControls, 'timeout' | 'signal'>,
  onWaiting: (names: readonly string[]) => void,
): Promise<Map<string, string>> {
  const behind = new Map(clusters.map(({ name }) => [name, 'It has not answered']));
  const watch = async (signal: AbortSignal): Promise<void> => {
    // Git cannot be watched, so we poll. Clusters that are polled together share a fetch.
    for (let round = 1; behind.size > 0; round++) {
      onWaiting([...behind.keys()]);
      if (round > 1) await pause(backOff(round) * 2, signal);
      const check = async (cluster: Member): Promise<void> => {
        const reason = await whyNotReady(engine, cluster, { timeout: Number.POSITIVE_INFINITY, signal });
        if (reason === undefined) behind.delete(cluster.name);
        else if (!signal.aborted) behind.set(cluster.name, reason);
      };
      await Promise.all(clusters.filter(({ name }) => behind.has(name)).map(check));
    }
  };
  try {
    await runOperation(controls, ({ signal }) => watch(signal));
  } catch (error) {
    if (!(error instanceof FluxstrapError)) throw error;
  }
  return behind;
}

async function whyNotReady(engine: Engine, { spec }: Member, controls: RunControls): Promise<string | undefined> {
  try {
    // Planning needs an `onDeployKey` handler. The shard that owns the cluster shows the key, so this one does nothing.
    const { result, healthy } = await actions.plan(engine, { spec, prior: {} }, { ...controls, onDeployKey: () => {} });
    if (result !== 'unchanged') return 'Its shard has not applied its changes';
    return healthy ? undefined : 'It is not healthy';
  } catch (error) {
    // A cluster that is still being installed may fail this check now and pass it later.
    return reasonOf(error).summary;
  }
}
