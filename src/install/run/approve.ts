import type { Cluster } from '../../cluster/client.js';
import { readiness } from '../../cluster/readiness.js';
import { isAllowed } from '../../flux/consent.js';
import { describeDeleted } from '../../flux/describe.js';
import { isStalled } from '../../flux/failures.js';
import type { Held } from '../../flux/guard/held.js';
import { describeHeld, findHeld, lossesOfHeld, releasesBehind } from '../../flux/guard/held.js';
import { guardAmong, guardedAmong, isApproved, policyRef } from '../../flux/guard/rules.js';
import { liveCluster } from '../../flux/live.js';
import { distinctObjects, isApplier, isSource, isSuspended, isTerminating, namespaceRef } from '../../flux/objects.js';
import { retryPatch } from '../../flux/requests.js';
import type { ClusterState } from '../../flux/world.js';
import type { ApproveSpec } from '../../spec/spec.js';
import type { KubeObject } from '../../support/kube-object.js';
import { firstLines } from '../../support/wording.js';
import { Executor } from '../execute/executor.js';
import type { ClusterRun } from '../model/connections.js';
import { refusal } from '../model/finding.js';
import { unlistedError } from '../model/removal.js';
import type { Step } from '../model/step.js';
import { approvals, openApprovals } from '../plan/approvals.js';

/** Lets through what the deletion guard holds, and sees it done. */

export interface Approved {
  /** The held changes that the patterns name, a line each. */
  readonly held: readonly string[];
  /** All that they delete, or for an update may delete, with data first. */
  readonly deletions: readonly string[];
}

/** Refuses to delete anything beyond `confirmed`, if that is given. */
export async function approve(run: ClusterRun, spec: ApproveSpec, confirmed?: readonly string[]): Promise<Approved> {
  const { cluster } = run;
  const state = liveCluster(cluster);
  const guard = guardAmong([await cluster.get(policyRef(spec.namespace))]);
  if (!guard) {
    const summary = `The Flux in ${spec.namespace} on ${cluster.server} has no deletion guard`;
    throw refusal({ summary, remedy: 'Check the cluster and the namespace.' });
  }
  const held = heldNamedBy((await findHeld(guard, state)).held, spec.objects);
  const losses = (await lossesOfHeld(held, state)).toSorted((a, b) => Number(b.holdsData) - Number(a.holdsData));
  const result = { held: held.map(describeHeld), deletions: losses.map(describeDeleted) };
  const seen = new Set(confirmed ?? result.deletions);
  const unseen = result.deletions.filter((name) => !seen.has(name));
  if (unseen.length > 0) throw unlistedError(unseen, 'approval');
  if (spec.dryRun) return result;

  // If this is interrupted, the mark makes the next bootstrap or install withdraw the approvals.
  const ref = namespaceRef(spec.namespace);
  const opening = openApprovals(await cluster.get(ref));
  const executor = new Executor(run);
  await executor.run(opening);
  const guarded = guardedAmong(guard, losses);
  await complete(run, executor, held, guarded, state);
  // An update may have spared some approved objects, which a later commit could then delete.
  const approved = distinctObjects([...guarded.filter((each) => !isApproved(each)), ...objectsOf(held, 'update')]);
  await executor.run([{ do: 'withdraw-approvals', ref, approved, keepsMark: opening.length === 0 }]);
  return result;
}

/** A pattern may also name an applier that is being deleted, and so all of its objects. */
function heldNamedBy(all: readonly Held[], patterns: readonly string[]): Held[] {
  const isNamed = (pattern: string, { object, by }: Held): boolean =>
    [object, ...(isTerminating(by) ? [by] : [])].some((each) =>
      isAllowed([pattern], { object: each, holdsData: true }),
    );
  const unmatched = patterns.find((pattern) => !all.some((each) => isNamed(pattern, each)));
  if (unmatched === undefined) return all.filter((each) => patterns.some((pattern) => isNamed(pattern, each)));
  throw refusal({
    summary: `The deletion guard holds nothing that ${unmatched} names`,
    detail: all.length > 0 ? firstLines(all.map(describeHeld), 20) : 'It holds nothing at all.',
    remedy: 'Name a held object with its kind; a * does not stand for that. Flux must have tried the change first.',
  });
}

function objectsOf(held: readonly Held[], ...whats: Held['what'][]): KubeObject[] {
  return held.flatMap(({ object, what }) => (whats.includes(what) ? object : []));
}

/** Approves the held changes, and waits until Flux has made them. `guarded` are the guarded objects among the losses. */
async function complete(
  { cluster, operation }: ClusterRun,
  executor: Executor,
  held: readonly Held[],
  guarded: readonly KubeObject[],
  state: ClusterState,
): Promise<void> {
  const updated = objectsOf(held, 'update');
  const releases = (await Promise.all(updated.map((object) => releasesBehind(object, state)))).flat();
  const askers = distinctObjects(held.map(({ by }) => by));

  operation.report({ type: 'step', message: 'Waiting for Flux to finish' });
  await executor.run([
    ...approvals(guarded, updated),
    ...objectsOf(held, 'forgotten').map((ref): Step => ({ do: 'delete', ref })),
    ...askers.map((ref): Step => ({ do: 'patch', ref, patch: retryPatch(ref, new Date().toISOString()) })),
  ]);
  await Promise.all(objectsOf(held, 'deletion', 'forgotten').map((object) => awaitDeleted(cluster, object)));
  if (updated.length === 0) return;

  // Each update must have arrived before the next reader is asked.
  const readers = distinctObjects([...askers, ...updated.filter(isSource), ...releases]);
  await executor.run(readers.map((ref, depth): Step => ({ do: 'refresh', ref, depth })));
  const isSettled = (found: KubeObject | undefined): true | undefined =>
    !found || isSuspended(found) || readiness(found).state === 'ready' || isStalled(found) || undefined;
  await Promise.all(releases.map((release) => cluster.watchObject(release, isSettled)));
}

/** A claim may outlast its deletion for as long as a pod uses it. An applier ends only once its objects are deleted. */
async function awaitDeleted(cluster: Cluster, object: KubeObject): Promise<void> {
  await cluster.watchObject(
    object,
    (found) => found?.metadata.uid !== object.metadata.uid || (isTerminating(found) && !isApplier(object)) || undefined,
  );
}
