import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { groupOf } from '../support/kube-object.js';
import type { ClusterReader, Kind } from './client.js';

/** Reads that find a kind at whichever API version the cluster serves. */

/** Lists a kind, at another version if the cluster does not serve the given one. */
export async function listServed(cluster: ClusterReader, kind: Kind, namespace?: string): Promise<KubeObject[]> {
  const current = await cluster.list(kind, { namespace });
  const older = current.length > 0 ? undefined : await otherVersion(cluster, kind);
  return older ? cluster.list(older, { namespace }) : current;
}

/** Gets an object whose reference may name any version, as those from an inventory or a `sourceRef` do. */
export async function getAtAnyVersion(cluster: ClusterReader, ref: ObjectRef): Promise<KubeObject | undefined> {
  const found = await cluster.get(ref);
  const other = found ? undefined : await otherVersion(cluster, ref);
  return other ? cluster.get({ ...other, metadata: ref.metadata }) : found;
}

async function otherVersion(cluster: ClusterReader, { apiVersion, kind }: Kind): Promise<Kind | undefined> {
  const served = await cluster.servedKind(groupOf({ apiVersion }), kind);
  return served?.apiVersion === apiVersion ? undefined : served;
}
