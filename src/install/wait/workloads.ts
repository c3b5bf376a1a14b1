import { Chains } from '../../flux/chain.js';
import type { Judging } from '../../flux/standing.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import { firstLines, firstNames } from '../../support/wording.js';
import type { ClusterRead } from '../model/connections.js';
import type { HealthCheck } from '../model/step.js';
import type { Unready } from '../model/workloads.js';
import { unreadyAmong } from '../model/workloads.js';
import { workloadReader } from '../observe/workloads.js';

/** In milliseconds. The workloads are of many kinds, so they are polled at growing intervals, not watched. */
const [firstInterval, maxInterval] = [250, 5000];

/** How long a run waits for readers that `waitFor` does not need. */
const patienceMs = 60_000;

/** A change on its way to its readers. The step that spreads it gives this to the wait, which itself writes nothing. */
export interface Spreading extends Required<Pick<Judging, 'isUpToDate'>> {
  readonly isEmpty: boolean;
  /** Takes the change as far as it can go now. Returns the readers that have yet to act on it. */
  advance(chains: Chains): Promise<readonly KubeObject[]>;
  /** Takes it to all the others, without waiting for their turn. */
  finish(): Promise<void>;
}

/** Waits until the change has reached its readers, and every object that `waitFor` names is Ready on it. */
export async function awaitWorkloads(
  { cluster, operation }: ClusterRead,
  { waitFor, install }: HealthCheck,
  spreading?: Spreading,
): Promise<void> {
  if (waitFor.length === 0 && spreading?.isEmpty !== false) return;
  const subject = firstNames(waitFor, 3);
  operation.report({ type: 'step', message: `Waiting for ${subject || 'the objects that read the change'}` });
  const readWorkloads = workloadReader(cluster, waitFor, install.source);
  const patientUntil = performance.now() + patienceMs;
  let unready: readonly Unready[] | undefined;
  let left: readonly KubeObject[] = [];
  try {
    for (let interval = firstInterval; ; ) {
      const chains = new Chains(await readWorkloads(), { isUpToDate: spreading?.isUpToDate });
      unready = unreadyAmong(waitFor, install.root, chains);
      const before = left.length;
      left = (await spreading?.advance(chains)) ?? [];
      if (unready.some(({ isFinal }) => isFinal)) break;
      if (unready.length === 0 && (left.length === 0 || performance.now() > patientUntil)) break;
      interval = left.length < before ? firstInterval : Math.min(interval * 1.5, maxInterval);
      await pause(interval, operation.signal);
    }
    await spreading?.finish();
  } catch (error) {
    if (!(error instanceof FluxstrapError) || error.code !== 'timeout' || !unready) throw error;
  }
  if (unready.length > 0) throw unreadyError(unready);
  if (left.length > 0) {
    const summary = `Flux is still bringing the change to ${firstNames(left.map(describeObject), 3)}`;
    operation.report({ type: 'warning', summary, remedy: 'To wait for an object, name it in `waitFor`.' });
  }
  if (subject) operation.report({ type: 'done', message: `Ready: ${subject}` });
}

function unreadyError(unready: readonly Unready[]): FluxstrapError {
  const final = unready.filter(({ isFinal }) => isFinal);
  const names = (final.length > 0 ? final : unready).map(({ name }) => name);
  const lines = [...new Set([...final, ...unready])].map(({ name, reason }) => `${name}: ${reason}`);
  return new FluxstrapError('unhealthy', {
    summary:
      final.length > 0
        ? `${firstNames(names, 3)} cannot become ready`
        : `Timed out while waiting for ${firstNames(names, 3)}`,
    detail: firstLines(lines, 20),
    remedy: 'Flux itself runs. Fix the error above and run again, or change `waitFor`.',
  });
}
