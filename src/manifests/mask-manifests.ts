import { isDeepStrictEqual } from 'node:util';
import yaml from 'js-yaml';
import { isRecord, listAt, mapValues, textAt } from '../support/data.js';
import { parseJson } from '../support/json.js';
import { tryParseYaml } from '../support/yaml.js';
import { cutCrdSpecs } from './documents.js';
import type { Masks } from './masks.js';

type Fields = Readonly<Record<string, unknown>>;

/** The paths of a JSON patch that may point into a Secret's data, or in the copy of it that kubectl keeps. */
const secretPath = /^(\/?$|\/(data|stringData)(\/|$)|.*last-applied-configuration)/;

/**
 * YAML with the values of its Secrets masked: in objects, lists, patches and generators. A document without Secrets
 * keeps its text. Returns undefined for text that is not manifests, since its secrets cannot be recognised.
 */
export function maskManifests(text: string, masks: Masks): string | undefined {
  const pieces = splitDocuments(text).map((piece) => {
    // A CRD is shown as it is, so its schema need not be parsed.
    const documents = tryParseYaml(cutCrdSpecs(piece).rest);
    if (!documents?.every(isManifest)) return undefined;
    const masked = documents.map((document) => mask(document, masks));
    if (isDeepStrictEqual(masked, documents) && textAt(documents[0], 'kind') !== 'Secret') return piece;
    // Through an anchor, a secret value may also appear elsewhere, where it would not be masked.
    if (/(^|[\s[{,])&[\w-]+\s/.test(piece)) return undefined;
    // Serialising again also drops the comments, which may hold former values.
    return `${piece.startsWith('---') ? '---\n' : ''}${masked.map(toYaml).join('---\n')}`;
  });
  return pieces.includes(undefined) ? undefined : pieces.join('');
}

/** Each document keeps its leading `---`. */
export function splitDocuments(text: string): string[] {
  return text.split(/(?<=\n)(?=---\s)/);
}

export function toYaml(value: unknown): string {
  return yaml.dump(value, { lineWidth: -1, noRefs: true, noArrayIndent: true, skipInvalid: true });
}

/** A kubeconfig has a `kind` too, but no name. */
function isManifest(document: unknown): boolean {
  if (Array.isArray(document)) return document.every(isOperation);
  const kind = textAt(document, 'kind') ?? '';
  const isKustomization = /^(Kustomization|Component)$/.test(kind) || listAt(document, 'resources').length > 0;
  return (
    isKustomization || kind.endsWith('List') || (kind !== '' && textAt(document, 'metadata', 'name') !== undefined)
  );
}

function isOperation(value: unknown): boolean {
  return textAt(value, 'op') !== undefined && textAt(value, 'path') !== undefined;
}

/** Masks a parsed value, at every depth. */
export function mask(value: unknown, masks: Masks): unknown {
  if (Array.isArray(value)) return value.map((item) => mask(item, masks));
  if (typeof value === 'string') return maskRecordedPatches(value, masks);
  // A schema may describe a field that is called `data`.
  if (!isRecord(value) || value.kind === 'CustomResourceDefinition') return value;
  if (isOperation(value) && 'value' in value && secretPath.test(String(value.path))) {
    return { ...value, value: hideValues(value.value, masks) };
  }
  return mapValues(value, (field, name) => maskField(value, name, field, masks));
}

function maskField(owner: Fields, name: string, field: unknown, masks: Masks): unknown {
  // A patch for a Secret may state any kind or none, so `data` is masked everywhere except in a ConfigMap.
  const isData = name === 'stringData' || (name === 'data' && owner.kind !== 'ConfigMap');
  if (isData) return hideValues(field, masks);
  if (name === 'metadata' && owner.kind === 'Secret' && isRecord(field) && field.annotations) {
    return { ...field, annotations: hideValues(field.annotations, masks) };
  }
  if (name === 'secretGenerator' && Array.isArray(field)) return field.map((each) => hideLiterals(each, masks));
  if (name === 'literals' && owner.kind === 'SecretGenerator') return hideLiteralList(field, masks);
  const isEmbedded = /^(patch|patchesStrategicMerge|transformers|generators|resources)$/.test(name);
  if (!isEmbedded) return mask(field, masks);
  return Array.isArray(field) ? field.map((item) => maskEmbedded(item, masks)) : maskEmbedded(field, masks);
}

/** A direct install records its options, and so its `patches`, as JSON in a ConfigMap. */
function maskRecordedPatches(text: string, masks: Masks): string {
  const options = text.includes('"patches"') ? parseJson(text) : undefined;
  if (!isRecord(options) || typeof options.patches !== 'string') return text;
  const patches = maskEmbedded(options.patches, masks);
  return patches === options.patches ? text : JSON.stringify({ ...options, patches }, null, 2);
}

/** Masks a value that is either a file name or inline YAML. */
function maskEmbedded(value: unknown, masks: Masks): unknown {
  if (typeof value !== 'string') return mask(value, masks);
  const documents = tryParseYaml(value);
  if (!documents) return /\s/.test(value) ? masks.hide(value) : value;
  const masked = documents.map((document) => mask(document, masks));
  return isDeepStrictEqual(masked, documents) ? value : masked.map(toYaml).join('---\n');
}

function hideValues(value: unknown, masks: Masks): unknown {
  return isRecord(value) ? mapValues(value, (field) => masks.hide(field)) : masks.hide(value);
}

function hideLiterals(generator: unknown, masks: Masks): unknown {
  if (!isRecord(generator) || !generator.literals) return generator;
  return { ...generator, literals: hideLiteralList(generator.literals, masks) };
}

function hideLiteralList(literals: unknown, masks: Masks): unknown {
  if (!Array.isArray(literals)) return masks.hide(literals);
  return literals.map((literal) => `${/^[\w.-]+=/.exec(String(literal))?.[0] ?? ''}${masks.hide(literal)}`);
}
