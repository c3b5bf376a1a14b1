import { sourcesReadBy } from '../../flux/graph.js';
import { ownerOf, sourceOf } from '../../flux/objects.js';
import { sameOrigin } from '../../flux/source/origin.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { isDirect, isMidChange, isSuspendedByUs, isSuspendedByUser } from '../model/annotations.js';
import type { Facts, Live } from '../model/facts.js';
import { changingInputs } from '../model/inputs.js';
import { isSynced } from '../model/install.js';
import { wasAppliedByBootstrap } from '../model/roots.js';
import type { Step } from '../model/step.js';
import type { Hold } from './hold.js';
import { markInputs, refreshRelays, resumeWorkloads } from './hold.js';

/** With the roots suspended and all else applied: lets the wanted root take over, and removes the former ones. */
export function planHandOver(facts: Facts, hold: Hold, applyRoot: readonly Step[]): Step[] {
  const { install, live } = facts;
  const { roots: suspended, awaitsSource } = hold;
  if (suspended.length === 0) return [];
  const retire = (ref: KubeObject, remarks: Pick<Step, 'why' | 'drift' | 'done'>): Step[] => [
    // Delete the source first, because a later run can find it only through its root.
    ...deleteUnusedSources(ownSourceOf(ref, live), facts),
    { do: 'delete', ref, alone: true, ...remarks },
  ];
  const resumeOthers = resumeWorkloads(hold);
  if (!isSynced(install)) {
    const why = 'and what it has applied keeps running';
    const retiring = suspended.flatMap((ref) =>
      retire(ref, { why, drift: [`${describeObject(ref)} is no longer wanted`] }),
    );
    return [...resumeOthers, ...retiring];
  }
  const name = describeObject(install.root);
  const current = suspended.find((root) => objectId(root) === objectId(install.root));
  const isMarked = live.roots.some(isMidChange) || changingInputs(facts).length > 0;
  const drift = current && isSuspendedByUs(current) ? [`${name} was left suspended by a run that did not finish`] : [];
  return [
    // A new root that synced the old files would adopt the old root, and prune it, with everything, at the next commit.
    ...(awaitsSource ? [{ do: 'fetch-source', install, starting: `Handing over to ${name}` } as const] : []),
    ...(awaitsSource ? refreshRelays(facts, hold) : []),
    ...resumeOthers,
    ...applyRoot,
    // Delete these before resuming, since only the suspension tells a later run that work is left.
    ...deleteUnusedSources(abandonedSources(facts, install.source), facts),
    ...(current && !isSuspendedByUser(current) ? [{ do: 'resume', ref: install.root, drift } as const] : []),
    ...(current && isSuspendedByUser(current) && isMarked ? [markInputs(current, null)] : []),
    ...live.formerRoots.flatMap((former) =>
      retire(former, {
        why: 'once its successor has taken over',
        drift: [`${describeObject(former)} has yet to hand over to ${install.root.metadata.name}`],
        done: `${name} has taken over from ${former.metadata.name}`,
      }),
    ),
  ];
}

/** The user's own objects that read from a source. */
export function consumersOf(source: ObjectRef, { related }: Facts): KubeObject[] {
  return related.filter((each) => sourcesReadBy(each).some((ref) => objectId(ref) === objectId(source)));
}

export function deleteUnusedSources(sources: readonly KubeObject[], facts: Facts): Step[] {
  const built = new Set(facts.install.objects.map(objectId));
  return sources
    .filter((source) => !built.has(objectId(source)) && consumersOf(source, facts).length === 0)
    .map((ref) => ({ do: 'delete', ref, why: 'which nothing reads any more' }));
}

/** The source that a former root applied. We must delete it, since it is not in the new root's inventory. */
function ownSourceOf(former: KubeObject, live: Live): KubeObject[] {
  const source = live.find(sourceOf(former));
  const owner = source && ownerOf(source);
  return source && owner && objectId(owner) === objectId(former) ? [source] : [];
}

/** Sources that an unfinished rename created and no root owns. If the rename is reverted, nothing else deletes them. */
function abandonedSources({ related, live }: Facts, wanted: KubeObject): KubeObject[] {
  const isNearby = ({ kind, metadata }: KubeObject): boolean =>
    kind === 'GitRepository' && metadata.namespace === wanted.metadata.namespace;
  return (live.roots.some(isMidChange) ? related : []).filter(
    (source) =>
      isNearby(source) &&
      wasAppliedByBootstrap(source) &&
      !ownerOf(source) &&
      !isDirect(source) &&
      sameOrigin(source, wanted),
  );
}
