import type { Cluster } from '../cluster/client.js';
import { FluxstrapError } from '../support/errors.js';
import { namespaceRef } from './model/flux-objects.js';
import type { Run } from './run.js';

/** Installs that start together each find the cluster empty, so only we can see that two aim at the same one. */
export class ClusterClaims {
  readonly #paths = new Map<string, string>();

  /** Identifies the place of an install. */
  async placeOf({ cluster, spec }: Run): Promise<string> {
    return `${await clusterIdOf(cluster)} ${spec.install.namespace}`;
  }

  claim(place: string, { cluster, spec }: Run): void {
    const { syncFolder, namespace } = spec.install;
    const other = this.#paths.get(place) ?? syncFolder;
    this.#paths.set(place, other);
    if (other === syncFolder) return;
    throw new FluxstrapError('refused', {
      summary: `./${syncFolder} and ./${other} both aim at the namespace ${namespace} of ${cluster.server}`,
      remedy: 'Check `kubernetes` for each: one of them names the wrong cluster.',
    });
  }

  release(place: string): void {
    this.#paths.delete(place);
  }
}

/** One address may lead to many clusters, and many to one. */
export async function clusterIdOf(cluster: Cluster): Promise<string> {
  const system = await cluster.get(namespaceRef('kube-system'), { metadataOnly: true }).catch((error: unknown) => {
    if (error instanceof FluxstrapError && error.code === 'cluster-login') return undefined;
    throw error;
  });
  return system?.metadata.uid ?? cluster.server;
}
