import { pathOf } from '../../flux/objects.js';
import type { Committer, Edit, Snapshot } from '../../git/types.js';
import type { InstallSpec } from '../../spec/install.js';
import { cleanPath } from '../../spec/repository-path.js';
import type { Spec } from '../../spec/spec.js';
import type { Explanation } from '../../support/errors.js';
import type { Connections, Executor } from '../execute/executor.js';
import { guardChangeOver, guardPath } from '../guards/owner.js';
import { isDirect } from '../model/annotations.js';
import { enforce, unlessForced } from '../model/finding.js';
import type { Files, PriorRun } from '../model/prior.js';
import type { Plan } from '../model/step.js';
import { emptyPlan } from '../model/step.js';
import { observeRemoval } from '../observe/removal.js';
import type { DestroyRun } from '../run/method.js';
import { writesOfCommit } from '../views/writes.js';
import { noEdit, propose } from './execute/deliver.js';
import { guardOrigin } from './guards/target.js';
import type { BootstrapRun, GitRun, Readers } from './model/connections.js';
import { tryBuildInstall, withUsersOwn } from './observe/build.js';
import { hasOpenRequest } from './observe/host.js';
import { keyRightsCheck, keyTitle, unregisterKey } from './plan/deploy-key.js';
import { withReview } from './plan/review.js';
import { listsOnlyOurs, recordedNames, recordPath } from './render/extra-files.js';
import { commitMessage, filePaths, readFiles } from './render/files.js';

type Connected = Omit<BootstrapRun, 'cluster'> & Connections;

export function bootstrapDestroyRun(run: Connected, signer: Committer, prior: PriorRun): DestroyRun {
  return {
    ...run,
    options: run.spec.install,
    observe: (cluster) => observe({ ...run, cluster }, prior),
    repository: {
      folder: run.spec.install.fluxFolder,
      plan: (hasSynced) => planRepository(run, prior, hasSynced),
      commit: (plan, executor) => commitRemoval(run, signer, plan, executor),
    },
  };
}

async function observe(reader: Readers, prior: PriorRun): ReturnType<DestroyRun['observe']> {
  const { spec, cluster, branch, operation } = reader;
  const { server } = cluster;
  const snapshot = await branch.snapshot(operation);
  // The build then needs no download for the files that are as we remember them.
  await readFiles(snapshot, spec.install, prior.files?.values() ?? []);
  const built = await tryBuildInstall(reader, snapshot);
  const install = built instanceof Error ? undefined : built;
  const removal = await observeRemoval(cluster, {
    ...spec.install,
    install,
    withoutUsersOwn: install && ((instance) => withUsersOwn(reader, instance, snapshot, install)),
  });
  const findings = [
    ...(removal.controllers.some(isDirect) ? guardChangeOver('install', { spec, server }, prior, 'destroy') : []),
    ...guardPath(removal.roots, install ? pathOf(install.root) : spec.install.syncFolder, server),
    ...guardOrigin(spec, removal.sources, install, server),
  ];
  return { removal, findings };
}

async function planRepository(run: Connected, prior: PriorRun, hasSynced: boolean): Promise<Plan> {
  const { spec, atHost, branch, cluster, operation } = run;
  const { install, delivery } = spec;
  const removesFiles = install.deleteGitManifests && delivery.writesFiles;
  const edit = removesFiles
    ? await fileRemovalAt(spec, await branch.snapshot(operation, { notBefore: 0 }), prior)
    : noEdit;
  // Delete the files from Git only if this cluster is known to have synced them.
  if (!hasSynced && !(prior.server === undefined ? install.force : prior.server === cluster?.server)) {
    if (edit.files.size > 0)
      operation.report({ type: 'warning', ...filesStay(install, prior.server, cluster?.server) });
    return emptyPlan;
  }
  if (!hasSynced && prior.server === undefined && edit.files.size > 0)
    enforce(
      [unlessForced(install, { summary: `No Flux on this cluster shows that it synced ${install.fluxFolder}` })],
      operation.report,
    );
  if (spec.git.deployKey && keyTitle(spec, atHost.clusterId) === undefined) {
    operation.report({
      type: 'warning',
      summary: "The cluster's deploy key stays at the host",
      detail: 'With `git.push` set to never, only the cluster can tell which of the keys for its path is its own.',
      remedy: 'Remove it by hand.',
    });
  }
  const keys = unregisterKey(spec, atHost);
  const plan = { ...emptyPlan, before: keys.length > 0 ? [keyRightsCheck(spec), ...keys] : [] };
  if (!removesFiles || delivery.isImmediate) return { ...plan, commit: edit.files.size > 0 ? edit : undefined };
  // With no files to remove, an open request, such as that of a first install, is no longer wanted.
  return withReview(plan, spec, edit, { hasOpenRequest: edit.files.size === 0 && (await hasOpenRequest(run)) });
}

async function commitRemoval(run: GitRun, signer: Committer, plan: Plan, executor: Executor): Promise<void> {
  const { spec, branch, operation } = run;
  if (!plan.commit || plan.commit.sideBranch) return void (await propose(run, executor, signer, plan));
  operation.report({ type: 'step', message: `Removing Flux's files from ${spec.git.branch}` });
  // The uninstall takes a while, in which somebody may have edited the files.
  const { pushed, plan: edit } = await branch.publish(
    { ...signer, prepare: (tip) => fileRemovalAt(spec, tip) },
    operation,
  );
  if (pushed) executor.journal.add(writesOfCommit(edit));
  operation.report({ type: 'done', message: "Removed Flux's files from Git" });
}

async function fileRemovalAt(spec: Spec, tip: Snapshot, prior: PriorRun = {}): Promise<Edit> {
  return planFileRemoval(spec, await readFiles(tip, spec.install, prior.files?.values() ?? []));
}

function filesStay(
  { fluxFolder }: InstallSpec,
  installedOn: string | undefined,
  reached: string | undefined,
): Explanation {
  return {
    summary: `${fluxFolder} stays in Git, as the cluster that syncs it may still be running`,
    detail: installedOn
      ? `Flux was installed on ${installedOn}, but this run reached ${reached}, which has none.`
      : `This run reached ${reached}, which has no Flux.`,
    remedy: `If that cluster is gone, remove the files by hand${installedOn ? '' : ', or destroy with `force`'}.`,
  };
}

/** The commit that takes our files out of Git. */
function planFileRemoval(spec: Spec, existing: Files): Edit {
  const { components, sync, kustomization } = filePaths(spec.install);
  const recorded = recordedNames(spec.install, existing);
  const extras = recorded.map((name) => cleanPath(spec.install.fluxFolder, name));
  const isOverridden = spec.install.kustomizationOverride !== undefined;
  const ours = [components, sync, recordPath(spec.install), ...extras];
  if (isOverridden || listsOnlyOurs(existing.get(kustomization) ?? '', recorded)) ours.push(kustomization);
  const files = new Map(ours.filter((path) => existing.has(path)).map((path) => [path, null]));
  return { files, message: commitMessage(spec, 'Uninstall Flux') };
}
