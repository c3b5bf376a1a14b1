import { retryConflicts } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import { numberAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { deployments, kindOfCrd, labelOf, podKind } from '../model/flux-objects.js';

/** Most of Flux's controllers share one name, and source-watcher has its own. */
function isFluxFinalizer(name: string): boolean {
  return /^[\w.]*\.fluxcd\.io(\/|$)/.test(name);
}

/** The metadata of a CRD's objects, in one namespace or all. */
export function listObjectsOf(cluster: Cluster, crd: KubeObject, namespace?: string): Promise<KubeObject[]> {
  return cluster.list(kindOfCrd(crd), { namespace, metadataOnly: true });
}

/** Does for an object what its absent controller would do last. Other parties' finalizers stay. */
export async function dropFluxFinalizer(cluster: Cluster, object: KubeObject): Promise<void> {
  if (!object.metadata.finalizers?.some(isFluxFinalizer)) return;
  await retryConflicts(async () => {
    const { finalizers = [], resourceVersion } = (await cluster.get(object, { metadataOnly: true }))?.metadata ?? {};
    if (!finalizers.some(isFluxFinalizer)) return;
    await cluster.patch(object, {
      metadata: { resourceVersion, finalizers: finalizers.filter((name) => !isFluxFinalizer(name)) },
    });
  });
}

/** The components that have a Deployment or a pod that could still act in `namespace`. */
export async function runningComponents(cluster: Cluster, namespace: string): Promise<Set<string>> {
  const [wanted, pods] = await Promise.all([
    cluster.list(deployments, { namespace }),
    cluster.list(podKind, { namespace, metadataOnly: true }),
  ]);
  const scaledUp = wanted.filter((deployment) => numberAt(deployment, 'spec', 'replicas') !== 0);
  // Older releases label their pods with `app` alone.
  return new Set(
    [...scaledUp, ...pods].flatMap((each) => labelOf(each, 'component') ?? each.metadata.labels?.app ?? []),
  );
}
