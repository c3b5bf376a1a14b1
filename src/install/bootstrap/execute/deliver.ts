import { afterMove } from '../../../git/moved-snapshot.js';
import type { Change, Committer, Edit, Signer, Snapshot } from '../../../git/types.js';
import type { Signing } from '../../../spec/signing.js';
import type { Spec } from '../../../spec/spec.js';
import { textAt } from '../../../support/data.js';
import { FluxstrapError, Refusals } from '../../../support/errors.js';
import { untilAborted } from '../../../support/operation.js';
import type { Executor } from '../../execute/executor.js';
import type { Files } from '../../model/prior.js';
import type { Plan } from '../../model/step.js';
import { emptyPlan } from '../../model/step.js';
import type { Admit, Delivered, PlanAgain } from '../../run/method.js';
import { writesOfCommit } from '../../views/writes.js';
import type { BootstrapRun, GitRead, GitRun, Readers } from '../model/connections.js';
import type { GitFacts, PlannedBootstrap } from '../model/facts.js';
import { lacksRepository } from '../model/facts.js';
import { findLeftovers } from '../observe/review.js';
import { sideBranchOf, withReview } from '../plan/review.js';
import { recordPath } from '../render/extra-files.js';
import { editsBetween, filePaths, readFiles } from '../render/files.js';

interface Delivering {
  readonly run: BootstrapRun;
  readonly executor: Executor;
  readonly signer: Committer;
  /** It is called again for each new tip that changes a file which it has read. */
  plan(snapshot: Snapshot): Promise<PlannedBootstrap>;
  readonly admit: Admit;
}

export const noEdit: Edit = { files: new Map(), message: '' };

/** Runs a plan up to its commit, and the request for its review. */
export async function deliver(delivering: Delivering): Promise<Delivered | PlanAgain> {
  const { run, executor, signer, plan, admit } = delivering;
  if (run.spec.delivery.isImmediate && !lacksRepository(run.atHost)) return push(delivering);
  const snapshot = await run.branch.snapshot(run.operation);
  const planned = await plan(snapshot).catch(async (error: unknown) => {
    const losesData = error instanceof Refusals && error.reasons.some(({ field }) => field === 'allowPrune');
    if (losesData && run.spec.delivery.writesFiles) await withdraw(delivering, snapshot);
    throw error;
  });
  const again = await admit(planned);
  if (again) return again;
  await executor.run(planned.plan.before);
  return { planned, commit: snapshot.commit, review: await propose(run, executor, signer, planned.plan) };
}

/** An earlier proposal may have become harmful as the branch moved on, and anybody could still merge it. */
async function withdraw({ run, executor, signer }: Delivering, snapshot: Snapshot): Promise<void> {
  const leftovers = await findLeftovers(run, await readFiles(snapshot, run.spec.install, []), true);
  const plan = withReview(emptyPlan, run.spec, noEdit, leftovers);
  await propose(run, executor, signer, plan);
  await executor.run(plan.before);
  const summary = `The change that awaited review on ${sideBranchOf(run.spec)} is withdrawn`;
  if (plan.commit) run.operation.report({ type: 'warning', summary });
}

async function push({ run, executor, signer, plan, admit }: Delivering): Promise<Delivered | PlanAgain> {
  const { spec, branch, operation } = run;
  let filesFound: Files | undefined;
  const change: Change<Edit & { readonly planned: PlannedBootstrap; readonly again: PlanAgain | undefined }> = {
    ...signer,
    async prepare(snapshot) {
      const planned = await plan(snapshot);
      const again = await admit(planned);
      return { ...noEdit, ...(!again && planned.plan.commit), planned, again };
    },
    async beforePush({ files, move, planned, again }) {
      if (again) return;
      filesFound ??= move ? new Map() : planned.files.before;
      await executor.run(planned.plan.before);
      if (files.size > 0) operation.report({ type: 'step', message: `Pushing to ${spec.git.branch}` });
    },
  };
  try {
    const { plan: edit, commit, pushed } = await branch.publish(change, operation);
    const { planned, again } = edit;
    if (again) return again;
    if (pushed) executor.journal.add(writesOfCommit(edit));
    const message = pushed ? `Pushed ${commit?.slice(0, 7)} to ${spec.git.branch}` : 'Git is up to date';
    operation.report({ type: 'done', message });
    const { facts } = planned;
    const confirm = pushed && commit && facts ? () => confirmStillPublished(run, facts, commit) : undefined;
    return { planned, commit, pushed, confirm };
  } catch (error) {
    if (filesFound && executor.journal.steps.some((step) => step.do === 'suspend' || step.do === 'approve')) {
      if (await isGitUnchanged(run, error, filesFound)) await executor.release();
      else executor.warnOfHolds();
    }
    throw error;
  }
}

