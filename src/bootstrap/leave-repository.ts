import type { Committer, Snapshot } from '../git/types.js';
import { committer } from './committer.js';
import { deliverRemoval } from './execute/deliver.js';
import { Executor } from './execute/executor.js';
import { Journal } from './execute/journal.js';
import { hasOpenRequest } from './observe/host.js';
import { keyTitle, unregisterKey } from './plan/deploy-key.js';
import { type GitRemoval, planFileRemoval, planGitRemoval, removesFiles } from './plan/removal.js';
import type { PriorRun } from './render/draft.js';
import { readFiles } from './render/files.js';
import type { GitRead, GitRun, Reader } from './run.js';
import type { Destroyed } from './views/destroyed.js';
import { writesOfCommit, writesOfStep } from './views/writes.js';

/** All of a destroy that needs no cluster. */
export async function leaveRepository(
  run: GitRun,
  signer: Committer,
  journal: Journal = new Journal(),
): Promise<Destroyed> {
  const { spec, atHost, operation } = run;
  const executor = new Executor(run, journal);
  await executor.run(unregisterKey(spec, atHost));
  if (spec.git.deployKey && keyTitle(spec, atHost.clusterId) === undefined) {
    operation.report({
      type: 'warning',
      summary: "The cluster's deploy key stays at the host",
      detail: 'With `git.push` set to never, only the cluster can tell which of the keys for its path is its own.',
      remedy: 'Remove it by hand.',
    });
  }
  if (removesFiles(spec)) await deliverRemoval(run, executor, signer, (tip) => planAt(run, tip));
  return { steps: journal.writes, deletions: [] };
}

/** What `leaveRepository` would do. */
export async function planLeaving(git: GitRead, prior: PriorRun): Promise<Destroyed> {
  const { spec, atHost, branch, operation } = git;
  await committer(git);
  const snapshot = await branch.snapshot(operation, { notBefore: 0 });
  const { before = [], commit } = removesFiles(spec) ? await planAt(git, snapshot, prior) : {};
  const steps = [...unregisterKey(spec, atHost), ...before].flatMap(writesOfStep);
  return { steps: [...steps, ...(commit ? writesOfCommit(commit) : [])], deletions: [] };
}

async function planAt(git: GitRead, tip: Snapshot, prior: PriorRun = {}): Promise<GitRemoval> {
  const { spec } = git;
  const edit = planFileRemoval(spec, await readFiles(tip, spec.install, prior.files?.values() ?? []));
  // A host that fails must not hold up a removal, which needs no answer from it.
  const mayClose = spec.git.push === 'review' && edit.files.size === 0;
  return planGitRemoval(spec, edit, mayClose && (await hasOpenRequest(git)));
}

/** Only a cluster that is known to be the folder's own lets its files go. */
export function mayLeaveRepository(
  { spec, cluster, operation }: Reader,
  { server }: PriorRun,
  { wasBegun, hasFiles }: { wasBegun: boolean; hasFiles: boolean },
): boolean {
  if (wasBegun || (server === undefined ? spec.install.force : server === cluster.server)) return true;
  if (!spec.install.deleteGitManifests || !hasFiles) return false;
  operation.report({
    type: 'warning',
    summary: `${spec.install.fluxFolder} stays in Git, as the cluster that syncs it may still be running`,
    detail: `${server ? `Flux was installed on ${server}, but this` : 'This'} run reached ${cluster.server}, which has ${server ? 'none' : 'no Flux'}.`,
    remedy: `If that cluster is gone, remove the files by hand${server ? '' : ', or destroy with `force`'}.`,
  });
  return false;
}
