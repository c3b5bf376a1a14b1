import type { Edit, Snapshot } from '../git/types.js';
import { type FileSource, withFiles } from '../manifests/build.js';
import { listResources, renderKustomization } from '../manifests/kustomization.js';
import { parseObjects } from '../manifests/objects.js';
import type { Releases } from '../manifests/releases.js';
import { findKustomization } from '../manifests/scan.js';
import type { InstallSpec } from '../spec/install.js';
import { FluxstrapError } from '../support/errors.js';
import { groupOf, type KubeObject } from '../support/kube-object.js';
import { type ClusterChanges, clusterChanges } from './changes.js';
import type { ClusterClaims } from './cluster-claims.js';
import { commitMessage, type Files, filePaths, readFiles, renderFiles, wantedFiles } from './files.js';
import { crds, isKind, isTerminating, namespaceRef } from './flux-objects.js';
import { guardOwner } from './guard-owner.js';
import { guardPrune } from './guard-prune.js';
import { guardSource, movesSource } from './guard-source.js';
import { buildInstall, type Install, tryBuildInstall } from './install.js';
import { type Live, observe, type Survey } from './observe.js';
import type { Run } from './run.js';
import { secretRefs } from './secrets.js';
import { type VersionMemory, wantedComponents } from './version.js';

/** What a caller remembers of earlier runs. None of it is needed to converge. */
export interface Memory extends VersionMemory {
  readonly files?: Files | undefined;
  /** An override that is no longer set, so that its file goes back to the default. */
  readonly formerOverride?: string | undefined;
}

/** What one run brings to planning. */
export interface Sources {
  readonly releases: Releases;
  readonly claims: ClusterClaims;
  readonly memory: Memory;
}

/** One commit and the cluster work that follows it, with every check passed. */
export interface Plan extends Edit {
  readonly version: string;
  /** All our files, changed or not. */
  readonly wanted: Files;
  readonly install: Install;
  readonly live: Live;
  readonly changes: ClusterChanges;
}

/** Reads, renders, builds and checks. It writes nothing. */
export async function plan(
  run: Run,
  snapshot: Snapshot,
  known: Survey,
  { releases, claims, memory }: Sources,
): Promise<Plan> {
  const { spec, cluster, operation } = run;
  const paths = filePaths(spec.install);
  const existing = await readFiles(snapshot, spec.install, memory.files?.values() ?? []);
  const installed = { componentsText: existing.get(paths.components), controllers: known.controllers };
  const { version, text } = await wantedComponents({ releases, operation }, spec.install, installed, memory);
  const rendered = renderFiles(spec, text);
  const kept = wantedFiles(spec.install, rendered, existing, memory.formerOverride);
  const wanted = await withKustomization(snapshot, spec.install, kept, existing);
  const edits = new Map([...wanted].filter(([path, content]) => existing.get(path) !== content));

  const files = withFiles(snapshot, wanted);
  const install = await buildInstall(files, spec.install, operation);
  const { namespace } = spec.install;
  const [live, place] = await Promise.all([
    observe(cluster, known, { install, namespace, others: secretRefs(spec, install) }),
    claims.placeOf(run),
  ]);

  guardOwner(spec.install, install, live, cluster.server);
  if (live.roots.length > 0) {
    const moves = movesSource(install, live);
    const unchanged = edits.size === 0 ? install : undefined;
    const before = moves ? undefined : (unchanged ?? (await tryBuildInstall(snapshot, spec.install, operation)));
    const components = parseObjects(text, paths.components);
    await guardPrune(
      run,
      { files, install, rendered: components, before: before instanceof Error ? undefined : before },
      live,
    );
    await guardSource(run, files, install, live);
  }
  claims.claim(place, run);
  const changes = clusterChanges(install, live, edits.size > 0);
  if (edits.size > 0) await rehearse(run, changes.apply, live);

  const subject = existing.has(paths.components) ? 'Update Flux manifests' : `Add Flux ${version} component manifests`;
  return {
    files: edits,
    message: commitMessage(spec, subject),
    version,
    wanted,
    install,
    live,
    changes,
  };
}

/** A first kustomization.yaml lists what the user has in the folder already, as Flux would have applied it. */
async function withKustomization(base: FileSource, spec: InstallSpec, files: Files, existing: Files): Promise<Files> {
  const path = filePaths(spec).kustomization;
  const other = existing.has(path) ? undefined : await findKustomization(base, spec.fluxFolder);
  if (other) {
    throw new FluxstrapError('refused', {
      summary: `${other} is in the way of ${path}`,
      detail: 'kustomize refuses a folder with two kustomization files.',
      remedy: 'Rename it to kustomization.yaml.',
    });
  }
  if (files.has(path)) return files;
  const resources = await listResources(withFiles(base, files), spec.fluxFolder);
  return new Map([...files, [path, renderKustomization(resources)]]);
}

/** Lets the API server judge what it can before the push: once in Git, a bad object stops every sync. */
async function rehearse({ cluster }: Run, objects: readonly KubeObject[], live: Live): Promise<void> {
  const newSchemas = objects.filter((object) => isKind(object, crds)).map(({ metadata }) => metadata.name);
  const canJudge = (object: KubeObject): boolean => {
    const home = object.metadata.namespace && live.find(namespaceRef(object.metadata.namespace));
    if (!home || isTerminating(home) || isTerminating(live.find(object))) return false;
    return !newSchemas.some((name) => name.endsWith(`.${groupOf(object)}`));
  };
  await Promise.all(objects.filter(canJudge).map((object) => cluster.apply(object, { dryRun: true })));
}
