import { readiness } from '../../cluster/readiness.js';
import type { Chains } from '../../flux/chain.js';
import { isKind, isSuspended, kustomizations, treeUnder } from '../../flux/objects.js';
import type { Standing } from '../../flux/standing.js';
import { matchesAny } from '../../spec/object-patterns.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { withoutLogins } from '../../support/logins.js';

/** Why something that `waitFor` names is not ready. */
export interface Unready {
  readonly name: string;
  readonly reason: string;
  /** Whether waiting longer is useless. */
  readonly isFinal: boolean;
}

/** What the patterns name and is not ready on its current inputs. Waits, waves and status all ask this. */
export function unreadyAmong(patterns: readonly string[], root: KubeObject | undefined, chains: Chains): Unready[] {
  if (patterns.length === 0) return [];
  const { objects } = chains.graph;
  const all = objects.filter((object) => isKind(object, kustomizations));
  const tree = treeUnder(root ? [root] : all, objects);
  const appliers = all.filter((each) => tree.has(objectId(each)) && !isSuspended(each));
  const unmatched = patterns.filter((pattern) => !objects.some((object) => matchesAny([pattern], object)));
  const suspect = appliers.find((each) => readiness(each).state === 'failed');
  const hint = suspect ? `, maybe because of ${describeObject(suspect)}. ${chains.standingOf(suspect).message}` : '';
  const unready = [
    ...unmatched.map((name) => ({ name, reason: withoutLogins(`No such object exists${hint}`), isFinal: false })),
    ...objects.flatMap((object) => {
      const cause = matchesAny(patterns, object) && chains.causeOf(object);
      return cause ? { name: describeObject(object), reason: explain(object, cause), isFinal: cause.isFinal } : [];
    }),
  ];
  if (unready.length > 0 || !patterns.some((pattern) => pattern.includes('*'))) return unready;
  // A Kustomization that has not applied yet may create more objects that match a wildcard.
  return appliers.flatMap((each) => {
    const cause = chains.causeOf(each, 'applied');
    if (!cause || !isUnderWay(cause)) return [];
    return {
      name: describeObject(each),
      reason: `It has yet to apply its objects. ${explain(each, cause)}`,
      isFinal: false,
    };
  });
}

export function isUnderWay({ state }: Standing): boolean {
  return state === 'progressing' || state === 'behind';
}

function explain(object: KubeObject, { object: deepest, message }: Standing): string {
  return withoutLogins(deepest === object ? message : `It waits for ${describeObject(deepest)}. ${message}`);
}
