import type { Committer, Edit, Snapshot } from '../git/types.js';
import { committer } from './commit.js';
import { commitMessage, defaultKustomization, type Files, filePaths, readFiles } from './files.js';
import { pathOf } from './flux-objects.js';
import { guardPath } from './guard-owner.js';
import { tryBuildInstall } from './install.js';
import { planRemoval } from './removal.js';
import type { GitRun, Run } from './run.js';
import { uninstall } from './uninstall.js';

/** Uninstalls, and only then removes our files: a Flux that saw them go would prune. */
export async function destroy(run: Run, remembered: Files): Promise<void> {
  const { spec, cluster, branch, operation } = run;
  const { namespace, keepNamespace, syncFolder } = spec.install;
  const signer = await committer(run);
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const snapshot = await branch.snapshot(operation);
  await readFiles(snapshot, spec.install, remembered.values());
  const built = await tryBuildInstall(snapshot, spec.install, operation);
  const install = built instanceof Error ? undefined : built;

  const removal = await planRemoval(cluster, { namespace, keepNamespace, install });
  guardPath(removal.roots, install ? pathOf(install.root) : syncFolder, cluster.server);
  await uninstall(run, removal, namespace);
  await removeFiles(run, signer);
}

export async function removeFiles(run: GitRun, signer: Committer): Promise<void> {
  const { spec, branch, operation } = run;
  if (!spec.install.deleteGitManifests) return;
  operation.report({ type: 'step', message: `Removing Flux's files from ${spec.git.branch}` });
  const prepare = (tip: Snapshot): Promise<Edit> => withoutOurFiles(run, tip);
  const { pushed } = await branch.publish({ ...signer, prepare }, operation);
  operation.report({
    type: 'done',
    message: pushed ? "Removed Flux's files from Git" : "Git holds none of Flux's files",
  });
}

async function withoutOurFiles({ spec }: GitRun, snapshot: Snapshot): Promise<Edit> {
  const { components, sync, kustomization } = filePaths(spec.install);
  const ours = [components, sync];
  const isOverridden = spec.install.kustomizationOverride !== undefined;
  const text = isOverridden
    ? undefined
    : (await snapshot.read([kustomization], [defaultKustomization])).get(kustomization);
  if (isOverridden || text?.toString() === defaultKustomization) ours.push(kustomization);
  return { files: new Map(ours.map((path) => [path, null])), message: commitMessage(spec, 'Uninstall Flux') };
}
