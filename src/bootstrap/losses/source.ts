import { type FileSource, includesFolder } from '../../manifests/build.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeId, describeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import type { Live } from '../model/facts.js';
import { inventoryOf, isFluxPart, pathOf, sourceOf } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import { describeOrigin, followsBranch, isOurRepository, refOf } from '../model/origin.js';
import { tryBuildInstall, tryBuildPath } from '../observe/build.js';
import { snapshotFor } from '../observe/facts.js';
import { movesSource } from '../plan/hand-over.js';
import type { Reader } from '../run.js';
import { guardFilters } from './filters.js';
import { prunes, selfPrune } from './prune.js';

/** Refuses to point a running Flux at files that lack Flux itself, or the cluster's workloads. */
export async function guardSource(run: Reader, files: FileSource, install: Install, live: Live): Promise<void> {
  const { source, root } = install;
  if (live.formerRoots.length > 0 && refOf(source) !== `refs/heads/${run.spec.git.branch}`) {
    throw selfPrune(
      `${describeObject(source)} follows ${describeOrigin(source)}, where the root Kustomization keeps its old name.`,
      'Rename it while the source follows the branch.',
    );
  }
  if (!prunes(root)) return;
  await guardFilters(run, files, install, live);
  if (!movesSource(install, live)) return;

  if (!isOurRepository(run.spec.git, source)) {
    if (run.spec.install.force) return;
    throw new FluxstrapError('refused', {
      summary: `A patch points the running Flux at ${describeOrigin(source)}`,
      detail: 'That is not the repository in `git.url`, so there is no telling what Flux would prune.',
      remedy: 'If it holds the same files, as a mirror does, set `force`.',
    });
  }
  const target = followsBranch(run.spec.git, source) ? files : await snapshotFor(run, source);
  // With no such ref the source fails, and nothing is pruned.
  if (!target) return;
  await guardItself(run, target, install, live);
  if (!run.spec.install.force) await guardWorkloads(run, target, install, live);
}

async function guardItself(run: Reader, target: FileSource, install: Install, live: Live): Promise<void> {
  const { spec } = run;
  const own = new Set([install.root, ...live.controllers].map(objectId));
  if (!live.roots.flatMap(inventoryOf).some((id) => own.has(id))) return;
  const there = await tryBuildInstall(run, target);
  const sameRoot = !(there instanceof Error) && objectId(there.root) === objectId(install.root);
  if (sameRoot && (await includesFolder(target, pathOf(install.root), spec.install.fluxFolder))) return;
  throw selfPrune(
    `On ${describeOrigin(install.source)}, ./${pathOf(install.root)} does not lead to this install in ${spec.install.fluxFolder}.`,
    'Put it there first.',
  );
}

async function guardWorkloads(run: Reader, target: FileSource, install: Install, live: Live): Promise<void> {
  // What does not build is not applied, and nothing is pruned for it.
  const coming = await tryBuildPath(run, target, install.root);
  if (!coming) return;
  const replaced = [...live.roots, ...live.roots.map(sourceOf), ...install.objects.filter(isFluxPart)];
  // An inventory has no namespace for a cluster-scoped object, whatever its manifest says.
  const staying = new Set([...coming, ...replaced].map(objectId).flatMap((id) => [id, id.slice(id.indexOf('_'))]));
  const lost = live.roots.flatMap(inventoryOf).filter((id) => !staying.has(id));
  if (lost.length === 0) return;
  throw new FluxstrapError('refused', {
    summary: `On ${describeOrigin(install.source)}, Flux would prune ${lost.length} of the cluster's objects`,
    detail: `./${pathOf(install.root)} there lacks ${firstNames(lost.map(describeId), 10)}.`,
    remedy: 'Check that this is the right cluster, and copy their manifests there first. To let them go, set `force`.',
  });
}
