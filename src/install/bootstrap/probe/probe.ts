import { posix } from 'node:path';
import { gitRepositories, isKind, pathOf } from '../../../flux/objects.js';
import { Artifact } from '../../../flux/source/artifact.js';
import { withEdits } from '../../../flux/source/edits.js';
import { snapshotFor } from '../../../flux/source/fetch.js';
import { sameLocation } from '../../../flux/source/origin.js';
import { parentOf } from '../../../flux/source/trees.js';
import type { Sources, Tree } from '../../../flux/world.js';
import { isUnreadable } from '../../../flux/world.js';
import { isFault } from '../../../git/fault.js';
import type { Snapshot } from '../../../git/types.js';
import { findKustomization, scanFolder } from '../../../manifests/scan.js';
import { componentsFile } from '../../../spec/flux.js';
import type { InstallSpec } from '../../../spec/install.js';
import type { Explanation, FluxstrapError } from '../../../support/errors.js';
import { isContentError } from '../../../support/errors.js';
import { describeObject } from '../../../support/kube-object.js';
import type { Probe } from '../../model/facts.js';
import type { Finding } from '../../model/finding.js';
import { refusal, unlessForced } from '../../model/finding.js';
import type { Plan } from '../../model/step.js';
import { only, stepsOf } from '../../model/step.js';
import { rootsToHandOver } from '../../plan/hold.js';
import { probePlan } from '../../probe/probe.js';
import type { PlanInputs } from '../../run/method.js';
import type { Readers } from '../model/connections.js';
import { followsBranch, isOurRepository } from '../model/connections.js';
import type { GitFacts } from '../model/facts.js';
import { tryBuildPath } from '../observe/build.js';
import { checkoutAfter } from '../observe/facts.js';
import { needsLoginTest } from '../plan/login.js';
import { filePaths } from '../render/files.js';
import type { SourcesFor } from './peers.js';
import { probePeers } from './peers.js';

/** Probes the plan, and also checks that Flux will get its own files and that its login works. */
export async function probeBootstrap(
  reader: Readers,
  facts: GitFacts,
  plan: Plan,
  { snapshot, inputs }: { readonly snapshot: Snapshot; readonly inputs: PlanInputs },
): Promise<Probe> {
  const { draft, install } = facts;
  const branch = checkoutAfter(snapshot, draft);
  const unchanged = withEdits(snapshot.untracked(), new Map(), [...draft.existing.values()]);
  const sourcesFor: SourcesFor = (spec) => {
    const after = repositorySources({ ...reader, spec }, facts, branch, plan.commit ? 'after our commit' : '');
    return { before: plan.commit ? repositorySources({ ...reader, spec }, facts, unchanged, '') : after, after };
  };
  const manifests = {
    ...sourcesFor(reader.spec),
    fetcher: reader.fetcher,
    former: facts.former,
    committed: facts.committed,
    buildRoot: () => tryBuildPath(reader, branch, install),
  };
  const syncsAnew = draft.files.size > 0 || only('apply', stepsOf(plan)).some(({ ref }) => ref === install.source);
  const isFollowed = plan.commit && draft.existing.has(filePaths(reader.spec.install).components);
  const [probe, filesProblem, loginError, peerFindings] = await Promise.all([
    probePlan(reader, facts, plan, manifests),
    syncsAnew ? checkFilesReachRoot(facts, branch) : undefined,
    tryLogin(reader, facts),
    isFollowed ? probePeers(facts, sourcesFor, inputs, reader.operation) : [],
  ]);
  return { ...probe, filesProblem, loginError, peerFindings };
}

/** Reads as the cluster would. Any other failure proves nothing: this machine may not reach the cluster's address. */
async function tryLogin(
  { operation, connectAsCluster }: Readers,
  facts: GitFacts,
): Promise<FluxstrapError | undefined> {
  if (!needsLoginTest(facts)) return undefined;
  const key = facts.ssh?.key;
  if (key instanceof Error) return undefined;
  try {
    await (await connectAsCluster(key)).tags(operation);
  } catch (error) {
    if (isFault(error, 'denied', 'no-repository')) return error;
    if (!isFault(error, 'unreachable')) throw error;
    const summary = `The cluster's ${key ? 'key' : 'access'} could not be tested`;
    operation.report({ type: 'warning', summary, detail: error.detail });
  }
  return undefined;
}

