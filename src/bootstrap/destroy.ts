import type { Committer, Edit, Snapshot } from '../git/types.js';
import { cleanPath } from '../spec/repository-path.js';
import { committer } from './commit.js';
import { listsOnlyOurs, recordedNames, recordPath } from './extra-files.js';
import { commitMessage, type Files, filePaths, readFiles } from './files.js';
import { pathOf } from './flux-objects.js';
import { requestReview } from './follow.js';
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
  await run.registeredKey?.proveRights();
  await uninstall(run, removal, namespace);
  await leaveRepository(run, signer);
}

/** All of a destroy that needs no cluster. */
export async function leaveRepository(run: GitRun, signer: Committer): Promise<void> {
  await run.registeredKey?.unregister();
  await removeFiles(run, signer);
}

async function removeFiles(run: GitRun, signer: Committer): Promise<void> {
  const { spec, branch, operation } = run;
  if (!spec.install.deleteGitManifests || spec.git.push === 'never') return;
  if (spec.git.push === 'review') {
    await requestReview(run, signer, await withoutOurFiles(run, await branch.snapshot(operation)));
    return;
  }
  operation.report({ type: 'step', message: `Removing Flux's files from ${spec.git.branch}` });
  const prepare = (tip: Snapshot): Promise<Edit> => withoutOurFiles(run, tip);
  const { pushed } = await branch.publish({ ...signer, prepare }, operation);
  operation.report({
    type: 'done',
    message: pushed ? "Removed Flux's files from Git" : "Git holds none of Flux's files",
  });
}

async function withoutOurFiles({ spec }: GitRun, snapshot: Snapshot): Promise<Edit> {
  const existing = await readFiles(snapshot, spec.install, []);
  const { components, sync, kustomization } = filePaths(spec.install);
  const recorded = recordedNames(spec.install, existing);
  const extras = recorded.map((name) => cleanPath(spec.install.fluxFolder, name));
  const isOverridden = spec.install.kustomizationOverride !== undefined;
  const ours = [components, sync, recordPath(spec.install), ...extras];
  if (isOverridden || listsOnlyOurs(existing.get(kustomization) ?? '', recorded)) ours.push(kustomization);
  const files = new Map(ours.filter((path) => existing.has(path)).map((path) => [path, null]));
  return { files, message: commitMessage(spec, 'Uninstall Flux') };
}
