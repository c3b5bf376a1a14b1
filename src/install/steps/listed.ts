import { retryConflicts } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import type { KubeObject } from '../../support/kube-object.js';

/** Writes to an object at the resourceVersion that a list returned. After a conflict, it rereads the metadata and retries. */
export function writeListed(
  cluster: Cluster,
  listed: KubeObject,
  write: (object: KubeObject) => Promise<unknown>,
): Promise<void> {
  let attempts = 0;
  return retryConflicts(async () => {
    const object = attempts++ === 0 ? listed : await cluster.get(listed, { metadataOnly: true });
    if (object) await write(object);
  });
}
