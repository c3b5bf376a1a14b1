import type { Edit } from '../../../git/types.js';
import type { Spec } from '../../../spec/spec.js';
import { sha256 } from '../../../support/digest.js';
import type { Plan, Step } from '../../model/step.js';
import { commitMessage } from '../render/files.js';

/** The name is flat, since Git cannot nest one branch under another. The digest separates folders that flatten alike. */
export function sideBranchOf({ git, install }: Spec): string {
  const digest = sha256(`${git.branch}\n${install.fluxFolder}`).slice(0, 8);
  const name = install.fluxFolder
    .replace(/[^A-Za-z0-9]+/g, '-')
    .slice(-60)
    .replace(/^-/, '');
  return `fluxstrap/${name}-${digest}`;
}

/** What is left of an earlier proposal, once there is nothing to propose. */
export interface Leftovers {
  readonly hasOpenRequest: boolean;
  /** The edit that makes the side branch hold our files as the main one does. */
  readonly undo?: Edit['files'] | undefined;
}

/** Adds the request to merge an edit. Where there is nothing to merge, an earlier one is withdrawn. */
export function withReview(
  plan: Plan,
  spec: Spec,
  { move, files, message }: Edit,
  { hasOpenRequest, undo }: Leftovers,
): Plan {
  const sideBranch = sideBranchOf(spec);
  if (files.size > 0) {
    const [title = ''] = message.split('\n');
    const body = `fluxstrap proposes this for \`${spec.install.fluxFolder}\`. Run it again after the merge.`;
    const change = { do: 'open-pull-request', name: sideBranch, base: spec.git.branch, title, body } as const;
    return {
      ...plan,
      commit: { move, files, message, sideBranch },
      review: spec.git.host ? [{ do: 'host', change }] : [],
    };
  }
  // Anyone may still merge a branch, and this one may hold the removal of Flux.
  const commit = undo?.size
    ? { files: undo, message: commitMessage(spec, 'Withdraw the change to Flux'), sideBranch, withdraws: true }
    : undefined;
  return { ...plan, before: [...plan.before, ...(hasOpenRequest ? [closeRequest(spec)] : [])], commit };
}

function closeRequest(spec: Spec): Step {
  return { do: 'host', change: { do: 'close-pull-request', name: sideBranchOf(spec), base: spec.git.branch } };
}
