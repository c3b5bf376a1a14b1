import { buildKustomization } from '../../../flux/kustomize/build.js';
import { substitute, variablesOf } from '../../../flux/kustomize/variables.js';
import { programRenderer } from '../../../flux/live.js';
import { pathOf } from '../../../flux/objects.js';
import { isEncrypted } from '../../../flux/secrets.js';
import { Artifact } from '../../../flux/source/artifact.js';
import { sameOrigin, urlOf } from '../../../flux/source/origin.js';
import { attempt, Unrendered } from '../../../flux/unrendered.js';
import type { Tree } from '../../../flux/world.js';
import { buildFolder, type FileSource } from '../../../manifests/build.js';
import { MissingKustomize } from '../../../manifests/kustomize.js';
import { findKustomization } from '../../../manifests/scan.js';
import type { InstallSpec } from '../../../spec/install.js';
import { listAt } from '../../../support/data.js';
import type { FluxstrapError } from '../../../support/errors.js';
import { isContentError } from '../../../support/errors.js';
import type { ObjectRef } from '../../../support/kube-object.js';
import { type KubeObject, objectId } from '../../../support/kube-object.js';
import { isSuspendedAsRoot } from '../../model/annotations.js';
import type { Live } from '../../model/facts.js';
import { refusal } from '../../model/finding.js';
import type { SyncedInstall } from '../../model/install.js';
import { findControllers, findSync } from '../../model/install.js';
import type { Instance } from '../../model/roots.js';
import { findRoots, wasAppliedByBootstrap } from '../../model/roots.js';
import { variablesRef } from '../../model/secret.js';
import type { Readers } from '../model/connections.js';
import { filePaths } from '../render/files.js';

/** Builds the Flux folder, and throws unless it is a complete install. */
export async function buildInstall(run: Readers, files: FileSource): Promise<SyncedInstall> {
  const spec = run.spec.install;
  const { objects, root } = findInstall(await buildFolder(files, spec.fluxFolder, run.operation), spec);
  return findInstall(await withVariables(run, objects, root), spec);
}

/** Like `buildInstall`, but returns the error, since what Git holds now may be broken. */
export async function tryBuildInstall(run: Readers, files: FileSource): Promise<SyncedInstall | FluxstrapError> {
  try {
    return await buildInstall(run, files);
  } catch (error) {
    if (isContentError(error)) return error;
    throw error;
  }
}

/** All that the root would apply, or undefined if that does not build. It reads the user's manifests too. */
export async function tryBuildPath(
  run: Readers,
  checkout: Tree,
  { source, root }: SyncedInstall,
): Promise<readonly KubeObject[] | undefined> {
  const built = await buildKustomization(new Artifact(checkout, source), root, programRenderer(run.operation));
  if (built instanceof Unrendered && built.cause instanceof MissingKustomize) throw built.cause;
  const filled = built instanceof Unrendered ? built : await attempt(() => withVariables(run, built, root));
  return filled instanceof Unrendered ? undefined : filled;
}

/** A patch outside the Flux folder may change the source. To find it, the root's path is built if the live source differs. */
export async function withPatchedSource(
  run: Readers,
  checkout: Tree,
  install: SyncedInstall,
  live: Live,
): Promise<SyncedInstall> {
  const { root, source, objects } = install;
  const current = live.find(source);
  if (!current || (sameOrigin(current, source) && urlOf(current) === urlOf(source))) return install;
  const mayBePatched = listAt(root, 'spec', 'patches').length > 0 || (await findKustomization(checkout, pathOf(root)));
  const synced =
    mayBePatched && (await tryBuildPath(run, checkout, install))?.find((each) => objectId(each) === objectId(source));
  if (!synced) return install;
  return { ...install, source: synced, objects: objects.map((each) => (each === source ? synced : each)) };
}

export function findInstall(objects: readonly KubeObject[], spec: InstallSpec): SyncedInstall {
  const isOverridden = spec.kustomizationOverride !== undefined;
  const refuse = (detail: string): Error =>
    refusal({
      summary: `${spec.fluxFolder} does not build to a whole Flux install`,
      detail: `${detail} A Flux that synced this would prune or stop itself.`,
      remedy: `Correct ${isOverridden ? '`kustomizationOverride`' : filePaths(spec).kustomization}.`,
      field: isOverridden ? 'kustomizationOverride' : undefined,
    });
  return { ...findControllers(objects, spec, refuse), ...findSync(objects, spec, refuse, 'gitRepositoryName') };
}

/** Fills in the variables as the root would, so that what we apply ourselves, such as a patch with a proxy's address, works. */
async function withVariables(
  run: Readers,
  objects: readonly KubeObject[],
  root: KubeObject,
): Promise<readonly KubeObject[]> {
  const { variables: data } = run.spec.install;
  const find = async (ref: ObjectRef): Promise<KubeObject | undefined> => {
    if (data && objectId(ref) === objectId(variablesRef(root))) return { ...ref, data };
    return objects.find((object) => objectId(object) === objectId(ref) && !isEncrypted(object)) ?? run.cluster.get(ref);
  };
  const variables = await variablesOf(root, find);
  // A reference that we cannot fill in stays as it is, for Flux to fill in later.
  return substitute(objects, variables, { keepsUnread: true });
}

/**
 * A Kustomization of the user's that syncs the cluster's path looks like a root from before a rename. But Git still
 * declares it. If the path does not build, it is left alone too.
 */
export async function withUsersOwn(
  run: Readers,
  instance: Instance,
  checkout: Tree,
  install: SyncedInstall,
  former?: SyncedInstall,
): Promise<Instance> {
  const ours = [install.root, ...(former ? [former.root] : [])].map(objectId);
  const doubtful = findRoots(instance, install, former).filter(
    (each) =>
      !ours.includes(objectId(each)) &&
      !wasAppliedByBootstrap(each) &&
      !isSuspendedAsRoot(each) &&
      pathOf(each) === pathOf(install.root),
  );
  if (doubtful.length === 0) return instance;
  const declared = (await tryBuildPath(run, checkout, install))?.map(objectId);
  return { ...instance, usersOwn: doubtful.filter((each) => declared?.includes(objectId(each)) ?? true) };
}
