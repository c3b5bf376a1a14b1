import type { Comparison, Obstacle } from '../flux/compare.js';
import { noDifference } from '../flux/compare.js';
import type { DeclaredCluster } from '../flux/declared.js';
import { pathOf, sourceOf } from '../flux/objects.js';
import type { MergeRequest } from '../git/local/request.js';
import { explain } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';

/** What follows for a diff when the base cannot be rendered from the checkout. */

/** Without the cluster, what an applier has applied is known only if the base renders. */
export function withUnrendered(comparison: Comparison, { unrendered }: DeclaredCluster): Comparison {
  const isNew = ({ applier, reason }: Obstacle): boolean => {
    const before = unrendered.get(objectId(applier))?.reason;
    return !before || before.summary !== reason.summary || before.detail !== reason.detail;
  };
  const idsOf = (all: readonly Pick<Obstacle, 'applier'>[]): Set<string> =>
    new Set(all.map(({ applier }) => objectId(applier)));
  const [broken, changed] = [idsOf(comparison.broken), idsOf(comparison.changes)];
  const failsAsBefore = idsOf(comparison.broken.filter((each) => !isNew(each)));
  const deleted = new Set(comparison.deletions.map(({ object }) => objectId(object)));
  const unread = [...unrendered].flatMap(([id, each]): Obstacle[] => {
    if (each.verdict !== 'failed' && each.verdict !== 'invalid') return [each];
    const summary = 'It does not build in the base, so only the cluster knows what it has applied and may now prune';
    const reason = { summary, detail: explain(each.reason), remedy: 'Check the change with the cluster.' };
    // Flux may succeed where our programs fail, as with a chart that asks for one of the cluster's API groups.
    const mayRender = broken.has(id) ? each.verdict === 'failed' && failsAsBefore.has(id) : changed.has(id);
    return deleted.has(id) || mayRender ? [{ ...each, reason }] : [];
  });
  const unknown = new Map([...comparison.unknown, ...unread].map((each) => [objectId(each.applier), each]));
  return { ...comparison, unknown: [...unknown.values()], broken: comparison.broken.filter(isNew) };
}

/** We take the top of the repository for a root's artifact. If that lacks the root's path, CI packs something else. */
export function unlocatedArtifact(root: KubeObject, { base, merged }: MergeRequest): Comparison | undefined {
  const path = pathOf(root);
  const isThere = path === '' || [base, merged].some(({ entries }) => entries.has(path));
  if (isThere || sourceOf(root).kind === 'GitRepository') return undefined;
  const reason = {
    summary: `It syncs ./${path} of an artifact, and the repository has no such folder`,
    remedy: 'Push the artifact from the top of the repository, and give the root its path from there.',
  };
  return { ...noDifference, unknown: [{ applier: root, reason, atStake: [root] }] };
}
