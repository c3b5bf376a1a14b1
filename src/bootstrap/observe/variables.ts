import type { ClusterReader } from '../../cluster/client.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import { type KubeObject, type ObjectRef, objectId } from '../../support/kube-object.js';
import { crds, isEncrypted, isKind } from '../model/flux-objects.js';
import { variablesRef } from '../model/secret.js';
import type { Reader } from '../run.js';

type Values = Readonly<Record<string, string>>;

/** What a Kustomization fills in. */
export interface Variables {
  readonly values: Values;
  /** False while one of its sources cannot be read. */
  readonly isWhole: boolean;
}

const reference = /\$(\$?)\{(\w+)(?::?[=-]([^{}]*))?\}/g;

export async function readVariables(cluster: ClusterReader, root: KubeObject): Promise<Values | undefined> {
  const isWired = sourcesOf(root).some(({ ref }) => objectId(ref) === objectId(variablesRef(root)));
  return isWired ? valuesOf(await cluster.get(variablesRef(root))) : undefined;
}

/** Fills in the variables as the root would, so that what we apply ourselves, such as a patch with a proxy's address, works. */
export async function withVariables(
  run: Reader,
  objects: readonly KubeObject[],
  root: KubeObject,
): Promise<readonly KubeObject[]> {
  const { variables: data } = run.spec.install;
  const find = async (ref: ObjectRef): Promise<KubeObject | undefined> => {
    if (data && objectId(ref) === objectId(variablesRef(root))) return { ...ref, data };
    return objects.find((object) => objectId(object) === objectId(ref) && !isEncrypted(object)) ?? run.cluster.get(ref);
  };
  return substitute(objects, await variablesOf(root, find));
}

export function variableSources(kustomization: KubeObject): ObjectRef[] {
  return sourcesOf(kustomization).map(({ ref }) => ref);
}

/** Undefined where it has none, and so leaves every reference as it is. */
export async function variablesOf(
  kustomization: KubeObject,
  find: (ref: ObjectRef) => Promise<KubeObject | undefined>,
): Promise<Variables | undefined> {
  const sources = await Promise.all(
    sourcesOf(kustomization).map(async ({ ref, isOptional }) => {
      const found = await find(ref);
      // Ciphertext stands for its values, so that a change to them shows.
      return { values: valuesOf(found), isRead: found ? !isEncrypted(found) : isOptional };
    }),
  );
  const inline = textsIn(valueAt(kustomization, 'spec', 'postBuild', 'substitute'));
  const values: Values = Object.assign({}, ...sources.map((source) => source.values), inline);
  const isWhole = sources.every(({ isRead }) => isRead);
  return isWhole && Object.keys(values).length === 0 ? undefined : { values, isWhole };
}

/** A reference stays as it is where its value cannot be read, and where it has more than a default. */
export function substitute(objects: readonly KubeObject[], variables: Variables | undefined): readonly KubeObject[] {
  if (!variables) return objects;
  const known = new Map(Object.entries(variables.values).filter(([, value]) => !value.includes('ENC[AES256_GCM,')));
  const knowsAll = variables.isWhole;
  const fillText = (text: string): unknown => {
    const filled = text.replace(reference, (whole, escaped: string, name: string, fallback?: string) =>
      escaped ? whole.slice(1) : known.get(name)?.replaceAll('\n', '') || (knowsAll ? (fallback ?? '') : whole),
    );
    // Flux substitutes in the YAML text, where a value that stands alone becomes a number or a boolean.
    const isLiteral = /^\$\{[^}]*\}$/.test(text) && /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(filled);
    return isLiteral ? JSON.parse(filled) : filled;
  };
  const fill = (value: unknown): unknown => {
    if (typeof value === 'string') return fillText(value);
    if (Array.isArray(value)) return value.map(fill);
    return isRecord(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item)])) : value;
  };
  return objects.map((object) => (isExempt(object) ? object : (fill(object) as KubeObject)));
}

/** The names that some objects use with no default, and that have no value. */
export function unsetIn(objects: readonly KubeObject[], { values }: Variables): string[] {
  const uses = objects
    .filter((object) => !optsOut(object))
    .flatMap((object) => [...JSON.stringify(object).matchAll(reference)]);
  const names = uses.flatMap(([, escaped, name = '', fallback]) =>
    escaped || fallback !== undefined || Object.hasOwn(values, name) ? [] : name,
  );
  return [...new Set(names)].sort();
}

/** CRDs are large, and hold such references only as examples in their descriptions. */
function isExempt(object: KubeObject): boolean {
  return isKind(object, crds) || optsOut(object);
}

function optsOut({ metadata }: KubeObject): boolean {
  return ['labels', 'annotations'].some(
    (place) => textAt(metadata, place, 'kustomize.toolkit.fluxcd.io/substitute') === 'disabled',
  );
}

function sourcesOf(root: KubeObject): { readonly ref: ObjectRef; readonly isOptional: boolean }[] {
  return listAt(root, 'spec', 'postBuild', 'substituteFrom').map((source) => ({
    ref: {
      apiVersion: 'v1',
      kind: textAt(source, 'kind') ?? '',
      metadata: { name: textAt(source, 'name') ?? '', namespace: root.metadata.namespace },
    },
    isOptional: valueAt(source, 'optional') === true,
  }));
}

function valuesOf(source: KubeObject | undefined): Values {
  const data = textsIn(source?.data);
  if (source?.kind !== 'Secret') return data;
  const decoded = Object.entries(data).map(([name, value]) => [name, Buffer.from(value, 'base64').toString()]);
  return { ...Object.fromEntries(decoded), ...textsIn(source.stringData) };
}

function textsIn(data: unknown): Values {
  return Object.fromEntries(Object.entries(isRecord(data) ? data : {}).map(([name, value]) => [name, String(value)]));
}
