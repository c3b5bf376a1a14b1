import { type Cluster, connect } from '../../cluster/client.js';
import { NoSuchCluster } from '../../cluster/kubeconfig.js';
import { namespaceRef } from '../../flux/objects.js';
import type { AnySpec } from '../../spec/direct.js';
import { FluxstrapError } from '../../support/errors.js';
import { isUntrustedCertificate } from '../../support/http-faults.js';
import type { Operation } from '../../support/operation.js';

/** Connects to the cluster. Returns undefined if it is unreachable and `destroyWithoutCluster` is set. */
export async function connectUnlessGone(spec: AnySpec, operation: Operation): Promise<Cluster | undefined> {
  if (!spec.destroyWithoutCluster) return connect(spec.kubernetes, operation);
  try {
    const cluster = await connect(spec.kubernetes, operation);
    await cluster.get(namespaceRef(spec.install.namespace), { metadataOnly: true });
    return cluster;
  } catch (error) {
    if (!mayBeGone(error)) throw error;
    const summary = 'The cluster is taken to be gone, as `destroyWithoutCluster` says';
    operation.report({ type: 'warning', summary, detail: error.message });
    return undefined;
  }
}

/** Rethrows the error. If the cluster may be gone, the remedy mentions `destroyWithoutCluster`. */
export function rethrowWithHint(error: unknown): never {
  if (!mayBeGone(error)) throw error;
  const { code, summary, detail, field, cause } = error;
  const remedy = [
    error.remedy,
    'If the cluster is gone for good, set `destroyWithoutCluster`, and a destroy goes on without it.',
  ];
  throw new FluxstrapError(code, { summary, detail, field, remedy: remedy.filter(Boolean).join('\n') }, { cause });
}

/** A cluster that rejects our login or presents a certificate is alive. Its Flux would prune itself if we deleted its files. */
function mayBeGone(error: unknown): error is FluxstrapError {
  const isSilent =
    error instanceof FluxstrapError && error.code === 'cluster-unreachable' && !isUntrustedCertificate(error.cause);
  return isSilent || error instanceof NoSuchCluster;
}
