import { fieldChanges } from '../../cluster/compare.js';
import { normalize } from '../../cluster/normalize.js';
import type { ObjectChange } from '../../install/engine.js';
import { mask, toYaml } from '../../manifests/mask-manifests.js';
import type { Masks } from '../../manifests/masks.js';
import { isRecord, valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Comparison } from './unified.js';

/** Whether a value is known not to come from a Secret. */
export type IsPublic = (text: string) => boolean;

type Field = readonly [path: string, live: unknown, wanted: unknown];

/** The fields that would change, each under its path. Undefined if the object is only listed by name. */
export function objectView(change: ObjectChange, masks: Masks, isPublic: IsPublic): Comparison | undefined {
  const { name, action, wanted, live } = change;
  if (!wanted || (action === 'create' && wanted.kind !== 'Secret')) return undefined;
  const fields = action === 'apply' && live ? appliedFields(wanted, live) : dataFields(wanted, live);
  // Variables are not substituted into CRDs or into their own ConfigMap, so neither holds a value from a Secret.
  const isPlain = wanted.kind === 'CustomResourceDefinition' || (wanted.kind === 'ConfigMap' && action === 'write');
  const show = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(show);
    // Sorted, because the server and the manifests order keys differently.
    if (isRecord(value))
      return Object.fromEntries(
        Object.keys(value)
          .sort()
          .map((key) => [key, show(value[key])]),
      );
    return isPlain || (wanted.kind !== 'Secret' && isPublic(String(value))) ? value : masks.hide(value);
  };
  const lines = (path: string, value: unknown): string => {
    if (value === undefined || value === null) return '';
    // A Secret may lie inside another object, as in a Kustomization's patches.
    return toYaml({ [path]: show(isPlain ? value : mask(value, masks)) });
  };
  return {
    name,
    before: live && fields.map(([path, value]) => lines(path, value)).join(''),
    after: fields.map(([path, , value]) => lines(path, value)).join(''),
  };
}

function appliedFields(wanted: KubeObject, live: KubeObject): Field[] {
  return fieldChanges(wanted, live).map((field) => [field.path, field.live, field.wanted]);
}

function dataFields(wanted: KubeObject, live: KubeObject | undefined): Field[] {
  const { data } = normalize(wanted);
  // Normalising drops the keys that are to be removed, so `wanted.data` is read too.
  const keys = [wanted.data, data].flatMap((each) => (isRecord(each) ? Object.keys(each) : []));
  return [...new Set(keys)].sort().map((key) => [`data.${key}`, valueAt(live, 'data', key), valueAt(data, key)]);
}
