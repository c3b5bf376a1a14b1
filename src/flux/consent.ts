import { isBuiltIn } from '../cluster/normalize.js';
import { matchesAny } from '../spec/object-patterns.js';
import type { ObjectRef } from '../support/kube-object.js';
import type { Comparison, Deletion, Obstacle } from './compare.js';
import { isContainer } from './dependents.js';
import { isApplier, isDataKind } from './objects.js';
import type { Loss } from './prune.js';

/** What the patterns of `allowPrune` cover. */

/** A superseded object needs no consent. Nor does a volume: its name is random, so consent for its claim covers it. */
export function needsConsent({ isSuperseded, via }: Loss): boolean {
  return !isSuperseded && via !== 'claim';
}

/** A pattern that is left in a configuration must not cost a database, so data is covered only by its exact kind. */
export function isAllowed(
  patterns: readonly string[] = [],
  { object, holdsData }: { readonly object: ObjectRef; readonly holdsData: boolean },
): boolean {
  return matchesAny(holdsData ? patterns.filter((pattern) => !/^[^/]*\*/.test(pattern)) : patterns, object);
}

/** Whether the patterns accept whatever an applier may delete. */
export function isAccepted(patterns: readonly string[] | undefined, { applier, atStake }: Obstacle): boolean {
  const mayHoldData = (ref: ObjectRef): boolean =>
    isDataKind(ref) || isContainer(ref) || isApplier(ref) || !isBuiltIn(ref);
  return isAllowed(patterns, { object: applier, holdsData: atStake.some(mayHoldData) });
}

export function isUncertain({ atStake }: Obstacle): boolean {
  return atStake.length > 0;
}

/** All that a change deletes, at once or later, with losses of data first. */
export function allDeletions({ deletions, postponed }: Comparison): Deletion[] {
  return [...deletions, ...postponed].sort((a, b) => Number(b.holdsData) - Number(a.holdsData));
}
