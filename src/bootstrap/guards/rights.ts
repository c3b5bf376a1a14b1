import type { Cluster, Right } from '../../cluster/client.js';
import type { Explanation } from '../../support/errors.js';
import { groupOf, type ObjectRef } from '../../support/kube-object.js';
import { crds, deployments, gitRepositories, isKind, kustomizations } from '../model/flux-objects.js';

const maxLines = 12;

/** Whether our user could install these objects from nothing, and wait for them. */
export function missingRights(cluster: Cluster, objects: readonly ObjectRef[]): Promise<Explanation | undefined> {
  return lackingOf(cluster, [...objects.flatMap((ref) => rightsToWrite(ref, false)), ...objects.flatMap(rightsToWait)]);
}

export function rightsToWrite(ref: ObjectRef, exists: boolean): Right[] {
  return [{ verb: 'patch', ref }, ...(exists ? [] : [{ verb: 'create', ref } as const])];
}

export function rightsToWait(ref: ObjectRef): Right[] {
  const isWatched = [crds, deployments, gitRepositories, kustomizations].some((kind) => isKind(ref, kind));
  return isWatched ? (['list', 'watch'] as const).map((verb) => ({ verb, ref })) : [];
}

/** It costs a cluster's administrator one request. */
export async function lackingOf(cluster: Cluster, rights: readonly Right[]): Promise<Explanation | undefined> {
  if (rights.length === 0 || (await cluster.allows()) !== false) return undefined;
  const answers = await Promise.all(rights.map((right) => cluster.allows(right)));
  const lines = describeRights(rights.filter((_, index) => answers[index] === false));
  if (lines.length === 0) return undefined;
  const more = lines.length > maxLines ? [`and rights on ${lines.length - maxLines} more kinds`] : [];
  return {
    summary: `Our user lacks rights on the cluster at ${cluster.server}`,
    detail: ['It may not:', ...lines.slice(0, maxLines), ...more].join('\n  '),
    remedy: 'Installing Flux takes cluster-admin. Grant that, or use credentials that have it.',
  };
}

/** A line for each kind and namespace. */
function describeRights(rights: readonly Right[]): string[] {
  const verbsByTarget = new Map<string, Set<string>>();
  for (const { verb, ref } of rights) {
    const { namespace } = ref.metadata;
    const target = `${[ref.kind, groupOf(ref)].filter(Boolean).join('.')}${namespace ? ` in ${namespace}` : ''}`;
    verbsByTarget.set(target, (verbsByTarget.get(target) ?? new Set<string>()).add(verb));
  }
  return [...verbsByTarget].map(([target, verbs]) => `${[...verbs].join(', ')} ${target}`);
}
