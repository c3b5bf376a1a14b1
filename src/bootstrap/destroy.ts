import type { Committer } from '../git/types.js';
import { cleanPath } from '../spec/repository-path.js';
import type { UninstallSpec } from '../spec/spec.js';
import type { Operation } from '../support/operation.js';
import { committer } from './committer.js';
import { deliverRemoval } from './execute/deliver.js';
import { Executor } from './execute/executor.js';
import type { Lease } from './execute/lease.js';
import { guardManager, guardOrigin, guardPath } from './guards/owner.js';
import type { Removal } from './model/facts.js';
import { enforce } from './model/finding.js';
import { pathOf } from './model/flux-objects.js';
import { isChange } from './model/step.js';
import { tryBuildInstall } from './observe/build.js';
import { observeRemoval } from './observe/removal.js';
import { keyTitle, unregisterKey } from './plan/deploy-key.js';
import { planFileRemoval, planUninstall } from './plan/removal.js';
import type { PriorRun } from './render/draft.js';
import { readFiles } from './render/files.js';
import type { ClusterRun, GitRun, Reader, Run } from './run.js';
import { writesOfStep } from './views/writes.js';

/** Uninstalls, and only then removes our files: a Flux that saw them go would prune. */
export async function destroy(open: () => Promise<Run>, prior: PriorRun, lease: Lease): Promise<void> {
  let run = await open();
  const { spec, cluster, operation } = run;
  const { namespace, fluxFolder, force } = spec.install;
  const signer = await committer(run);
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  // The first look keeps a wrong cluster from getting so much as a lease. The second is the one that counts.
  if (!(await lease.isTaken()) && (await examineRemoval(run, prior, { quickly: true })).isDone && !spec.git.deployKey) {
    return operation.report({ type: 'done', message: 'Flux is gone already, from the cluster and from Git' });
  }
  if (!(await lease.tryAcquire())) {
    await lease.acquire();
    run = await open();
  }
  const { removal, hasFiles } = await examineRemoval(run, prior);
  if (isAnothers(removal, prior)) {
    const summary = `The Flux in ${namespace} and ${fluxFolder} stay, since another resource has adopted them`;
    return operation.report({ type: 'warning', summary, remedy: 'To remove them, destroy that resource.' });
  }

  const executor = new Executor({ ...run, lease });
  if (spec.git.deployKey) await executor.run([{ do: 'check-key-rights' }]);
  const hadFlux = removal.controllers.length + removal.roots.length > 0;
  const isRemembered = prior.server === undefined ? force : prior.server === cluster.server;
  const isRightCluster = hadFlux || lease.unfinished === fluxFolder || isRemembered;
  if (hadFlux || lease.unfinished === fluxFolder) await lease.markDestroying(fluxFolder);
  await removeFromCluster(executor, operation, removal, namespace);
  await lease.confirm();
  if (isRightCluster) return leaveRepository(run, signer);
  if (!spec.install.deleteGitManifests || !hasFiles) return;
  operation.report({
    type: 'warning',
    summary: `${fluxFolder} stays in Git, as the cluster that syncs it may still be running`,
    detail: `${prior.server ? `Flux was installed on ${prior.server}, but this` : 'This'} run reached ${cluster.server}, which has ${prior.server ? 'none' : 'no Flux'}.`,
    remedy: `If that cluster is gone, remove the files by hand${prior.server ? '' : ', or destroy with `force`'}.`,
  });
}

async function examineRemoval(
  run: Reader,
  prior: PriorRun,
  { quickly = false } = {},
): Promise<{ readonly removal: Removal; readonly hasFiles: boolean; readonly isDone: boolean }> {
  const { spec, cluster, branch, operation } = run;
  const snapshot = await branch.snapshot(operation, quickly ? { notBefore: 0 } : {});
  const files = await readFiles(snapshot, spec.install, prior.files?.values() ?? []);
  const built = await tryBuildInstall(run, snapshot);
  const install = built instanceof Error ? undefined : built;
  // What a namespace holds takes many requests to learn, and no guard asks.
  const removal = await observeRemoval(cluster, { ...spec.install, install, ...(quickly && { keepNamespace: true }) });
  const hasFiles = planFileRemoval(spec, files).files.size > 0;
  const isDone =
    !hasFiles &&
    !removal.keptNamespace &&
    !planUninstall(removal, spec.install.namespace).some(isChange) &&
    spec.git.push !== 'review';
  if (isAnothers(removal, prior)) return { removal, hasFiles, isDone };
  enforce([
    ...guardManager(removal.controllers),
    ...guardPath(removal.roots, install ? pathOf(install.root) : spec.install.syncFolder, cluster.server),
    ...guardOrigin(spec, removal.sources, install, cluster.server),
  ]);
  return { removal, hasFiles, isDone };
}

function isAnothers({ owner }: Removal, prior: PriorRun): boolean {
  return prior.respectsOwner === true && owner !== undefined && owner !== prior.owner;
}

/** All of a destroy that needs no cluster. */
export async function leaveRepository(run: GitRun, signer: Committer): Promise<void> {
  const { spec, atHost, operation } = run;
  await new Executor(run).run(unregisterKey(spec, atHost));
  if (spec.git.deployKey && keyTitle(spec, atHost.clusterId) === undefined) {
    operation.report({
      type: 'warning',
      summary: "The cluster's deploy key stays at the host",
      detail: 'With `git.push` set to never, only the cluster can tell which of the keys for its path is its own.',
      remedy: 'Remove it by hand.',
    });
  }
  await deliverRemoval(run, signer);
}

/** Leaves Git alone. Gives the objects that were deleted, or in a dry run would be. */
export async function uninstall(run: ClusterRun, spec: UninstallSpec, lease: Lease): Promise<string[]> {
  const { cluster, operation } = run;
  operation.report({ type: 'step', message: 'Reading the cluster' });
  const examine = async (keepNamespace: boolean): Promise<Removal> => {
    const found = await observeRemoval(cluster, { ...spec, keepNamespace });
    const path = spec.path === undefined ? [] : guardPath(found.roots, cleanPath(spec.path), cluster.server);
    enforce([...guardManager(found.controllers), ...path]);
    return found;
  };
  if (!spec.dryRun) {
    await examine(true);
    await lease.acquire();
  }
  const removal = await examine(spec.keepNamespace);
  if (!spec.dryRun) await removeFromCluster(new Executor({ ...run, lease }), operation, removal, spec.namespace);
  const writes = planUninstall(removal, spec.namespace).flatMap(writesOfStep);
  return writes.flatMap(({ action, object }) => (action === 'delete' ? object : []));
}

async function removeFromCluster(
  executor: Executor,
  operation: Operation,
  removal: Removal,
  namespace: string,
): Promise<void> {
  await executor.run(planUninstall(removal, namespace));
  if (removal.whySpared) {
    const summary = `Namespace ${namespace} stays, because it was made elsewhere or holds what is not ours`;
    operation.report({
      type: 'warning',
      summary,
      detail: removal.whySpared,
      remedy: 'Set `keepNamespace` to silence this.',
    });
  }
  operation.report({ type: 'done', message: 'Flux is uninstalled; the workloads keep running' });
}
