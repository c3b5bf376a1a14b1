import { textAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import type { Render } from './controller.js';
import { installedOf } from './helm/release.js';
import { isKind, kustomizations, sourceOf } from './objects.js';
import type { Shared } from './simulate.js';
import { Simulation } from './simulate.js';
import type { Unrendered } from './unrendered.js';
import { attempt } from './unrendered.js';
import type { Renderer, Sources, World } from './world.js';

/**
 * Renders a live Kustomization or HelmRelease at the revisions that Flux says it has applied. That tells an inventory
 * which is merely behind from one that we have misread.
 */
export function renderAsSynced(
  live: KubeObject,
  { sources, cluster, hasStrictVariables }: World,
  shared: Shared,
  renderer: Renderer,
): Promise<Render | Unrendered> {
  const installed = installedOf(live);
  const pinned: Sources = {
    editionOf: (source) => `as synced by ${objectId(live)} ${sources.editionOf(source)}`,
    open(source, find) {
      const isOwn = isKind(live, kustomizations) && objectId(sourceOf(live)) === objectId(source);
      const revision = isOwn
        ? textAt(live, 'status', 'lastAppliedRevision')
        : textAt(source, 'status', 'artifact', 'revision');
      const [, algorithm, hash] = /(sha1|sha256):([0-9a-f]+)$/.exec(revision ?? '') ?? [];
      const ref = source.kind === 'GitRepository' ? { commit: hash } : { digest: `${algorithm}:${hash}` };
      // A submodule's source has its parent's status, and is pinned already.
      const isPinned = !hash || textAt(source, 'spec', 'ref', 'commit');
      return sources.open(isPinned ? source : { ...source, spec: { ...Object(source.spec), ref } }, find);
    },
    openChart: (repository, name, version, find) =>
      // source-controller adds build metadata to the version of a chart that has `valuesFiles`.
      sources.openChart(
        repository,
        name,
        name === installed?.chartName ? installed.chartVersion.replace(/\+\d+$/, '') : version,
        find,
      ),
  };
  const simulation = new Simulation({ sources: pinned, cluster, roots: [], hasStrictVariables }, shared);
  return attempt(async () => {
    const job = await (await simulation.inputsOf(live)).prepare();
    // A chart's digest has its range of versions, and so would find the render of a newer chart.
    return job.render({ ...renderer, results: new Map() }, { isUpgrade: (installed?.revision ?? 0) > 1 });
  });
}
