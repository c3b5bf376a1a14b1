import { isRecord } from '../support/data.js';
import type { ObjectRef } from '../support/kube-object.js';
import { groupOf, type KubeObject } from '../support/kube-object.js';

/**
 * Spells an object as the server stores it, so that field ownership describes what is really there.
 * Otherwise a key dropped from a Secret's `stringData` would live on in its `data`, and a null would
 * make us the owner of the server's default.
 */
export function normalize(object: KubeObject): KubeObject {
  // In a custom resource, or a schema for one, a null can be a value.
  if (!isBuiltIn(object) || object.kind === 'CustomResourceDefinition') return object;
  const plain = withoutNulls(object) as KubeObject;
  if (object.kind !== 'Secret' || !isRecord(plain.stringData)) return plain;
  const { stringData, data, ...rest } = plain;
  const encoded = Object.entries(stringData).map(([key, value]) => [
    key,
    // Anything but text is left for the server to refuse.
    typeof value === 'string' ? Buffer.from(value).toString('base64') : value,
  ]);
  return { ...rest, data: { ...(isRecord(data) ? data : {}), ...Object.fromEntries(encoded) } };
}

export function isBuiltIn(object: ObjectRef): boolean {
  return /^[^.]*$|^(?:[^.]+|rbac\.authorization|\w+\.apiserver)\.k8s\.io$/.test(groupOf(object));
}

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null && item !== undefined);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)]));
}