/** The repository in `git.url` is read with our own login, and with `branch` for what its branch holds. */
function repositorySources(reader: Readers, { draft, install }: GitFacts, branch: Tree, edition: string): Sources {
  const { git } = reader.spec;
  return {
    ...reader.otherSources,
    editionOf: (source) =>
      (isUnreadable(source) ? isKind(source, gitRepositories) : followsBranch(git, source)) ? edition : '',
    async open(source, find) {
      if (followsBranch(git, source)) return branch;
      if (isOurRepository(git, source)) {
        const snapshot = await snapshotFor(reader, source);
        return snapshot && withEdits(snapshot, new Map(), [...draft.existing.values()]);
      }
      // A root that syncs another address syncs a mirror, which does not have our commit yet.
      if (!sameLocation(source, install.source)) return reader.otherSources.open(source, find);
      return { summary: `${describeObject(source)} is not the repository in \`git.url\`, so its files cannot be read` };
    },
  };
}

/** Checks that the root will see Flux's own files, and only one Flux folder, even if no Flux runs yet. */
async function checkFilesReachRoot(
  { spec, committed, draft, install, live }: GitFacts,
  branch: Tree,
): Promise<Finding | undefined> {
  const { source, root } = committed;
  if (!followsBranch(spec.git, source)) return undefined;
  const artifact = new Artifact(branch, source);
  try {
    for (const path of Object.values(filePaths(spec.install))) {
      const cause = await artifact.whyHidden(path);
      const remedy = `Make an exception for ${spec.install.fluxFolder}.`;
      if (cause) return refusal({ summary: `Flux would not get its own ${path}: ${cause}`, remedy });
    }
    const folder = await artifact.checkout.missingSparseFolder();
    const summary = `${describeObject(source)} will fetch nothing until the branch has ${folder}, which its spec.sparseCheckout names`;
    const missing = { summary, remedy: 'Commit that folder, or leave it out.' };
    // A hand-over would wait for the source in vain, with the root suspended.
    if (folder) return rootsToHandOver(install, live).length > 0 ? refusal(missing) : { type: 'warning', ...missing };
    const isNew = !draft.existing.has(filePaths(spec.install).components);
    const clash = isNew && (await findSecondInstall(artifact, spec.install, pathOf(root)));
    return clash ? unlessForced(spec.install, clash) : undefined;
  } catch (error) {
    // The forecast reports unreadable files, if any object is at risk.
    if (isContentError(error)) return undefined;
    throw error;
  }
}

/** A root that reaches two Flux folders finds every CRD twice, and stops syncing. */
async function findSecondInstall(
  files: Artifact,
  { fluxFolder }: InstallSpec,
  path: string,
): Promise<Explanation | undefined> {
  const holdsFlux = async (folder: string): Promise<boolean> =>
    folder !== fluxFolder && (await files.entry(posix.join(folder, componentsFile))) !== undefined;
  const scanned = async (root: string): Promise<string[]> =>
    (await findKustomization(files, root))
      ? []
      : (await scanFolder(files, root)).flatMap((found) => (found.type === 'folder' ? found.path : []));
  const clash = (other: string, root: string): Explanation => ({
    summary: `./${root} would hold two Flux installs, in ${other} and ${fluxFolder}`,
    detail: 'A root that syncs that path finds each CRD twice, and stops applying anything.',
    remedy: 'Check `namespace` and `path`. A second Flux needs a path of its own.',
    field: 'path',
  });
  for (const folder of await scanned(path)) if (await holdsFlux(folder)) return clash(folder, path);
  for (let above = path; above !== ''; ) {
    above = parentOf(above);
    for (const { name, type } of await files.list(above)) {
      const folder = posix.join(above, name);
      if (type === 'folder' && (await holdsFlux(folder)) && (await scanned(above)).includes(fluxFolder))
        return clash(folder, above);
    }
  }
  return undefined;
}
