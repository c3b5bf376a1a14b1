import type { Kind } from '../cluster/resources.js';
import { listAt, textAt, valueAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import {
  artifactGenerators,
  credentialsOf,
  externalArtifacts,
  gitRepositories,
  helmCharts,
  helmReleases,
  isApplier,
  isKind,
  kustomizations,
  parentRefOf,
  sourceAt,
} from './objects.js';
import { controllerOf } from './simulate.js';

/** Which of Flux's live objects reads which. */

/** The kinds that read another object, and pass on or apply what they read. */
export const readerKinds: readonly Kind[] = [
  kustomizations,
  helmReleases,
  helmCharts,
  gitRepositories,
  externalArtifacts,
  artifactGenerators,
];

/** The sources that an object reads, the nearest first. */
export function sourcesReadBy(object: KubeObject): ObjectRef[] {
  const { spec, metadata } = object;
  if (isKind(object, artifactGenerators)) return listAt(spec, 'sources').map((each) => sourceAt(each, object));
  if (isKind(object, gitRepositories)) {
    const names = listAt(spec, 'include').map((each) => textAt(each, 'repository', 'name'));
    return names.map((name) => sourceAt({ kind: object.kind, name }, object));
  }
  const template = valueAt(spec, 'chart', 'spec', 'sourceRef');
  if (template) {
    const source = sourceAt(template, object);
    const chart = { name: `${metadata.namespace}-${metadata.name}`, namespace: source.metadata.namespace };
    return [{ ...helmCharts, metadata: chart }, source];
  }
  const reference = valueAt(spec, 'chartRef') ?? valueAt(spec, 'sourceRef');
  const maker = isKind(object, externalArtifacts) ? textAt(reference, 'apiVersion') : undefined;
  return reference ? [{ ...sourceAt(reference, object), ...(maker && { apiVersion: maker }) }] : [];
}

/** The ConfigMaps and Secrets that an object reads: its variables or values, its keys and its logins. */
export function configsReadBy(object: KubeObject): ObjectRef[] {
  return [...(isApplier(object) ? controllerOf(object).configsOf(object) : []), ...credentialsOf(object)];
}

/** Those of `objects` that read any of `inputs`, directly or through others. */
export function readersOf(inputs: readonly ObjectRef[], objects: readonly KubeObject[]): KubeObject[] {
  const readers = new Map<string, KubeObject[]>();
  for (const object of objects) {
    const configs = isApplier(object) ? controllerOf(object).configsOf(object) : [];
    for (const input of [...sourcesReadBy(object), ...configs])
      remember(readers, objectId(input), () => []).push(object);
  }
  const found = new Set(inputs.flatMap((input) => readers.get(objectId(input)) ?? []));
  for (const object of found) for (const reader of readers.get(objectId(object)) ?? []) found.add(reader);
  return [...found];
}

/** Adds those of `objects` that have applied any of `children`, at any depth. */
export function withParents(children: readonly KubeObject[], objects: readonly KubeObject[]): KubeObject[] {
  const byId = new Map(objects.map((object) => [objectId(object), object]));
  const found = new Set(children);
  for (const child of found) {
    const ref = parentRefOf(child);
    const parent = ref && byId.get(objectId(ref));
    if (parent) found.add(parent);
  }
  return [...found];
}

/** Groups objects so that each comes after all that it needs. The members of a cycle share the last group. */
export function inLevels(
  objects: readonly KubeObject[],
  needsOf: (object: KubeObject) => readonly (ObjectRef | undefined)[],
): KubeObject[][] {
  const levels: KubeObject[][] = [];
  for (let left = objects; left.length > 0; ) {
    const waiting = new Set(left.map(objectId));
    const isFree = (object: KubeObject): boolean =>
      !needsOf(object).some((ref) => ref && objectId(ref) !== objectId(object) && waiting.has(objectId(ref)));
    const level = new Set(left.some(isFree) ? left.filter(isFree) : left);
    levels.push([...level]);
    left = left.filter((object) => !level.has(object));
  }
  return levels;
}

/** The objects that a Kustomization or HelmRelease names in `dependsOn`. */
export function dependenciesOf({ apiVersion, kind, metadata, spec }: KubeObject): ObjectRef[] {
  return listAt(spec, 'dependsOn').map((each) => ({
    apiVersion,
    kind,
    metadata: { name: textAt(each, 'name') ?? '', namespace: textAt(each, 'namespace') || metadata.namespace },
  }));
}
