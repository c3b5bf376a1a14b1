import { isRecord, mapValues, valueAt } from '../support/data.js';
import type { Explanation } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import { hasPlaceholder, placeholderFor, replacePlaceholders } from './placeholders.js';

/** Reading ConfigMaps and Secrets, without decrypting anything and without printing what a Secret holds. */

export type Texts = Readonly<Record<string, string>>;

const ciphertext = /ENC\[AES256_GCM,data:([\w+/=]*),[^\]]{0,200}\]/g;
/** The length of `false`, and of that in base64. SOPS's ciphertext is as long as its plaintext. */
const [longestWord, longestEncodedWord] = [5, 8];
const shortestMasked = 4;

export function hasCiphertext(value: unknown): value is string {
  return typeof value === 'string' && value.includes('ENC[AES256_GCM,');
}

/** Whether SOPS has encrypted an object. A Secret that is generated from encrypted files shows that only in its data. */
export function isEncrypted(object: KubeObject): boolean {
  return object.sops !== undefined || (object.kind === 'Secret' && Object.values(textsOf(object)).some(hasCiphertext));
}

/** The entries of a ConfigMap or Secret. */
export function textsOf(object: KubeObject | undefined): Texts {
  const at = (field: string): Texts => mapValues(isRecord(object?.[field]) ? object[field] : {}, String);
  if (object?.kind !== 'Secret') return at('data');
  const decode = (value: string): string => (hasCiphertext(value) ? value : Buffer.from(value, 'base64').toString());
  return { ...mapValues(at('data'), decode), ...at('stringData') };
}

/** A copy of a ConfigMap or Secret with other entries. */
export function withTexts(object: KubeObject, texts: Texts): KubeObject {
  const { stringData: _, ...rest } = object;
  const encode = (text: string): string => (object.kind === 'Secret' ? Buffer.from(text).toString('base64') : text);
  return { ...rest, data: mapValues(texts, encode) };
}

/**
 * A manifest as Flux will decrypt it. Ciphertext that `former` has too becomes the value that `live` has in its place.
 * All other ciphertext becomes a placeholder.
 */
export function unsealed(manifest: KubeObject, former?: KubeObject, live?: KubeObject): KubeObject {
  if (!isEncrypted(manifest)) return manifest;
  const { sops: _, ...plain } = manifest;
  if (manifest.kind !== 'Secret') return unseal(plain, former, live, longestWord) as KubeObject;
  const [before, stored] = [textsOf(former), textsOf(live)];
  const texts = mapValues(textsOf(manifest), (text, key) => {
    const limit = hasCiphertext(valueAt(manifest, 'data', key)) ? longestEncodedWord : longestWord;
    return String(unseal(text, valueAt(before, key), valueAt(stored, key), limit));
  });
  return withTexts(plain, texts);
}

function unseal(value: unknown, former: unknown, live: unknown, shortLength: number): unknown {
  const itemOf = (list: unknown, index: number): unknown => (Array.isArray(list) ? list[index] : undefined);
  if (Array.isArray(value))
    return value.map((item, index) => unseal(item, itemOf(former, index), itemOf(live, index), shortLength));
  if (isRecord(value))
    return mapValues(value, (item, key) => unseal(item, valueAt(former, key), valueAt(live, key), shortLength));
  if (!hasCiphertext(value)) return value;
  if (value === former && live !== undefined) return live;
  return withoutEnvelope(value).replace(ciphertext, (whole, data: string) =>
    placeholderFor(whole, Buffer.byteLength(data, 'base64') <= shortLength),
  );
}

/** SOPS adds its own keys to an encrypted YAML file, and wraps a file of any other type in a JSON object. */
function withoutEnvelope(text: string): string {
  return /^\{\s*"data": "(ENC\[[^"]*)"/.exec(text)?.[1] ?? text.replace(/^sops:\r?\n(?:[ \t].*\r?\n?)*/m, '');
}

/** The values that have been read from Secrets. */
export class SecretValues {
  readonly #texts = new Set<string>();

  /** Notes every text and number in a value. */
  add(value: unknown): void {
    if (typeof value === 'object') for (const item of Object.values(value ?? {})) this.add(item);
    const text = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
    if (text.length < shortestMasked || hasPlaceholder(text)) return;
    const spellings = [text, text.replaceAll('\n', ''), JSON.stringify(text).slice(1, -1)];
    for (const spelling of [...spellings, Buffer.from(text).toString('base64')]) this.#texts.add(spelling);
  }

  isIn(text: string): boolean {
    return [...this.#texts].some((each) => text.includes(each));
  }

  mask(text: string): string {
    const longestFirst = [...this.#texts].filter((each) => text.includes(each)).sort((a, b) => b.length - a.length);
    return longestFirst.reduce((rest, each) => rest.replaceAll(each, '***'), replacePlaceholders(text, '***'));
  }

  maskExplanation({ summary, detail, remedy }: Explanation): Explanation {
    return { summary: this.mask(summary), detail: detail && this.mask(detail), remedy };
  }
}
