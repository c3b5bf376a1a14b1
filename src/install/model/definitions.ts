import { isDeepStrictEqual } from 'node:util';
import { isBuiltIn } from '../../cluster/normalize.js';
import { crds, isKind, isTerminating, kindOfCrd } from '../../flux/objects.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { versionOf } from '../../support/kube-object.js';

/** The versions that a live CRD has and the wanted one lacks, or no longer serves. None for any other object. */
export function droppedVersions(wanted: KubeObject, found: KubeObject | undefined): string[] {
  if (!found || !isKind(wanted, crds) || isTerminating(found)) return [];
  const [kept, served] = [versionsOf(wanted), versionsOf(wanted, 'served')];
  const wasServed = versionsOf(found, 'served');
  return versionsOf(found).filter((name) => !(wasServed.includes(name) ? served : kept).includes(name));
}

/** Whether the wanted CRD lacks the version in which the cluster stores its objects, as after most rollbacks. */
export function dropsStorage(wanted: KubeObject, found: KubeObject | undefined): boolean {
  return isKind(wanted, crds) && versionsOf(found, 'storage').some((name) => !versionsOf(wanted).includes(name));
}

/** The version to store the objects in until the wanted CRD is applied. Undefined if the two have none in common. */
export function migrationVersion(wanted: KubeObject, found: KubeObject): string | undefined {
  if (!dropsStorage(wanted, found)) return versionsOf(found, 'storage')[0];
  const served = versionsOf(found, 'served');
  return [...versionsOf(wanted, 'storage'), ...versionsOf(wanted, 'served').reverse()].find((name) =>
    served.includes(name),
  );
}

export function versionsOf(crd: KubeObject | undefined, flag?: 'served' | 'storage'): string[] {
  const versions = listAt(crd, 'spec', 'versions').filter((each) => !flag || valueAt(each, flag) === true);
  return versions.flatMap((each) => textAt(each, 'name') ?? []);
}

/** The CRD, among `objects`, of an object's kind. */
export function definitionOf(object: KubeObject, objects: Iterable<KubeObject>): KubeObject | undefined {
  if (isBuiltIn(object)) return undefined;
  return [...objects].find((each) => isKind(each, crds) && isKind(object, kindOfCrd(each)));
}

/**
 * The paths in an object's `spec` that a CRD does not declare. For a stored object, `version` is the version that it
 * migrates to, and values that are defaults of its old CRD (`formerly`) are ignored.
 */
export function undeclaredFields(
  object: KubeObject,
  crd: KubeObject,
  stored?: { version: string; formerly: KubeObject },
): string[] {
  const own = versionOf(object);
  const schemaOf = (definition: KubeObject | undefined, name: string): unknown => {
    const version = listAt(definition, 'spec', 'versions').find((each) => textAt(each, 'name') === name);
    return valueAt(version, 'schema', 'openAPIV3Schema', 'properties', 'spec');
  };
  return undeclared(object.spec, schemaOf(crd, stored?.version ?? own), schemaOf(stored?.formerly, own), 'spec');
}

function undeclared(value: unknown, schema: unknown, former: unknown, path: string): string[] {
  if (Array.isArray(value))
    return value.flatMap((item) => undeclared(item, valueAt(schema, 'items'), valueAt(former, 'items'), `${path}[]`));
  const properties = valueAt(schema, 'properties');
  if (!isRecord(value) || !isRecord(properties) || valueAt(schema, 'x-kubernetes-preserve-unknown-fields')) return [];
  return Object.entries(value).flatMap(([name, item]) => {
    const was = valueAt(former, 'properties', name);
    if (item === null || item === undefined || isDeepStrictEqual(item, valueAt(was, 'default'))) return [];
    return Object.hasOwn(properties, name)
      ? undeclared(item, properties[name], was, `${path}.${name}`)
      : `${path}.${name}`;
  });
}
