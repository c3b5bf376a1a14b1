import type { Cluster } from '../cluster/client.js';
import { variablesName } from '../spec/flux.js';
import type { InstallSpec } from '../spec/install.js';
import { isRecord, listAt, textAt, valueAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { crds, isKind } from './flux-objects.js';

type Variables = Readonly<Record<string, string>>;

const reference = /\$(\$?)\{(\w+)(?::?[=-]([^{}]*))?\}/g;

export function variablesRef({ metadata }: KubeObject): ObjectRef {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: variablesName, namespace: metadata.namespace } };
}

export async function readVariables(cluster: Cluster, root: KubeObject): Promise<Variables | undefined> {
  if (!sourcesOf(root).includes(variablesName)) return undefined;
  return textsIn((await cluster.get(variablesRef(root)))?.data);
}

/**
 * Fills in the variables that the root would, as far as we know them. What we apply ourselves, such as a patch
 * with a proxy's address, must work before Flux has run.
 */
export function withVariables(
  objects: readonly KubeObject[],
  root: KubeObject,
  spec: InstallSpec,
): readonly KubeObject[] {
  const postBuild = valueAt(root, 'spec', 'postBuild');
  if (postBuild === undefined) return objects;
  const sources = sourcesOf(root);
  const ours = sources.includes(variablesName) ? spec.variables : undefined;
  const known = new Map(Object.entries({ ...ours, ...textsIn(valueAt(postBuild, 'substitute')) }));
  const knowsAll = sources.every((name) => name === variablesName && ours);

  const fillText = (text: string): unknown => {
    const filled = text.replace(reference, (whole, escaped: string, name: string, fallback?: string) =>
      escaped ? whole.slice(1) : known.get(name)?.replaceAll('\n', '') || (knowsAll ? (fallback ?? '') : whole),
    );
    // Flux substitutes in the YAML text, where a value that stands alone becomes a number or a boolean.
    return /^\$\{[^}]*\}$/.test(text) && /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/.test(filled)
      ? JSON.parse(filled)
      : filled;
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

function sourcesOf(root: KubeObject): (string | undefined)[] {
  return listAt(root, 'spec', 'postBuild', 'substituteFrom').map((source) => textAt(source, 'name'));
}

function textsIn(data: unknown): Variables {
  return Object.fromEntries(Object.entries(isRecord(data) ? data : {}).map(([name, value]) => [name, String(value)]));
}
