import { isDeepStrictEqual } from 'node:util';
import { listAt, numberAt, textAt, valueAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import type { Update } from './effect.js';
import { claims, isKind, statefulSets } from './objects.js';
import type { ClusterState } from './world.js';

const maxReplicas = 1000;

/** The claims that Kubernetes makes for a StatefulSet. */
export function claimsOf(object: KubeObject): KubeObject[] {
  if (!isKind(object, statefulSets)) return [];
  const ownerReferences = deletesClaims(object, 'whenDeleted') ? [{ uid: objectId(object) }] : [];
  const { first, count } = ordinalsOf(object);
  return claimPrefixesOf(object).flatMap((prefix) =>
    Array.from({ length: Math.min(count, maxReplicas) }, (_, index) => ({
      ...claims,
      metadata: { namespace: object.metadata.namespace, ownerReferences, name: `${prefix}${first + index}` },
    })),
  );
}

/** The claims that Kubernetes deletes when a StatefulSet gets fewer replicas, if its retention policy says so. */
export async function claimsScaledAway({ before, after }: Update, cluster: ClusterState): Promise<ObjectRef[]> {
  if (!isKind(after, statefulSets) || !deletesClaims(after, 'whenScaled')) return [];
  // An autoscaler may have set another number, which an update of other fields leaves alone.
  const keeps = (field: string): boolean =>
    isDeepStrictEqual(valueAt(before, 'spec', field), valueAt(after, 'spec', field));
  if (before && keeps('replicas') && keeps('ordinals')) return [];
  const { first, count } = ordinalsOf(after);
  const prefixes = claimPrefixesOf(after);
  // If we may not list the claims, their names follow from the StatefulSet as it has been until now.
  const existing =
    (await cluster.metadataOf(claims)) ??
    [before, await cluster.get(after)].flatMap((each) => (each ? claimsOf(each) : []));
  return existing.filter(({ metadata }) => {
    const [, prefix = '', ordinal] = /^(.*-)(\d+)$/.exec(metadata.name) ?? [];
    const isOwn = metadata.namespace === after.metadata.namespace && prefixes.includes(prefix);
    return isOwn && (Number(ordinal) < first || Number(ordinal) >= first + count);
  });
}

/** Whether a manifest asks for fewer replicas than the one before, under a policy that deletes their claims. */
export function scalesDown(before: KubeObject, after: KubeObject): boolean {
  return deletesClaims(after, 'whenScaled') && ordinalsOf(after).count < ordinalsOf(before).count;
}

function deletesClaims({ spec }: KubeObject, occasion: 'whenDeleted' | 'whenScaled'): boolean {
  return textAt(spec, 'persistentVolumeClaimRetentionPolicy', occasion) === 'Delete';
}

function ordinalsOf({ spec }: KubeObject): { readonly first: number; readonly count: number } {
  return { first: numberAt(spec, 'ordinals', 'start') ?? 0, count: numberAt(spec, 'replicas') ?? 1 };
}

/** A claim's name is one of these, followed by its pod's ordinal. */
function claimPrefixesOf({ spec, metadata }: KubeObject): string[] {
  return listAt(spec, 'volumeClaimTemplates').map((each) => `${textAt(each, 'metadata', 'name')}-${metadata.name}-`);
}
