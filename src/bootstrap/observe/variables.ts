import type { ClusterReader } from '../../cluster/client.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import { type KubeObject, type ObjectRef, objectId } from '../../support/kube-object.js';
import { crds, isEncrypted, isKind } from '../model/flux-objects.js';
import { variablesRef } from '../model/secret.js';
import type { Reader } from '../run.js';

type Variables = Readonly<Record<string, string>>;

const reference = /\$(\$?)\{(\w+)(?::?[=-]([^{}]*))?\}/g;

export async function readVariables(cluster: ClusterReader, root: KubeObject): Promise<Variables | undefined> {
  const isWired = sourcesOf(root).some(({ ref }) => objectId(ref) === objectId(variablesRef(root)));
  return isWired ? valuesOf(await cluster.get(variablesRef(root))) : undefined;
}

/**
 * Fills in the variables as the root would, so that what we apply ourselves, such as a patch with a proxy's
 * address, works. A reference stays as it is while one of the root's sources cannot be read.
 */
export async function withVariables(
  run: Reader,
  objects: readonly KubeObject[],
  root: KubeObject,
): Promise<readonly KubeObject[]> {
  const postBuild = valueAt(root, 'spec', 'postBuild');
  if (postBuild === undefined) return objects;
  const read = async ({ ref, isOptional }: ReturnType<typeof sourcesOf>[number]): Promise<Variables | undefined> => {
    const { variables } = run.spec.install;
    if (variables && objectId(ref) === objectId(variablesRef(root))) return variables;
    const built = objects.find((object) => objectId(object) === objectId(ref) && !isEncrypted(object));
    const found = built ?? (await run.cluster.get(ref));
    return found || isOptional ? valuesOf(found) : undefined;
  };
  const sources = await Promise.all(sourcesOf(root).map(read));
  const known = new Map(
    [...sources, textsIn(valueAt(postBuild, 'substitute'))].flatMap((each) => Object.entries(each ?? {})),
  );
  const knowsAll = !sources.includes(undefined);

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

/** CRDs are large, and hold such references only as examples in their descriptions. */
function isExempt(object: KubeObject): boolean {
  const setting = (place: string): unknown => textAt(object.metadata, place, 'kustomize.toolkit.fluxcd.io/substitute');
  return isKind(object, crds) || setting('labels') === 'disabled' || setting('annotations') === 'disabled';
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

function valuesOf(source: KubeObject | undefined): Variables {
  const data = textsIn(source?.data);
  if (source?.kind !== 'Secret') return data;
  const decoded = Object.entries(data).map(([name, value]) => [name, Buffer.from(value, 'base64').toString()]);
  return { ...Object.fromEntries(decoded), ...textsIn(source.stringData) };
}

function textsIn(data: unknown): Variables {
  return Object.fromEntries(Object.entries(isRecord(data) ? data : {}).map(([name, value]) => [name, String(value)]));
}
