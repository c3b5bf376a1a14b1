import type { Cluster, Kind } from '../../cluster/client.js';
import { isKind, isSuspended, isTerminating, kindOfCrd, kustomizations } from '../../flux/objects.js';
import { numberAt, valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { isSuspendedByUs, suspendPatch, workloadReason } from '../model/annotations.js';
import { componentLabelOf, deployments, podKind } from '../model/parts.js';
import { writeListed } from './listed.js';

/** Most of Flux's controllers share one finalizer name, but source-watcher has its own. */
function isFluxFinalizer(name: string): boolean {
  return /^[\w.]*\.fluxcd\.io(\/|$)/.test(name);
}

/** The metadata of a CRD's objects. */
export function listObjectsOf(cluster: Cluster, crd: KubeObject): Promise<KubeObject[]> {
  return cluster.list(kindOfCrd(crd), { metadataOnly: true });
}

/** Patch metadata that drops only Flux's finalizers. Its resourceVersion protects any that is added meanwhile. */
function withoutFluxFinalizers({ metadata: { finalizers = [], resourceVersion } }: KubeObject): object {
  return { resourceVersion, finalizers: finalizers.filter((name) => !isFluxFinalizer(name)) };
}

/** Removes Flux's finalizer from an object whose controller is gone. */
export function dropFluxFinalizer(cluster: Cluster, listed: KubeObject): Promise<void> {
  return writeListed(cluster, listed, async (object) => {
    if (object.metadata.finalizers?.some(isFluxFinalizer))
      await cluster.patch(object, { metadata: withoutFluxFinalizers(object) });
  });
}

/** The components that have a Deployment or a pod that could still act in `namespace`. */
export async function runningComponents(cluster: Cluster, namespace: string): Promise<Set<string>> {
  const [wanted, pods] = await Promise.all([
    cluster.list(deployments, { namespace }),
    cluster.list(podKind, { namespace, metadataOnly: true }),
  ]);
  const scaledUp = wanted.filter((deployment) => numberAt(deployment, 'spec', 'replicas') !== 0);
  return new Set([...scaledUp, ...pods].flatMap((each) => componentLabelOf(each) ?? []));
}

/**
 * Makes it safe to delete a namespace that another Flux may watch: each object of a kind ends up suspended or gone, so
 * that its deletion prunes or uninstalls nothing. It lists again until it finds none to change, since a sync that was
 * under way may have brought more.
 */
export async function suspendForDeletion(cluster: Cluster, kind: Kind, namespace: string): Promise<void> {
  const isSafe = (object: KubeObject): boolean =>
    isSuspended(object) && (isSuspendedByUs(object) || isTerminating(object));
  for (;;) {
    const unsafe = (await cluster.list(kind, { namespace })).filter((object) => !isSafe(object));
    if (unsafe.length === 0) return;
    await Promise.all(
      unsafe.map((listed) => {
        // If a manifest sets `suspend`, its applier may reset it. And a later bootstrap resumes only Kustomizations.
        const canWait = isKind(listed, kustomizations) && valueAt(listed, 'spec', 'suspend') === undefined;
        return writeListed(cluster, listed, (object) => (canWait ? suspend : suspendAndDelete)(cluster, object));
      }),
    );
  }
}

/** Takes one request, and leaves the object to be deleted with its namespace. */
function suspend(cluster: Cluster, object: KubeObject): Promise<unknown> {
  const { metadata, spec } = suspendPatch(workloadReason(object));
  return cluster.patch(object, { metadata: { ...metadata, ...withoutFluxFinalizers(object) }, spec });
}

async function suspendAndDelete(cluster: Cluster, object: KubeObject): Promise<void> {
  const suspended = await cluster.patch(object, { metadata: withoutFluxFinalizers(object), spec: { suspend: true } });
  if (suspended) await cluster.delete(object, { resourceVersion: suspended.metadata.resourceVersion });
}
