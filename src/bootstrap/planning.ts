import type { Snapshot } from '../git/types.js';
import { type FileSource, withFiles } from '../manifests/build.js';
import { parseObjects } from '../manifests/objects.js';
import type { KubeObject } from '../support/kube-object.js';
import { droppedVersions } from './execute/migrate.js';
import { guardOwner } from './guards/owner.js';
import { guardPrune } from './guards/prune.js';
import { guardAdditions, guardSafeguards, objectsIn } from './guards/safeguards.js';
import { guardSource, movesSource } from './guards/source.js';
import { buildInstall, type Install, tryBuildInstall } from './model/install.js';
import { withSyncedSource } from './observe/build.js';
import { type Live, observe, type Survey } from './observe/cluster.js';
import { preflight } from './observe/probe.js';
import { type ClusterChanges, clusterChanges } from './plan/objects.js';
import { secretRefs } from './plan/secrets.js';
import { type Draft, draftCommit, type Sources } from './render/draft.js';
import { filePaths } from './render/files.js';
import type { Run } from './run.js';

/** One commit and the cluster work that follows it, with every check passed. */
export interface Plan extends Draft {
  readonly install: Install;
  readonly live: Live;
  readonly changes: ClusterChanges;
  /** Wanted CRDs that drop an API version, so that their objects must be migrated before the push. */
  readonly migrations: readonly KubeObject[];
}

/** Reads, renders, builds and checks. It writes nothing. */
export async function plan(run: Run, snapshot: Snapshot, known: Survey, sources: Sources): Promise<Plan> {
  return planDraft(run, snapshot, await draftCommit(run, snapshot, known.controllers, sources), known, sources);
}

export async function planDraft(
  run: Run,
  snapshot: Snapshot,
  draft: Draft,
  known: Survey,
  sources: Sources,
): Promise<Plan> {
  const { spec, cluster } = run;
  const { namespace } = spec.install;
  const paths = filePaths(spec.install);
  const changesGit = draft.files.size > 0;
  const files = withFiles(snapshot, new Map([...draft.files, ...draft.wanted]));
  const built = await buildInstall(run, files);
  const [live, place, before] = await Promise.all([
    observe(cluster, known, { install: built, namespace, others: secretRefs(spec, built) }),
    sources.claims.placeOf(run),
    changesGit ? formerInstall(run, snapshot, draft) : built,
  ]);
  const install = await withSyncedSource(run, files, built, live);

  guardOwner(spec.install, install, live, cluster.server);
  if (changesGit) {
    // What an earlier override added may go with it. What anyone else added may not.
    const wasOverride = draft.existing.get(paths.kustomization) === sources.memory.formerOverride;
    const patched = before && !wasOverride ? [before.source, before.root] : [];
    guardSafeguards(spec.install, [...objectsIn(draft.existing, paths.sync), ...patched], install.objects);
    const isReplaced =
      spec.install.kustomizationOverride !== undefined && draft.files.has(paths.kustomization) && !wasOverride;
    const written = [paths.components, paths.sync].flatMap((path) =>
      draft.files.has(path) ? objectsIn(draft.existing, path) : [],
    );
    guardAdditions(spec.install, [...written, ...((isReplaced && before?.objects) || [])], install, live);
  }
  if (live.roots.length > 0) {
    const rendered = parseObjects(draft.wanted.get(paths.components) ?? '', paths.components);
    await guardPrune(run, { files, install, rendered, before: movesSource(install, live) ? undefined : before }, live);
    await guardSource(run, files, install, live);
  }
  sources.claims.claim(place, run);
  const changes = clusterChanges(install, live, changesGit);
  const migrations = changes.apply.filter((object) => droppedVersions(object, live.find(object)).length > 0);
  const planned = { ...draft, install, live, changes, migrations };
  await preflight(run, planned, files);
  return planned;
}

async function formerInstall(run: Run, files: FileSource, { existing }: Draft): Promise<Install | undefined> {
  if (!existing.has(filePaths(run.spec.install).kustomization)) return undefined;
  const built = await tryBuildInstall(run, files);
  return built instanceof Error ? undefined : built;
}
