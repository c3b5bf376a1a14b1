import type { Change, Committer, Edit, Snapshot } from '../../git/types.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject } from '../../support/kube-object.js';
import { lacksRepository } from '../model/facts.js';
import { distinctObjects } from '../model/flux-objects.js';
import { only, type Plan } from '../model/step.js';
import type { GitRemoval } from '../plan/removal.js';
import type { Planned } from '../planning.js';
import type { Files } from '../render/files.js';
import { editsBetween, readFiles } from '../render/files.js';
import type { GitRun, Run } from '../run.js';
import { writesOfCommit } from '../views/writes.js';
import type { Executor } from './executor.js';
import { pushSideBranch, requestReview } from './review.js';

/** The Git half of a run, with the steps that must precede it. */

export interface Delivered {
  /** Our commit, or the tip where the branch got none. */
  readonly commit: string | undefined;
  readonly pushed: boolean;
  /** The pull request, or else the side branch, in which a change awaits review. */
  readonly review: string | undefined;
}

type Outcome = Delivered & { readonly planned: Planned };

interface Parts {
  readonly signer: Committer;
  plan(snapshot: Snapshot): Promise<Planned>;
  /** Called with each plan before its first write. It throws to end the delivery. */
  admit(planned: Planned): Promise<void>;
}

const noEdit: Edit = { files: new Map(), message: '' };

export async function deliver(run: Run, executor: Executor, parts: Parts): Promise<Outcome> {
  if (run.spec.git.push === 'direct' && !lacksRepository(run.atHost)) return push(run, executor, parts);
  const snapshot = await run.branch.snapshot(run.operation);
  const planned = await parts.plan(snapshot);
  await parts.admit(planned);
  const review = await propose(run, executor, parts.signer, planned.plan);
  return { planned, commit: snapshot.commit, pushed: false, review };
}

/** Gives the pull request or side branch, if the plan leaves a change there for review. */
async function propose(
  run: GitRun,
  executor: Executor,
  signer: Committer,
  { before, commit }: Pick<Plan, 'before' | 'commit'>,
): Promise<string | undefined> {
  await executor.run(before);
  if (!commit) return undefined;
  await pushSideBranch(run, signer, commit);
  executor.journal.add(writesOfCommit(commit));
  return commit.withdraws ? undefined : requestReview(run, commit);
}

async function push(run: Run, executor: Executor, { signer, plan: planner, admit }: Parts): Promise<Outcome> {
  const { spec, branch, operation } = run;
  let filesFound: Files | undefined;
  const change: Change<Edit & { readonly planned: Planned }> = {
    ...signer,
    async prepare(snapshot) {
      const planned = await planner(snapshot);
      return { ...noEdit, ...planned.plan.commit, planned };
    },
    async beforePush({ files, planned }) {
      const { plan, draft } = planned;
      await admit(planned);
      filesFound ??= draft.move ? new Map() : draft.existing;
      await executor.run(plan.before);
      if (files.size > 0) operation.report({ type: 'step', message: `Pushing to ${spec.git.branch}` });
    },
  };
  try {
    const { plan: edit, commit, pushed } = await branch.publish(change, operation);
    if (pushed) executor.journal.add(writesOfCommit(edit));
    const message = pushed ? `Pushed ${commit?.slice(0, 7)} to ${spec.git.branch}` : 'Git is up to date';
    operation.report({ type: 'done', message });
    return { planned: edit.planned, commit, pushed, review: undefined };
  } catch (error) {
    const roots = distinctObjects(only('suspend', executor.journal.steps).map(({ ref }) => ref));
    if (roots.length > 0 && filesFound && (await leftGitAlone(run, error, filesFound))) {
      await executor.run(roots.map((ref) => ({ do: 'resume', ref })));
    } else {
      for (const root of roots)
        operation.report({ type: 'warning', summary: `${describeObject(root)} stays suspended until the next run` });
    }
    throw error;
  }
}

/** After a timeout or a network fault the push may yet land, and a root that was resumed would then prune itself. */
async function leftGitAlone({ spec, branch, operation }: Run, error: unknown, before: Files): Promise<boolean> {
  if (!(error instanceof FluxstrapError) || !['git-rejected', 'git-login', 'refused'].includes(error.code))
    return false;
  const look = async (): Promise<Files> => readFiles(await branch.snapshot(operation), spec.install, before.values());
  return look().then(
    (now) => editsBetween(before, now).size === 0,
    () => false,
  );
}

/** Takes our files out of the branch, as they are at its tip, or asks for that. */
export async function deliverRemoval(
  run: GitRun,
  executor: Executor,
  signer: Committer,
  planAt: (tip: Snapshot) => Promise<GitRemoval>,
): Promise<void> {
  const { spec, branch, operation } = run;
  if (spec.git.push === 'review') {
    await propose(run, executor, signer, await planAt(await branch.snapshot(operation)));
    return;
  }
  operation.report({ type: 'step', message: `Removing Flux's files from ${spec.git.branch}` });
  const prepare = async (tip: Snapshot): Promise<Edit> => (await planAt(tip)).commit ?? noEdit;
  const { pushed, plan } = await branch.publish({ ...signer, prepare }, operation);
  if (pushed) executor.journal.add(writesOfCommit(plan));
  operation.report({
    type: 'done',
    message: pushed ? "Removed Flux's files from Git" : "Git holds none of Flux's files",
  });
}
