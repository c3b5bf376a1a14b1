import { applyInStages } from '../../cluster/apply.js';
import { readiness } from '../../cluster/readiness.js';
import { isRecord, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { movesSource } from '../guards/source.js';
import { deleteAlone, isHeld, isSuspendedByUser, release } from '../model/annotations.js';
import { gitRepositories, kustomizations, ownerOf, sourceOf } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import { describeOrigin, sameOrigin } from '../model/origin.js';
import { type Live, wasBootstrapped } from '../observe/cluster.js';
import type { ClusterRun } from '../run.js';
import { HealthWatch } from '../wait/health-watch.js';

/**
 * The live roots that must stand still through this change. One that is being renamed would prune itself, and
 * all under it; one whose source moves would set the source back from the files that it still has.
 */
export function rootsToHold(install: Install, live: Live): readonly KubeObject[] {
  return movesSource(install, live) || live.roots.some(isHeld) ? live.roots : live.formerRoots;
}

/** With the roots held and all else applied: lets the wanted root take over, and removes the former ones. */
export async function handOver(run: ClusterRun, install: Install, live: Live): Promise<void> {
  const { cluster, operation } = run;
  const { root } = install;
  operation.report({ type: 'step', message: `Handing over to ${describeObject(root)}` });
  await awaitNewFiles(run, install);
  await applyInStages(cluster, [root]);
  // While the hold still tells a later run that there is something to finish.
  await removeAbandonedSources(run, install, live);
  const current = live.find(root);
  if (!current || !isSuspendedByUser(current)) await release(cluster, root);
  for (const former of live.formerRoots) {
    // The source goes first, because only its root tells a later run of it.
    await removeFormerSource(run, former, install, live);
    await deleteAlone(cluster, former);
    operation.report({ type: 'done', message: `${describeObject(root)} has taken over from ${former.metadata.name}` });
  }
}

/** A new root that synced the old files would adopt the old root, and prune it, with everything, at the next commit. */
async function awaitNewFiles(run: ClusterRun, install: Install): Promise<void> {
  const name = describeObject(install.source);
  // A sync that began before the hold may set the source back, once.
  for (let attempt = 0; attempt < 3; attempt++) {
    await restoreOrigin(run, install.source);
    const source = await new HealthWatch(run, install).freshSource();
    if (readiness(source).state !== 'ready')
      throw staysSuspended(`${name} has fetched the change`, 'Resume the source');
    if (sameOrigin(source, install.source)) return;
  }
  throw staysSuspended(`${name} follows ${describeOrigin(install.source)}`, 'Stop whatever keeps changing it');
}

/** An apply cannot remove a tag or a commit that somebody else set, and the held root will not. */
async function restoreOrigin({ cluster }: ClusterRun, wanted: KubeObject): Promise<void> {
  const found = await cluster.get(wanted);
  if (found && sameOrigin(found, wanted)) return;
  const ref = valueAt(await cluster.apply(wanted), 'spec', 'ref');
  const strays = Object.keys(isRecord(ref) ? ref : {}).filter(
    (key) => valueAt(wanted, 'spec', 'ref', key) === undefined,
  );
  if (strays.length > 0)
    await cluster.patch(wanted, { spec: { ref: Object.fromEntries(strays.map((key) => [key, null])) } });
}

function staysSuspended(until: string, remedy: string): FluxstrapError {
  const summary = `The root Kustomization stays suspended until ${until}`;
  return new FluxstrapError('unhealthy', { summary, remedy: `${remedy}, and run again.` });
}

/** The former root would have pruned it; the new one never knew it. */
async function removeFormerSource(
  { cluster }: ClusterRun,
  former: KubeObject,
  install: Install,
  live: Live,
): Promise<void> {
  const source = live.find(sourceOf(former));
  const owner = source && ownerOf(source);
  if (!source || !owner || objectId(owner) !== objectId(former)) return;
  if (install.objects.some((object) => objectId(object) === objectId(source))) return;
  if ((await otherReaders(cluster, source, live)).length === 0) await cluster.delete(source);
}

/** A rename that died may have made a source that no root came to own. Taken back, it would leave that for ever. */
async function removeAbandonedSources({ cluster }: ClusterRun, install: Install, live: Live): Promise<void> {
  if (!live.roots.some(isHeld)) return;
  const built = new Set(install.objects.map(objectId));
  for (const source of await cluster.list(gitRepositories, { namespace: install.source.metadata.namespace })) {
    const isOurs = wasBootstrapped(source) && !ownerOf(source) && sameOrigin(source, install.source);
    if (!isOurs || built.has(objectId(source))) continue;
    if ((await otherReaders(cluster, source, live)).length === 0) await cluster.delete(source);
  }
}

/** The user's own Kustomizations that read from a source. */
export async function otherReaders(
  cluster: ClusterRun['cluster'],
  source: KubeObject,
  live: Live,
): Promise<KubeObject[]> {
  const roots = new Set(live.roots.map(objectId));
  const all = await cluster.list(kustomizations);
  return all.filter((each) => objectId(sourceOf(each)) === objectId(source) && !roots.has(objectId(each)));
}
