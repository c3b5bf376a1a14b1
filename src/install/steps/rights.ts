import type { Right } from '../../cluster/access-review.js';
import { crds, isKind, isSource, kindOfCrd, kustomizations } from '../../flux/objects.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { deployments } from '../model/parts.js';

export function keyOfRight({ verb, ref }: Right): string {
  return `${verb} ${objectId(ref)}`;
}

/** The rights to create these objects and wait for them. */
export function rightsToInstall(objects: readonly ObjectRef[]): Right[] {
  return [...objects.flatMap((ref) => rightsToWrite(ref, false)), ...objects.flatMap(rightsToWait)];
}

export function rightsToWrite(ref: ObjectRef, exists: boolean): Right[] {
  return [{ verb: 'patch', ref }, ...(exists ? [] : [{ verb: 'create', ref } as const])];
}

export function rightsToWait(ref: ObjectRef): Right[] {
  const isWatched = [crds, deployments, kustomizations].some((kind) => isKind(ref, kind)) || isSource(ref);
  return isWatched ? (['list', 'watch'] as const).map((verb) => ({ verb, ref })) : [];
}

export function rightsOn(ref: ObjectRef, ...verbs: Right['verb'][]): Right[] {
  return verbs.map((verb) => ({ verb, ref }));
}

/** The rights to change every object of a CRD, or those in one namespace. */
export function rightsOnObjectsOf(crd: KubeObject, namespace?: string): Right[] {
  return rightsOn({ ...kindOfCrd(crd), metadata: { name: '*', namespace } }, 'list', 'patch');
}
