import type { Committer } from '../git/types.js';
import type { UninstallSpec } from '../spec/spec.js';
import { describeObject } from '../support/kube-object.js';
import { committer } from './committer.js';
import { deliverRemoval } from './execute/deliver.js';
import { Executor } from './execute/executor.js';
import { guardManager, guardOrigin, guardPath } from './guards/owner.js';
import type { Removal } from './model/facts.js';
import { enforce } from './model/finding.js';
import { pathOf } from './model/flux-objects.js';
import { tryBuildInstall } from './observe/build.js';
import { observeRemoval } from './observe/removal.js';
import { keyTitle, unregisterKey } from './plan/deploy-key.js';
import { planUninstall } from './plan/removal.js';
import type { PriorRun } from './render/draft.js';
import { readFiles } from './render/files.js';
import type { ClusterRun, GitRun, Run } from './run.js';
import { writesOfStep } from './views/writes.js';

/** Uninstalls, and only then removes our files: a Flux that saw them go would prune. */
export async function destroy(run: Run, prior: PriorRun): Promise<void> {
  const { spec, cluster, branch, operation } = run;
  const { namespace, keepNamespace, syncFolder } = spec.install;
  const { server } = cluster;
  const signer = await committer(run);
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const snapshot = await branch.snapshot(operation);
  await readFiles(snapshot, spec.install, prior.files?.values() ?? []);
  const built = await tryBuildInstall(run, snapshot);
  const install = built instanceof Error ? undefined : built;

  const removal = await observeRemoval(cluster, { namespace, keepNamespace, install });
  enforce([
    ...guardManager(removal.controllers),
    ...guardPath(removal.roots, install ? pathOf(install.root) : syncFolder, server),
    ...guardOrigin(spec, removal.sources, install, server),
  ]);
  if (spec.git.deployKey) await new Executor(run).run([{ do: 'check-key-rights' }]);
  await removeFromCluster(run, removal, namespace);
  const hadFlux = removal.controllers.length + removal.roots.length > 0;
  if (hadFlux || (prior.server ?? server) === server) return leaveRepository(run, signer);
  operation.report({
    type: 'warning',
    summary: `${spec.install.fluxFolder} stays in Git, as the cluster that syncs it may still be running`,
    detail: `Flux was installed on ${prior.server}, but this run reached ${server}, which has none.`,
    remedy: 'If that cluster is gone, remove the files by hand.',
  });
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
export async function uninstall(run: ClusterRun, spec: UninstallSpec): Promise<string[]> {
  run.operation.report({ type: 'step', message: 'Reading the cluster' });
  const removal = await observeRemoval(run.cluster, spec);
  enforce(guardManager(removal.controllers));
  if (!spec.dryRun) await removeFromCluster(run, removal, spec.namespace);
  const writes = planUninstall(removal, spec.namespace).flatMap(writesOfStep);
  return writes.flatMap(({ action, object }) => (action === 'delete' ? object : []));
}

async function removeFromCluster(
  { cluster, operation }: ClusterRun,
  removal: Removal,
  namespace: string,
): Promise<void> {
  await new Executor({ cluster, operation }).run(planUninstall(removal, namespace));
  if (removal.sparedNamespace) {
    const summary = `${describeObject(removal.sparedNamespace)} stays, because it was made elsewhere or holds workloads`;
    operation.report({ type: 'warning', summary, remedy: 'Set `keepNamespace` to silence this.' });
  }
  operation.report({ type: 'done', message: 'Flux is uninstalled; the workloads keep running' });
}
