import { type Cluster, connect } from '../../cluster/client.js';
import { NoSuchCluster } from '../../cluster/kubeconfig.js';
import type { Spec } from '../../spec/spec.js';
import { FluxstrapError } from '../../support/errors.js';
import { isUntrustedCertificate } from '../../support/http-faults.js';
import type { Operation } from '../../support/operation.js';
import { namespaceRef } from '../model/flux-objects.js';

/** The cluster, or undefined where the user has said that one which cannot be reached is gone. */
export async function reachUnlessGone(spec: Spec, operation: Operation): Promise<Cluster | undefined> {
  if (!spec.destroyWithoutCluster) return connect(spec.kubernetes, operation);
  try {
    const cluster = await connect(spec.kubernetes, operation);
    await cluster.get(namespaceRef(spec.install.namespace), { metadataOnly: true });
    return cluster;
  } catch (error) {
    // A cluster that refuses our login or shows a certificate is alive, and its Flux would prune itself once the files went.
    const isSilent =
      error instanceof FluxstrapError && error.code === 'cluster-unreachable' && !isUntrustedCertificate(error.cause);
    if (!isSilent && !(error instanceof NoSuchCluster)) throw error;
    const summary = 'The cluster is taken to be gone, as `destroyWithoutCluster` says';
    operation.report({ type: 'warning', summary, detail: error.message });
    return undefined;
  }
}
