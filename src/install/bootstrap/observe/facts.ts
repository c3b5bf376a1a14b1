import { crds, pathOf, sourceOf } from '../../../flux/objects.js';
import { withEdits } from '../../../flux/source/edits.js';
import { snapshotFor } from '../../../flux/source/fetch.js';
import { refOf, sameOrigin, secretRefOf, urlOf } from '../../../flux/source/origin.js';
import type { Tree } from '../../../flux/world.js';
import { afterMove } from '../../../git/moved-snapshot.js';
import type { Snapshot } from '../../../git/types.js';
import { withFiles } from '../../../manifests/files.js';
import { versionOfComponents } from '../../../manifests/recover.js';
import type { InstallSpec } from '../../../spec/install.js';
import type { KubeObject, ObjectRef } from '../../../support/kube-object.js';
import { objectId } from '../../../support/kube-object.js';
import type { Live } from '../../model/facts.js';
import type { SyncedInstall } from '../../model/install.js';
import { componentOf } from '../../model/install.js';
import { instanceSelector, isFluxComponent, isFluxPart, partKinds } from '../../model/parts.js';
import { isProtectedByUs } from '../../model/protection.js';
import type { Instance } from '../../model/roots.js';
import { observeLive } from '../../observe/live.js';
import { observeRelated } from '../../observe/related.js';
import { guardObjects } from '../../plan/guard.js';
import { givenSecretRefs } from '../../plan/secrets.js';
import type { Readers } from '../model/connections.js';
import { followsBranch, isOurRepository } from '../model/connections.js';
import type { Draft, GitFacts } from '../model/facts.js';
import { gitSecretRefs } from '../plan/git-secret.js';
import { leavingKeys } from '../plan/login.js';
import { rootPolicy } from '../plan/protection.js';
import { filePaths } from '../render/files.js';
import { holdsInstall } from '../render/move.js';
import { buildInstall, tryBuildInstall, withPatchedSource, withUsersOwn } from './build.js';
import { findDroppedKeys } from './host.js';

/** What is read before the build. All else needs names that only the build gives. */
export interface InitialReads {
  readonly snapshot: Snapshot;
  readonly instance: Instance;
}

/** The cluster's side of what some files build to. */
export type ObservedInstall = Pick<GitFacts, 'committed' | 'install' | 'live' | 'usersOwn'>;

/** The repository as it will be after the draft's commit. */
export function checkoutAfter(snapshot: Snapshot, draft: Draft): Tree {
  // On a busy branch, a colleague's commit to the workloads must not make us plan again.
  return withEdits(afterMove(snapshot, draft).untracked(), draft.files, [...draft.existing.values()]);
}

export async function observeFacts(
  reader: Readers,
  { snapshot, instance }: InitialReads,
  draft: Draft,
): Promise<GitFacts> {
  const moved = afterMove(snapshot, draft);
  const files = withFiles(moved, new Map([...draft.files, ...draft.wanted]));
  const hadKustomization = draft.existing.has(filePaths(reader.spec.install).kustomization);
  const [built, before] = await Promise.all([
    buildInstall(reader, files),
    draft.files.size > 0 && hadKustomization ? tryBuildInstall(reader, moved) : undefined,
  ]);
  const former = draft.files.size === 0 ? built : before instanceof Error ? undefined : before;
  const observed = await observeInstall(reader, instance, checkoutAfter(snapshot, draft), built, former);
  const movedPaths = await findMovedPaths(reader, snapshot, observed);
  return { ...(await completeFacts(reader, { ...observed, draft, former })), movedPaths };
}

/** The paths of live roots whose Flux folder has already been moved to the wanted path in Git. */
async function findMovedPaths(
  { spec }: Readers,
  snapshot: Snapshot,
  { live, committed }: ObservedInstall,
): Promise<string[]> {
  const left: string[] = [];
  for (const root of live.roots.filter((each) => pathOf(each) !== pathOf(committed.root))) {
    const source = live.find(sourceOf(root));
    const holds = (path: string): Promise<boolean> => holdsInstall(snapshot, path, spec.install);
    if (!source || !sameOrigin(source, committed.source)) continue;
    if (!(await holds(pathOf(root))) && (await holds(spec.install.syncFolder))) left.push(pathOf(root));
  }
  return left;
}

