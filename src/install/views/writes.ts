import type { Comparison } from '../../flux/compare.js';
import { describeDeleted } from '../../flux/describe.js';
import type { Operation } from '../../support/operation.js';
import type { Plan, Step } from '../model/step.js';
import { only, stepsOf } from '../model/step.js';
import type { Write } from '../steps/context.js';
import { isChange, writesOfStep } from '../steps/table.js';

export function writesOfPlan({ setup, before, commit, review, after, verify, cleanup }: Plan): Write[] {
  return distinctWrites([
    ...[...setup, ...before].flatMap(writesOfStep),
    ...(commit ? writesOfCommit(commit) : []),
    ...[...review, ...after, ...verify, ...cleanup].flatMap(writesOfStep),
  ]);
}

export function distinctWrites(writes: readonly Write[]): Write[] {
  return [...new Map(writes.map((write) => [`${write.action} ${write.object}`, write])).values()];
}

export function writesOfCommit({ move, files, sideBranch, withdraws }: NonNullable<Plan['commit']>): Write[] {
  const action = withdraws ? 'withdraw' : sideBranch ? 'propose' : 'commit';
  const moving = move ? [{ action: sideBranch ? 'propose-move' : 'move', object: `${move.from} -> ${move.to}` }] : [];
  return [...moving, ...[...files.keys()].map((object) => ({ action, object }))];
}

export function logWrites(writes: readonly Write[], verb: 'Planned' | 'Done', { report }: Operation): void {
  for (const { action, object } of writes) report({ type: 'debug', message: `${verb}: ${action} ${object}` });
}

/** The names of all that some steps change: first in the cluster, then at the host. */
export function changedObjects(steps: readonly Step[]): string[] {
  const changes = steps.filter(isChange);
  const sorted = [...changes.filter((step) => step.do !== 'host'), ...only('host', changes)];
  return [...new Set(sorted.flatMap(writesOfStep).map(({ object }) => object))];
}

/** What converging would repair, a sentence each. */
export function driftOfPlan(plan: Plan): string[] {
  return [...new Set([...stepsOf(plan), ...plan.deferred].flatMap(({ drift = [] }) => drift))];
}

export function deletionsOf({ deletions, postponed }: Comparison): string[] {
  return [...deletions, ...postponed].map(describeDeleted);
}
