import type { Cluster } from '../../cluster/client.js';
import { differences } from '../../cluster/compare.js';
import { conditionOf, readiness } from '../../cluster/readiness.js';
import { isSuspended } from '../../flux/objects.js';
import { describeOrigin, hasSparseCheckout, sameOrigin } from '../../flux/source/origin.js';
import { textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import type { ClusterRun } from '../model/connections.js';
import { isReady } from '../model/health.js';
import type { SyncedInstall } from '../model/install.js';
import { componentOf } from '../model/install.js';
import { fluxManager } from '../model/managers.js';
import type { HealthCheck, Step, StepOf } from '../model/step.js';
import { strayFieldPatch } from '../model/stray-fields.js';
import type { Expectation } from '../wait/health.js';
import { HealthWatch, healthVerdict } from '../wait/health.js';
import type { StepResult } from './context.js';
import { Relay } from './relay.js';
import { refreshObject, requestReconcile } from './request.js';

/** The steps that ask Flux to sync, and see that it does. */

const maxRepairs = 5;
/** In milliseconds, before a request that somebody removed is made again. */
const askAgainAfter = 500;

/** The source worked until its login changed, so any failure now is put down to that. */
export async function confirmOrRestoreLogin(
  run: ClusterRun,
  { ref, former, keys }: StepOf<'confirm-login'>,
): Promise<void> {
  const found = await refreshObject(run, ref);
  const ready = found && conditionOf(found, 'Ready');
  if (ready?.status !== 'False') return;
  const data = Object.fromEntries(keys.map((key) => [key, textAt(former, 'data', key) ?? null]));
  await run.cluster.patch(former, { data });
  await requestReconcile(run.cluster, ref);
  throw new FluxstrapError(ref.kind === 'GitRepository' ? 'git-login' : 'registry-login', {
    summary: `${describeObject(ref)} fails with the new login, so ${describeObject(former)} has the former one again`,
    detail: ready.message,
    remedy: "Correct the cluster's login, and run again.",
  });
}

/**
 * No Git history is needed to tell that Flux has our commit: a source that has handled a request made after the push has
 * fetched that commit or a later one. The root is asked only once the source works, so `performed` may lack its request.
 */
export async function syncUntilHealthy(run: ClusterRun, check: HealthCheck): Promise<StepResult> {
  const { source, root } = check.install;
  const watch = new HealthWatch(run, check.install);
  const performed: Step[] = [];
  const sync = async (): Promise<void> => {
    if (!source || !root) return;
    performed.push({ do: 'reconcile', ref: source });
    const fetched = await reconcileSource(run, watch, source);
    performed.push({ do: 'reconcile', ref: root });
    await reconcile(run, watch, root);
    // The root applies the source too, and may have removed a field that the source logs in with.
    if (!isSuspended(fetched)) await watch.ready(source);
  };
  const relay = new Relay(run, check.readers);
  const healthy = await healthVerdict(run, check, watch, sync(), relay);
  return { healthy, performed: [...performed, ...relay.asked.map((ref): Step => ({ do: 'reconcile', ref }))] };
}

export async function fetchWantedSource(run: ClusterRun, install: SyncedInstall): Promise<void> {
  const name = describeObject(install.source);
  const needed = install.controllers.filter((each) => componentOf(each) === 'source-controller');
  // A sync that began before the root was suspended may revert the source once.
  for (let attempt = 0; attempt < 3; attempt++) {
    const found = await run.cluster.get(install.source);
    // The suspended root will not remove a tag or a commit that somebody else set.
    if (!found || !sameOrigin(found, install.source)) await restoreSource(run.cluster, install.source, 'ref');
    const watch = new HealthWatch(run, install);
    const source = await watch.withDiagnostics(reconcileSource(run, watch, install.source), needed);
    if (!isReady(source)) throw staysSuspendedError(`${name} has fetched the change`, 'Resume the source');
    if (sameOrigin(source, install.source)) return;
  }
  throw staysSuspendedError(`${name} follows ${describeOrigin(install.source)}`, 'Stop whatever keeps changing it');
}

/** A root that still has the old files may revert a repaired source, which could then never fetch the repair. */
async function reconcileSource(run: ClusterRun, watch: HealthWatch, source: KubeObject): Promise<KubeObject> {
  // Flux could drop a sparse checkout only by a commit that the source cannot fetch.
  const failsOnDroppedCheckout = (found: KubeObject): boolean =>
    hasSparseCheckout(found) && !hasSparseCheckout(source) && readiness(found).message.includes('sparse checkout');
  const isReverted = (found: KubeObject): boolean =>
    readiness(found).state === 'failed' &&
    !isSuspended(found) &&
    (failsOnDroppedCheckout(found) ||
      differences(source, found).some(({ managers }) => managers.includes(fluxManager)));
  for (let repairs = 0; repairs < maxRepairs; repairs++) {
    const found = await reconcile(run, watch, source, isReverted);
    if (!isReverted(found)) return found;
    await restoreSource(run.cluster, source, 'sparseCheckout');
  }
  return reconcile(run, watch, source);
}

async function reconcile(
  { cluster, operation }: ClusterRun,
  watch: HealthWatch,
  wanted: KubeObject,
  endsEarly?: Expectation['endsEarly'],
): Promise<KubeObject> {
  const requests = new Set<string>();
  for (;;) {
    requests.add(await requestReconcile(cluster, wanted));
    const found = await watch.ready(wanted, { requests, endsEarly });
    if (found) return found;
    await pause(askAgainAfter, operation.signal);
  }
}

/** Applies the source, and removes what other field managers keep in one field of its `spec`. */
async function restoreSource(cluster: Cluster, wanted: KubeObject, field: string): Promise<void> {
  const patch = strayFieldPatch(wanted, await cluster.apply(wanted), field);
  if (patch) await cluster.patch(wanted, patch);
}

function staysSuspendedError(until: string, remedy: string): FluxstrapError {
  const summary = `The root Kustomization stays suspended until ${until}`;
  return new FluxstrapError('unhealthy', { summary, remedy: `${remedy}, and run again.` });
}
