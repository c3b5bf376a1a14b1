import { isDeepStrictEqual } from 'node:util';
import type { Comparison, Deletion, Obstacle } from '../flux/compare.js';
import { allDeletions, isAccepted, isAllowed, isUncertain, needsConsent } from '../flux/consent.js';
import { withoutFalseNamespace } from '../flux/declared.js';
import { describeCause, describeDeleted } from '../flux/describe.js';
import { heldAmong } from '../flux/guard/rules.js';
import { isDataKind } from '../flux/objects.js';
import { replacePlaceholders } from '../flux/placeholders.js';
import { safeWaysOf } from '../flux/safe-ways.js';
import type { Guard } from '../spec/guard.js';
import { patternOf } from '../spec/object-patterns.js';
import { explanationWithoutLogins } from '../support/errors.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { describeObject, objectId } from '../support/kube-object.js';
import type { ManifestDiffs } from './manifest-diff.js';
import type { Effects, ObjectDiff, ObjectProblem } from './result.js';

/** Turns a comparison into what a reviewer is shown. */

export interface Findings {
  readonly comparison: Comparison;
  /** The Flux objects that their CRDs reject, each with the complaints. */
  readonly rejected: readonly Obstacle[];
  readonly guard: Guard | undefined;
}

export function effectsOf(
  { comparison, rejected, guard }: Findings,
  allowPrune: readonly string[] | undefined,
  diffs: ManifestDiffs,
): Effects {
  const deletions = allDeletions(comparison);
  const held = guard && heldAmong(guard, deletions);
  const gone = new Set(
    deletions.flatMap(({ object, returnsWith, via }) => (returnsWith || via === 'replace' ? [] : objectId(object))),
  );
  const stays = ({ applier }: { readonly applier: KubeObject }): boolean => !gone.has(objectId(applier));
  const isValid = ({ applier }: Obstacle): boolean =>
    !rejected.some((each) => objectId(each.applier) === objectId(applier));
  const problemOf = (obstacle: Obstacle): ObjectProblem => ({
    object: nameOf(obstacle.applier),
    ...explanationWithoutLogins(obstacle.reason),
    atStake: obstacle.atStake.toSorted((a, b) => Number(isDataKind(b)) - Number(isDataKind(a))).map(nameOf),
    isAllowed: isAccepted(allowPrune, obstacle),
    pattern: patternOf(obstacle.applier),
  });
  const broken = [...comparison.broken, ...(comparison.stalled ?? [])].filter((each) => stays(each) && isValid(each));
  return {
    changes: objectDiffs({ ...comparison, changes: comparison.changes.filter(stays) }, deletions, diffs),
    deletions: deletions.map((deletion) => ({
      object: replacePlaceholders(describeDeleted(deletion), '*'),
      cause: replacePlaceholders(describeCause(deletion), '*'),
      holdsData: deletion.holdsData,
      isHeld: held?.has(deletion) === true,
      isAllowed: !needsConsent(deletion) || isAllowed(allowPrune, deletion),
      pattern: replacePlaceholders(patternOf(deletion.object), '*'),
    })),
    // An applier that has nothing at stake cannot cost anything, whatever it does.
    unknown: comparison.unknown
      .filter(isValid)
      .map((each) => ({ ...problemOf(each), ...(!isUncertain(each) && { isAllowed: true }) })),
    broken: [...rejected, ...broken].map(problemOf),
    safeWays: safeWaysOf(comparison),
  };
}

function objectDiffs(
  { changes, secrets }: Comparison,
  deletions: readonly Deletion[],
  diffs: ManifestDiffs,
): ObjectDiff[] {
  const idOf = (object: KubeObject): string => objectId(withoutFalseNamespace(object));
  const deleted = new Map(deletions.map((each) => [objectId(each.object), each]));
  const dropped = new Map(
    changes.flatMap((change) => (change.before && !change.after ? [[idOf(change.before), change]] : [])),
  );
  const applied = new Set(changes.flatMap(({ after }) => (after ? idOf(after) : [])));
  const entries = changes.flatMap(({ applier, before, after }): ObjectDiff | ObjectDiff[] => {
    const object = withoutFalseNamespace(after ?? before ?? applier);
    const entry = { object: nameOf(object), by: nameOf(applier) };
    const deletion = deleted.get(objectId(object));
    if (!after) return deletion || applied.has(objectId(object)) ? [] : { action: 'abandoned', ...entry, diff: '' };
    const left = before ? undefined : dropped.get(objectId(object));
    const from = before ? undefined : (left?.applier ?? deletion?.cause);
    if (from && objectId(from) !== objectId(applier)) {
      const diff = left && !isDeepStrictEqual(left.before, after) ? diffs.between(left.before, after, secrets) : '';
      return { action: 'moved', ...entry, from: nameOf(from), diff };
    }
    const action =
      deletion?.via === 'replace' || deletion?.via === 'reinstall' ? 'replaced' : before ? 'changed' : 'added';
    return { action, ...entry, diff: diffs.between(before, after, secrets) };
  });
  return entries.sort((a, b) => (a.object < b.object ? -1 : 1));
}

function nameOf(object: ObjectRef): string {
  return replacePlaceholders(describeObject(object), '*');
}
