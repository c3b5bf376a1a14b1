import { conditionOf } from '../../cluster/readiness.js';
import { needsConsent } from '../../flux/consent.js';
import { describeDeleted } from '../../flux/describe.js';
import { liveCluster } from '../../flux/live.js';
import { lossesOfDeleting } from '../../flux/prune.js';
import { allComponents } from '../../spec/flux.js';
import { listAt, textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import type { ClusterRead } from '../model/connections.js';
import { componentLabelOf, deployments, podKind, selects } from '../model/parts.js';
import { unlistedError } from '../model/removal.js';
import type { StepOf } from '../model/step.js';

/** Waits until objects that are being deleted are gone. With `mayLinger`, an emptied namespace counts as gone. */
export async function awaitGone(run: ClusterRead, objects: readonly KubeObject[], mayLinger: boolean): Promise<true> {
  const remaining = new Map<string, KubeObject>();
  const watches = objects.map((object) =>
    run.cluster.watchObject(object, (found) => {
      const stays =
        found && found.metadata.uid === object.metadata.uid && !(mayLinger && isBlockedByDiscovery(run, found));
      if (stays) remaining.set(objectId(object), found);
      else remaining.delete(objectId(object));
      return stays ? undefined : true;
    }),
  );
  try {
    await Promise.all(watches);
    return true;
  } catch (error) {
    if (!(error instanceof FluxstrapError) || error.code !== 'timeout' || remaining.size === 0) throw error;
    const summary = `Timed out while waiting for ${firstNames([...remaining.values()].map(describeObject), 5)} to be deleted`;
    const detail = [...remaining.values()].flatMap(blockersOf).join('\n');
    throw new FluxstrapError('timeout', { summary, detail, remedy: 'Remove what holds it up, and run again.' });
  }
}

/** Namespaces and CRDs say in their conditions what is left in them. */
function blockersOf(object: KubeObject): string[] {
  const conditions = listAt(object, 'status', 'conditions').filter((each) =>
    /^Namespace|^Terminating$/.test(textAt(each, 'type') ?? ''),
  );
  const told = conditions.flatMap((each) => (textAt(each, 'status') === 'True' ? (textAt(each, 'message') ?? []) : []));
  return told.length > 0
    ? told
    : (object.metadata.finalizers ?? []).map((name) => `${describeObject(object)} has the finalizer ${name}`);
}

/** An emptied namespace lingers while any API of the cluster is down, as is usual once its nodes have gone. */
function isBlockedByDiscovery({ operation }: ClusterRead, namespace: KubeObject): boolean {
  const failure = conditionOf(namespace, 'NamespaceDeletionDiscoveryFailure');
  if (failure?.status !== 'True' || conditionOf(namespace, 'NamespaceContentRemaining')?.status !== 'False')
    return false;
  const summary = `${describeObject(namespace)} is empty, but goes only once every API of the cluster answers`;
  operation.report({ type: 'warning', summary, detail: failure.message });
  return true;
}

/** A teardown takes a while, in which an operator or a person may put more into a namespace. */
export async function checkContents(
  { cluster }: ClusterRead,
  { containers, listed }: StepOf<'check-contents'>,
): Promise<void> {
  const losses = await lossesOfDeleting(liveCluster(cluster), containers);
  const unlisted = losses.filter((loss) => loss.holdsData && needsConsent(loss) && !listed.has(describeDeleted(loss)));
  if (unlisted.length > 0) throw unlistedError(unlisted.map(describeDeleted));
}

/** The pods of Deployments that an earlier run deleted: in one namespace, of one component or of any. */
export interface LeftoverPods {
  readonly namespace?: string | undefined;
  readonly component?: string | undefined;
}

/** Waits until the pods of some deleted controllers have ended, or one of their Deployments is back. */
export async function awaitPods(
  { cluster, operation }: ClusterRead,
  controllers: readonly KubeObject[],
  { namespace, component }: LeftoverPods,
): Promise<void> {
  const leftovers: readonly string[] = namespace === undefined ? [] : component ? [component] : allComponents;
  const isController = (pod: KubeObject): boolean =>
    !['Succeeded', 'Failed'].includes(textAt(pod, 'status', 'phase') ?? '') &&
    (controllers.some((controller) => selects(controller, pod)) || leftovers.includes(componentLabelOf(pod) ?? ''));
  const namespaces = new Set(
    [{ namespace }, ...controllers.map(({ metadata }) => metadata)].flatMap((each) => each.namespace ?? []),
  );
  for (const where of namespaces) {
    const settled = new AbortController();
    const signal = AbortSignal.any([operation.signal, settled.signal]);
    const isBack = (found: KubeObject): boolean =>
      controllers.some(({ metadata }) => metadata.name === found.metadata.name && metadata.uid !== found.metadata.uid);
    await Promise.race([
      cluster.watch(podKind, { namespace: where }, (pods) => (pods.some(isController) ? undefined : true), signal),
      cluster.watch(deployments, { namespace: where }, (found) => found.some(isBack) || undefined, signal),
    ]).finally(() => settled.abort());
  }
}
