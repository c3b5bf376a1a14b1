import type { DiffResult, ObjectProblem } from '../../diff/result.js';
import { hasEffects } from '../../diff/result.js';
import type { Reason } from '../../support/errors.js';
import { describeChange } from './diff-report.js';
import { fleetDocument } from './fleet-json.js';
import { failureEntry } from './json.js';

/** `changes` and `deletions` have a line of text for each object, as in a fleet's JSON. The `_details` keys have the rest. */
export function diffDocument(command: string, result: DiffResult | undefined, errors: readonly Reason[] = []): object {
  const problemEntry = ({ object, atStake, isAllowed, summary, detail, remedy }: ObjectProblem): object => ({
    object,
    summary,
    detail,
    remedy,
    at_stake: atStake,
    allowed: isAllowed,
  });
  const clusters = (result?.clusters ?? []).map((cluster) => ({
    name: cluster.name,
    path: cluster.path,
    ok: cluster.ok,
    result: cluster.error ? 'failed' : hasEffects(cluster) ? 'would-change' : 'unchanged',
    live: cluster.isLive,
    other_branch: cluster.otherBranch,
    changes: cluster.changes.map(describeChange),
    deletions: cluster.deletions.map(({ object }) => object),
    unknown: cluster.unknown.map(problemEntry),
    broken: cluster.broken.map(problemEntry),
    change_details: cluster.changes.map(({ action, object, by, from, diff }) => ({ action, object, by, from, diff })),
    deletion_details: cluster.deletions.map(({ object, cause, holdsData, isHeld, isAllowed }) => ({
      object,
      cause,
      holds_data: holdsData,
      held: isHeld,
      allowed: isAllowed,
    })),
    safe_ways: cluster.safeWays,
    error: cluster.error ? failureEntry(cluster.error) : null,
  }));
  return { ...fleetDocument('plan', [], errors), command, ok: result?.ok ?? false, clusters };
}
