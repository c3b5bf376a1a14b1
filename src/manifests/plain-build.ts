import { isUtf8 } from 'node:buffer';
import { isRecord, listAt, valueAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import { cutCrdSpecs } from './documents.js';
import { resolvePath } from './files.js';
import { parseObjects, refuseDuplicates } from './objects.js';
import { isTimestamp } from './scalars.js';
import { readYaml } from './yaml-reader.js';

const plainFields: Readonly<Record<string, (value: unknown) => boolean>> = {
  apiVersion: (value) => value === 'kustomize.config.k8s.io/v1beta1',
  kind: (value) => value === 'Kustomization',
  resources: Array.isArray,
};

/** YAML that kustomize rewrites, refuses or may read in its own way. A false alarm only costs a process. */
const doubtfulSyntax = [
  // Anchors, tags and merge keys.
  /(?:^|[:-] |[[{,]) *(?:[&!][^\s"']|<< *:)/m,
  // Directives, explicit keys, document ends, and content on a document's first line.
  /^(?:%| *\? |\.\.\.|--- +[^#\s])/m,
  // Keys that are not text.
  /(?:^|- |[{,]) *(?:[-+.\d][\w.]*|true|false|null|~) *:(?: |$)/im,
  // Numbers that JSON or JavaScript cannot hold.
  /[:-] +[-+]?(?:\.inf|\.nan|\d{16,}) *$/im,
];
const dateLike = /(?<![^\s[{,])\d{4}-\d\d?-\d\d?(?![^\s\]},Tt])(?:[Tt][^\s\]},]+)?/g;

/**
 * Equal files of a checkout share one buffer, and every cluster of a fleet has the same components. Parsing those again
 * would be the largest cost of each cluster. The builds share the objects, so nobody may change them.
 */
const parsedFiles = new WeakMap<Buffer, readonly KubeObject[] | undefined>();

/**
 * Builds a kustomization that only lists plain files, without starting kustomize. Returns undefined if the
 * kustomization does more, or if kustomize might read one of the files differently.
 */
export function buildPlain(contents: ReadonlyMap<string, Buffer>, path: string): KubeObject[] | undefined {
  const [kustomization, ...others] = readYaml(String(contents.get(path)), path);
  if (!isRecord(kustomization) || others.length > 0) return undefined;
  const plain = ([field, value]: [string, unknown]): boolean =>
    Object.hasOwn(plainFields, field) && plainFields[field]?.(value) === true;
  const resources = listAt(kustomization, 'resources');
  if (resources.length === 0 || !Object.entries(kustomization).every(plain)) return undefined;

  const folder = resolvePath(path, '..') ?? '';
  let objects: KubeObject[] = [];
  for (const resource of resources) {
    const file = typeof resource === 'string' ? resolvePath(folder, resource) : undefined;
    const content = file && contents.get(file);
    const own = content && remember(parsedFiles, content, () => plainObjectsIn(content, file));
    if (!own) return undefined;
    objects = objects.concat(own);
  }
  refuseDuplicates(objects, path);
  return objects.every(keepsAnnotations) ? objects : undefined;
}

function plainObjectsIn(content: Buffer, file: string): KubeObject[] | undefined {
  const text = content.toString();
  return isUtf8(content) && !isDoubtful(cutCrdSpecs(text).rest, file) ? parseObjects(text, file) : undefined;
}

function isDoubtful(text: string, source: string): boolean {
  // kustomize turns a date without quotes into a full timestamp.
  if (doubtfulSyntax.some((form) => form.test(text)) || (text.match(dateLike) ?? []).some(isTimestamp)) return true;
  // Within braces, kustomize takes a missing value for an empty text.
  return /\{\s*[^\s}]/.test(text) && JSON.stringify(readYaml(text, source)).includes('":null');
}

/** kustomize makes every annotation text, drops an empty `annotations`, and acts on its own annotations. */
function keepsAnnotations(object: KubeObject): boolean {
  const annotations = valueAt(object, 'metadata', 'annotations');
  if (annotations === undefined) return true;
  const entries = Object.entries(isRecord(annotations) ? annotations : {});
  const own = /config\.(?:kubernetes|k8s)\.io\//;
  return entries.length > 0 && entries.every(([key, value]) => typeof value === 'string' && !own.test(key));
}
