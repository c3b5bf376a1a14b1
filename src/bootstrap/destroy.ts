import type { Committer, Edit, Snapshot } from '../git/types.js';
import { cleanPath } from '../spec/repository-path.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import { committer } from './execute/committer.js';
import { uninstall } from './execute/stop-controllers.js';
import { requestReview } from './follow.js';
import { guardPath } from './guards/owner.js';
import { pathOf } from './model/flux-objects.js';
import { type Install, tryBuildInstall } from './model/install.js';
import { describeOrigin, isOurRepository, refOf, sameOrigin } from './model/origin.js';
import { planRemoval, type Removal } from './observe/removal.js';
import type { Memory } from './render/draft.js';
import { listsOnlyOurs, recordedNames, recordPath } from './render/extra-files.js';
import { commitMessage, filePaths, readFiles } from './render/files.js';
import type { GitRun, Run } from './run.js';

/** Uninstalls, and only then removes our files: a Flux that saw them go would prune. */
export async function destroy(run: Run, memory: Memory): Promise<void> {
  const { spec, cluster, branch, operation } = run;
  const { namespace, keepNamespace, syncFolder } = spec.install;
  const signer = await committer(run);
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const snapshot = await branch.snapshot(operation);
  await readFiles(snapshot, spec.install, memory.files?.values() ?? []);
  const built = await tryBuildInstall(run, snapshot);
  const install = built instanceof Error ? undefined : built;

  const removal = await planRemoval(cluster, { namespace, keepNamespace, install });
  guardPath(removal.roots, install ? pathOf(install.root) : syncFolder, cluster.server);
  guardOrigin(run, removal, install);
  await run.registeredKey?.proveRights();
  await uninstall(run, removal, namespace);
  const hadFlux = removal.controllers.length + removal.roots.length > 0;
  if (hadFlux || (memory.server ?? cluster.server) === cluster.server) return leaveRepository(run, signer);
  operation.report({
    type: 'warning',
    summary: `${spec.install.fluxFolder} stays in Git, as the cluster that syncs it may still be running`,
    detail: `Flux was installed on ${memory.server}, but this run reached ${cluster.server}, which has none.`,
    remedy: 'If that cluster is gone, remove the files by hand.',
  });
}

/** Clusters of different repositories or branches often have the same path. */
function guardOrigin({ spec, cluster }: Run, { sources }: Removal, install: Install | undefined): void {
  const isOurs = (source: KubeObject): boolean => {
    const ref = refOf(source);
    const isOtherBranch = ref.startsWith('refs/heads/') && ref !== `refs/heads/${spec.git.branch}`;
    return (install && sameOrigin(source, install.source)) || (isOurRepository(spec.git, source) && !isOtherBranch);
  };
  const other = sources.find((source) => !isOurs(source));
  if (!other || spec.install.force) return;
  throw new FluxstrapError('refused', {
    summary: `The Flux on ${cluster.server} follows ${describeOrigin(other)}`,
    remedy: 'Check that this is the right cluster. If it is, set `git.url` and `git.branch` to what it follows.',
  });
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