export async function observeInstall(
  reader: Readers,
  found: Instance,
  checkout: Tree,
  built: SyncedInstall,
  former?: SyncedInstall,
): Promise<ObservedInstall> {
  const instance = await withUsersOwn(reader, found, checkout, built, former);
  const usersOwn = instance.usersOwn ?? [];
  const readLive = (install: SyncedInstall): Promise<Live> =>
    observeLive(reader.cluster, instance, { install, former }, [
      ...secretRefs(reader.spec.install, install),
      ...rootPolicy(reader.spec.install, install.root, []),
      ...guardObjects(reader.spec.install, install),
      ...(former?.objects.filter((each) => !isFluxPart(each)) ?? []),
    ]);
  const live = await readLive(built);
  const committed = await withPatchedSource(reader, checkout, built, live);
  const followed = await installAtFollowedRef(reader, committed);
  return followed
    ? { committed, install: followed, usersOwn, live: await readLive(followed) }
    : { committed, install: committed, usersOwn, live };
}

/** Adds the SSH login, the related objects and the deploy keys to remove. */
export async function completeFacts(
  reader: Readers,
  found: ObservedInstall & Pick<GitFacts, 'draft' | 'former'>,
): Promise<GitFacts> {
  const { spec, cluster, atHost } = reader;
  const orphans = await findOrphans(reader, found);
  const [ssh, related] = await Promise.all([reader.ssh(), observeRelated(cluster, { ...found, spec, orphans })]);
  const facts = {
    ...found,
    spec,
    server: cluster.server,
    version: found.draft.version,
    versionInGit: versionOfComponents(found.draft.existing.get(filePaths(spec.install).components) ?? ''),
    secrets: secretRefs(spec.install, found.install),
    canShowKey: reader.operation.onDeployKey !== undefined,
    ssh,
    atHost,
    ...related,
    orphans,
    droppedKeys: [],
    proposedDeletions: [],
  };
  return { ...facts, droppedKeys: await findDroppedKeys(reader, leavingKeys(facts)) };
}

/** Another cluster's run may have taken a controller out of Git. Only this cluster's own options remove it here. */
async function findOrphans(
  { spec, cluster }: Readers,
  { install, former, live }: Pick<GitFacts, 'install' | 'former' | 'live'>,
): Promise<KubeObject[]> {
  const { components, shards = [] } = spec.install;
  const inGit = new Set([...install.objects, ...(former?.objects ?? [])].map(objectId));
  const isOrphan = (object: KubeObject): boolean =>
    isProtectedByUs(object) && isFluxComponent(object) && !inGit.has(objectId(object));
  const wanted = components.flatMap((name) => [name, ...shards.map((shard) => `${name}-${shard}`)]);
  const controllers = live.controllers.filter((each) => isOrphan(each) && !wanted.includes(each.metadata.name));
  const dropped = new Set(controllers.map(componentOf).filter((name) => !components.includes(name)));
  const labelSelector = instanceSelector(spec.install.namespace);
  const lists = await Promise.all(
    (dropped.size > 0 ? [crds, ...partKinds] : []).map((kind) => cluster.list(kind, { labelSelector })),
  );
  return [...controllers, ...lists.flat().filter((each) => isOrphan(each) && dropped.has(componentOf(each)))];
}

/** Flux would undo whatever we applied from our own branch, so a cluster on another ref gets what that ref holds. */
async function installAtFollowedRef(reader: Readers, ours: SyncedInstall): Promise<SyncedInstall | undefined> {
  const { git } = reader.spec;
  if (followsBranch(git, ours.source) || !isOurRepository(git, ours.source)) return undefined;
  const snapshot = await snapshotFor(reader, ours.source);
  const theirs = snapshot && (await tryBuildInstall(reader, snapshot));
  if (!theirs || theirs instanceof Error || objectId(theirs.root) !== objectId(ours.root)) return undefined;
  const sourceKeyOf = ({ source }: SyncedInstall): string =>
    [objectId(source), urlOf(source), refOf(source), secretRefOf(source)?.metadata.name].join(' ');
  if (sourceKeyOf(theirs) === sourceKeyOf(ours)) return theirs;
  // Keep our source and root, since only they point the cluster at that ref.
  const { source, root } = ours;
  const others = theirs.objects.filter((each) => each !== theirs.source && each !== theirs.root);
  return { ...theirs, source, root, objects: [...others, source, root] };
}

function secretRefs(spec: InstallSpec, install: SyncedInstall): ObjectRef[] {
  return [...gitSecretRefs(spec, install), ...givenSecretRefs(spec, install)];
}
