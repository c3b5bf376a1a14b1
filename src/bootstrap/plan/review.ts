import type { Edit } from '../../git/types.js';
import type { Spec } from '../../spec/spec.js';
import { sha256 } from '../../support/digest.js';
import type { Plan, Step } from '../model/step.js';

/** One level deep, as a branch cannot lie inside another; the digest keeps apart what the short name runs together. */
export function sideBranchOf({ git, install }: Spec): string {
  const digest = sha256(`${git.branch}\n${install.fluxFolder}`).slice(0, 8);
  const name = install.fluxFolder
    .replace(/[^A-Za-z0-9]+/g, '-')
    .slice(-60)
    .replace(/^-/, '');
  return `fluxstrap/${name}-${digest}`;
}

/** Adds the request to merge an edit. Where there is nothing to merge, an open request is withdrawn. */
export function withReview(plan: Plan, spec: Spec, { files, message }: Edit, hasOpenRequest: boolean): Plan {
  const sideBranch = sideBranchOf(spec);
  if (files.size > 0) return { ...plan, commit: { files, message, sideBranch } };
  const close: Step = { do: 'host', change: { do: 'close-pull-request', name: sideBranch, base: spec.git.branch } };
  return hasOpenRequest ? { ...plan, before: [...plan.before, close] } : plan;
}
