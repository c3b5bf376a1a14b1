import type { Spec } from '../../spec/spec.js';
import { firstNames } from '../../support/wording.js';
import type { Finding } from '../model/finding.js';
import { refusal } from '../model/finding.js';
import type { Draft, PriorRun } from '../render/draft.js';
import { editsBetween } from '../render/files.js';

/** A reviewed plan is a promise: what it showed as unchanged is not committed. */
export function* guardPromise({ git }: Spec, draft: Draft, { mayChange }: PriorRun): Iterable<Finding> {
  const unplanned =
    mayChange && git.push !== 'never'
      ? [...editsBetween(draft.existing, draft.wanted).keys()].filter((path) => !mayChange.includes(path))
      : [];
  if (unplanned.length === 0) return;
  yield refusal({
    summary: 'The plan is out of date',
    detail: `It showed no change to ${firstNames(unplanned, 5)}, but Git or the cluster has moved since, and Flux ${draft.version} now needs one.`,
    remedy: 'Plan again, with a refresh, and apply that.',
  });
}
