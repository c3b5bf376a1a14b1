import type { Committer, Snapshot } from '../../git/types.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject } from '../../support/kube-object.js';
import { follow, requestReview } from '../follow.js';
import { hold, release, shieldFromPruning } from '../model/annotations.js';
import { isSuspended } from '../model/flux-objects.js';
import { type Survey, survey } from '../observe/cluster.js';
import { rootsToHold } from '../plan/hand-over.js';
import { guardClusterLogin } from '../plan/login.js';
import { type Plan, plan } from '../planning.js';
import type { Sources } from '../render/draft.js';
import { editsBetween, type Files, readFiles } from '../render/files.js';
import type { Run } from '../run.js';
import { committer } from './committer.js';
import { migrate } from './migrate.js';

export interface GitOutcome {
  /** The work for the cluster; undefined while a first install awaits review. */
  readonly plan: Plan | undefined;
  readonly version: string;
  /** Our files, as the branch holds them. */
  readonly files: Files;
  /** Our commit, or the tip where the branch got none. */
  readonly commit: string | undefined;
  readonly pushed: boolean;
  /** The pull request, or else the side branch, in which a change awaits review. */
  readonly review: string | undefined;
}

/** The Git half of converging. */
export async function publish(run: Run, sources: Sources): Promise<GitOutcome> {
  const signer = await committer(run);
  run.operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  return run.spec.git.push === 'direct' ? pushDirectly(run, signer, sources) : leaveToOthers(run, signer, sources);
}

async function pushDirectly(run: Run, signer: Committer, sources: Sources): Promise<GitOutcome> {
  const { spec, cluster, branch, operation } = run;
  const look = (): Promise<Survey> => run.withSlot(() => survey(cluster, spec.install.namespace));
  // The first look at the cluster runs beside the fetch.
  let early: Promise<Survey> | undefined = look();
  early.catch(() => {});
  const stopped: KubeObject[] = [];
  let found: Files | undefined;

  const prepare = async (snapshot: Snapshot): Promise<Plan> => {
    const known = await (early ?? look());
    early = undefined;
    const planned = await run.withSlot(() => plan(run, snapshot, known, sources));
    await guardClusterLogin(run, planned);
    await migrate(run, planned.migrations);
    found ??= planned.existing;
    for (const root of rootsToHold(planned.install, planned.live)) {
      if (!isSuspended(root)) stopped.push(root);
      await hold(cluster, root);
    }
    if (planned.files.size > 0) operation.report({ type: 'step', message: `Pushing to ${spec.git.branch}` });
    return planned;
  };
  try {
    const { plan: planned, commit, pushed } = await branch.publish({ ...signer, prepare }, operation);
    operation.report({
      type: 'done',
      message: pushed ? `Pushed ${commit?.slice(0, 7)} to ${spec.git.branch}` : 'Git is up to date',
    });
    return { plan: planned, version: planned.version, files: planned.wanted, commit, pushed, review: undefined };
  } catch (error) {
    const refused = stopped.length > 0 && found !== undefined && (await leftGitAlone(run, error, found));
    for (const root of stopped) {
      if (refused) await release(cluster, root);
      else operation.report({ type: 'warning', summary: `${describeObject(root)} stays suspended until the next run` });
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

async function leaveToOthers(run: Run, signer: Committer, sources: Sources): Promise<GitOutcome> {
  const { spec, cluster, branch, operation } = run;
  const snapshot = await branch.snapshot(operation);
  const {
    draft,
    plan: planned,
    migrations,
  } = await run.withSlot(async () => follow(run, snapshot, await survey(cluster, spec.install.namespace), sources));
  if (planned) await guardClusterLogin(run, planned);
  await migrate(run, migrations);
  if (planned) {
    for (const root of rootsToHold(planned.install, planned.live)) await hold(cluster, root);
    // Before the request, which may be merged at once.
    await shieldFromPruning(cluster, planned.live.roots);
  }
  const review = spec.git.push === 'review' ? await requestReview(run, signer, draft) : undefined;
  const { version } = planned ?? draft;
  return { plan: planned, version, files: draft.existing, commit: snapshot.commit, pushed: false, review };
}
