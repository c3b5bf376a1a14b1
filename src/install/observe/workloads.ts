import { unlessForbidden } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import type { FluxObjects } from '../../flux/live-graph.js';
import { offeredRevision } from '../../flux/progress.js';
import { awaitedKindsOf } from '../../spec/object-patterns.js';
import { type KubeObject, objectId } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';

/** The kinds of a chain, in the order in which they are listed: whatever one has applied or made is in a later list. */
const chainKinds = [
  ['Kustomization'],
  ['HelmRelease'],
  ['*Repository', 'Bucket', 'HelmChart', 'ExternalArtifact', 'ArtifactGenerator'],
].map((names) => awaitedKindsOf(names).filter(({ group }) => !group.startsWith('image.')));

/**
 * Lists the Kustomizations, HelmReleases and sources, and any other kind that the patterns name, each kind once. A kind
 * that the Kubernetes user may not list is left out, unless a pattern names it.
 */
export async function listFluxObjects(cluster: ClusterReader, patterns: readonly string[] = []): Promise<FluxObjects> {
  const named = awaitedKindsOf(patterns);
  const others = named.filter(({ kind }) => !chainKinds.flat().some((each) => each.kind === kind));
  const unlisted = new Set<string>();
  const listOf = async ({ group, kind }: (typeof named)[number]): Promise<KubeObject[]> => {
    const served = await cluster.servedKind(group, kind);
    if (!served) return [];
    const listing = cluster.list(served);
    const listed = await (named.some((each) => each.kind === kind) ? listing : unlessForbidden(listing));
    if (!listed) unlisted.add(kind);
    return listed ?? [];
  };
  const lists: KubeObject[][] = [];
  for (const kinds of [...chainKinds, others]) lists.push(...(await Promise.all(kinds.map(listOf))));
  return { objects: lists.flat(), unlisted };
}

/** Returns a reader for a wait. `source` has our change, so any revision of it counts, as a busy branch moves on. */
export function workloadReader(
  cluster: ClusterReader,
  patterns: readonly string[],
  source: KubeObject | undefined,
): () => Promise<FluxObjects> {
  const revisions = new Map<string, Set<string>>();
  return async () => {
    const found = await listFluxObjects(cluster, patterns);
    for (const object of found.objects) {
      const revision = source && objectId(object) === objectId(source) ? offeredRevision(object) : undefined;
      if (revision) remember(revisions, objectId(object), () => new Set<string>()).add(revision);
    }
    return { ...found, revisions };
  };
}
