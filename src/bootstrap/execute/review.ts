import { afterMove } from '../../git/moved-snapshot.js';
import type { Committer, Edit, Snapshot } from '../../git/types.js';
import type { Spec } from '../../spec/spec.js';
import { sideBranchOf } from '../plan/review.js';
import { recordPath } from '../render/extra-files.js';
import { filePaths } from '../render/files.js';
import type { GitRun } from '../run.js';

export async function pushSideBranch(
  { spec, branch, operation }: GitRun,
  signer: Committer,
  edit: Edit,
): Promise<void> {
  const side = sideBranchOf(spec);
  operation.report({ type: 'step', message: `Pushing to ${side}` });
  await branch.propose(side, { ...signer, prepare: (snapshot) => wholeEdit(spec, snapshot, edit) }, operation);
}

/** Asks for the side branch to be merged. Gives a link, or else its name. */
export async function requestReview({ spec, host, operation }: GitRun, edit: Edit): Promise<string> {
  const [head, base] = [sideBranchOf(spec), spec.git.branch];
  const [title = ''] = edit.message.split('\n');
  const body = `fluxstrap proposes this for \`${spec.install.fluxFolder}\`. Run it again after the merge.`;
  const link = await host?.openPullRequest({ head, base, title, body });
  operation.report({
    type: 'warning',
    summary: `A change to ${spec.install.fluxFolder} awaits review: ${link ?? `the branch ${head}`}`,
    remedy: `Merge it into ${base}, and run again.${host ? '' : ' With `git.host`, a pull request is opened for you.'}`,
  });
  return link ?? head;
}

/** Names our unchanged files too, so that an earlier proposal which changed them no longer passes for this one. */
async function wholeEdit({ install }: Spec, snapshot: Snapshot, { move, files, message }: Edit): Promise<Edit> {
  const unchanged = [...Object.values(filePaths(install)), recordPath(install)].filter((path) => !files.has(path));
  const contents = await afterMove(snapshot, { move }).read(unchanged);
  return {
    move,
    files: new Map([...files, ...unchanged.map((path) => [path, contents.get(path)?.toString() ?? null] as const)]),
    message,
  };
}
