import type { Cluster } from '../cluster/client.js';
import type { KubeObject } from '../support/kube-object.js';
import { isFluxPart } from './model/flux-objects.js';

// On the namespace itself, so that the knowledge outlives any state file.
const createdElsewhere = 'fluxstrap/created-elsewhere';

/** Must come before our first apply, after which the namespace looks like one of ours. */
export async function markIfCreatedElsewhere(cluster: Cluster, namespace: KubeObject | undefined): Promise<void> {
  if (!namespace || isFluxPart(namespace)) return;
  const metadata = { name: namespace.metadata.name, annotations: { [createdElsewhere]: 'true' } };
  // Applied, because a patch on a bare namespace gets no owner, and kustomize-controller removes such fields.
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata }, { fieldManager: 'fluxstrap' });
}

export function wasCreatedElsewhere(namespace: KubeObject): boolean {
  return !isFluxPart(namespace) || namespace.metadata.annotations?.[createdElsewhere] !== undefined;
}
