import { isBuiltIn } from '../../cluster/normalize.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { crds, isKind, isTerminating, kindOfCrd } from './flux-objects.js';

/** The versions that a live CRD has and the wanted one lacks, or no longer serves. None for any other object. */
export function droppedVersions(wanted: KubeObject, found: KubeObject | undefined): string[] {
  if (!found || !isKind(wanted, crds) || isTerminating(found)) return [];
  const [kept, served] = [versionsOf(wanted), versionsOf(wanted, 'served')];
  const wasServed = versionsOf(found, 'served');
  return versionsOf(found).filter((name) => !(wasServed.includes(name) ? served : kept).includes(name));
}

export function versionsOf(crd: KubeObject, flag?: 'served' | 'storage'): string[] {
  const versions = listAt(crd, 'spec', 'versions').filter((each) => !flag || valueAt(each, flag) === true);
  return versions.flatMap((each) => textAt(each, 'name') ?? []);
}

/** The CRD, among `objects`, of an object's kind. */
export function definitionOf(object: KubeObject, objects: Iterable<KubeObject>): KubeObject | undefined {
  if (isBuiltIn(object)) return undefined;
  return [...objects].find((each) => isKind(each, crds) && isKind(object, kindOfCrd(each)));
}

/** The paths in an object's `spec` that its CRD does not declare, and so an apply would fail on. */
export function undeclaredFields(object: KubeObject, crd: KubeObject): string[] {
  const version = listAt(crd, 'spec', 'versions').find((each) =>
    object.apiVersion.endsWith(`/${textAt(each, 'name')}`),
  );
  return undeclared(object.spec, valueAt(version, 'schema', 'openAPIV3Schema', 'properties', 'spec'), 'spec');
}

function undeclared(value: unknown, schema: unknown, path: string): string[] {
  if (Array.isArray(value)) return value.flatMap((item) => undeclared(item, valueAt(schema, 'items'), `${path}[]`));
  const properties = valueAt(schema, 'properties');
  if (!isRecord(value) || !isRecord(properties) || valueAt(schema, 'x-kubernetes-preserve-unknown-fields')) return [];
  return Object.entries(value).flatMap(([name, item]) => {
    if (item === null || item === undefined) return [];
    return Object.hasOwn(properties, name) ? undeclared(item, properties[name], `${path}.${name}`) : `${path}.${name}`;
  });
}