/** After a timeout or a network fault the push may yet land, and a root that was resumed would then prune itself. */
async function isGitUnchanged(
  { spec, branch, operation }: BootstrapRun,
  error: unknown,
  before: Files,
): Promise<boolean> {
  if (!(error instanceof FluxstrapError) || !['git-rejected', 'git-login', 'refused'].includes(error.code))
    return false;
  const readTip = async (): Promise<Files> =>
    readFiles(await branch.snapshot(operation), spec.install, before.values());
  return readTip().then(
    (now) => editsBetween(before, now).size === 0,
    () => false,
  );
}

/** Checks that our change is still on the branch. After a force push, Flux may be healthy on a commit that lacks it. */
async function confirmStillPublished(
  run: Readers,
  { install, draft: { existing, wanted } }: GitFacts,
  commit: string,
): Promise<void> {
  const { spec, cluster, branch, operation } = run;
  const revision = textAt(await cluster.get(install.source), 'status', 'artifact', 'revision');
  if (!revision || revision.endsWith(commit)) return;
  // The installs of a fleet push together, and then one fetch serves them all.
  const known = await branch.snapshot(operation, { notBefore: 0 });
  const snapshot = known.commit && revision.endsWith(known.commit) ? known : await branch.snapshot(operation);
  const files = await readFiles(snapshot, spec.install, [...existing.values(), ...wanted.values()]);
  if (files.has(filePaths(spec.install).components) && editsBetween(existing, files).size > 0) return;
  throw new FluxstrapError('git', {
    summary: `The change in ${commit.slice(0, 7)} is no longer on ${spec.git.branch}`,
    detail: 'Somebody force-pushed the branch or reverted the commit during this run.',
    remedy: 'Find out why, and run again to push it anew.',
  });
}

/** Pushes a plan's commit to its side branch. Returns the pull request or the side branch, if a change awaits review. */
export async function propose(
  { spec, branch, operation }: GitRun,
  executor: Executor,
  signer: Committer,
  { commit, review }: Plan,
): Promise<string | undefined> {
  if (!commit?.sideBranch) return undefined;
  const { sideBranch } = commit;
  operation.report({ type: 'step', message: `Pushing to ${sideBranch}` });
  await branch.propose(
    sideBranch,
    { ...signer, prepare: (snapshot) => withAllOurFiles(spec, snapshot, commit) },
    operation,
  );
  executor.journal.add(writesOfCommit(commit));
  if (commit.withdraws) return undefined;
  await executor.run(review);
  const link = executor.results.pullRequest;
  operation.report({
    type: 'warning',
    summary: `A change to ${spec.install.fluxFolder} awaits review: ${link ?? `the branch ${sideBranch}`}`,
    remedy: `Merge it into ${spec.git.branch}, and run again.${link ? '' : ' With `git.host`, a pull request is opened for you.'}`,
  });
  return link ?? sideBranch;
}

/** Adds our unchanged files to an edit, so that an earlier proposal which changed them does not look up to date. */
async function withAllOurFiles({ install }: Spec, snapshot: Snapshot, { move, files, message }: Edit): Promise<Edit> {
  const unchanged = [...Object.values(filePaths(install)), recordPath(install)].filter((path) => !files.has(path));
  const contents = await afterMove(snapshot, { move }).read(unchanged);
  return {
    move,
    files: new Map([...files, ...unchanged.map((path) => [path, contents.get(path)?.toString() ?? null] as const)]),
    message,
  };
}

/** The author and signer of our commits. It unlocks the signing key, so a run calls it once, and first. */
export async function committer({ spec, operation }: Pick<GitRead, 'spec' | 'operation'>): Promise<Committer> {
  const { author, signing } = spec.git;
  return { author, signer: signing && (await untilAborted(signerFor(signing), operation.signal)) };
}

async function signerFor(signing: Signing): Promise<Signer> {
  return signing.kind === 'gpg'
    ? (await import('../../../git/signing/gpg.js')).gpgSigner(signing)
    : (await import('../../../git/signing/ssh.js')).sshSigner(signing);
}
