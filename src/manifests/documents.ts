import { isRecord, textAt, valueAt } from '../support/data.js';
import { Recent } from '../support/recent.js';
import { readYaml } from './yaml-reader.js';

/** The `spec` of one of Flux's CRDs. These are 95% of a release, and few callers look inside. */
export interface CrdSpec {
  /** From the line `spec:` to the end of the document. */
  readonly text: string;
  readonly read: () => unknown;
}

/** A YAML document. With `crdSpec`, `value` is a mapping that lacks `spec`. */
export interface Document {
  readonly value: unknown;
  readonly crdSpec?: CrdSpec | undefined;
}

const crdHead = /\nkind: CustomResourceDefinition\nmetadata:\n(?: .*\n){0,50} {2}name: (\S+\.fluxcd\.io)\n(?=spec:\n)/g;
const placeholder = 'fluxstrap-crd-spec-';

/** Parsing the CRDs again would double the CPU of each cluster in a fleet. A release has about 15. */
const knownSpecs = new Recent<string, CrdSpec | undefined>(64);

/** Reads every document that is not empty, leaving the bulk of Flux's CRDs as text. */
export function readDocuments(text: string, source: string): Document[] {
  const { rest, specs } = cutCrdSpecs(text);
  try {
    return readYaml(rest, source).map((value) => {
      const crdSpec = specs.get(textAt(value, 'spec') ?? '');
      if (!crdSpec || !isRecord(value)) return { value };
      const { spec: _, ...head } = value;
      return { value: head, crdSpec };
    });
  } catch (error) {
    if (specs.size === 0) throw error;
    // Only the whole text gives the right line number.
    return readYaml(text, source).map((value) => ({ value }));
  }
}

/** The same documents, with the items of each `List` in its place. */
export function flattenLists(documents: readonly Document[]): Document[] {
  return documents.flatMap((document) => {
    const items = textAt(document.value, 'kind')?.endsWith('List') ? valueAt(document.value, 'items') : undefined;
    if (items === null) return [];
    return Array.isArray(items) ? flattenLists(items.map((value) => ({ value }))) : [document];
  });
}

/** Replaces each CRD `spec` that is laid out as Flux writes it by a word that is its key in `specs`. */
export function cutCrdSpecs(raw: string): { rest: string; specs: ReadonlyMap<string, CrdSpec> } {
  const text = raw.replace(/^\ufeff/, '').replaceAll('\r\n', '\n');
  const specs = new Map<string, CrdSpec>();
  if (text.includes(placeholder)) return { rest: text, specs };
  const heads = new RegExp(crdHead);
  let rest = '';
  let position = 0;
  for (let head = heads.exec(text); head; head = heads.exec(text)) {
    const start = heads.lastIndex;
    const separator = text.indexOf('\n---\n', start);
    const end = separator < 0 ? text.length : separator + 1;
    // Also past a spec that stays, or a file without separators would be searched to its end for each CRD.
    heads.lastIndex = end;
    const [body, source] = [text.slice(start, end), `The spec of CustomResourceDefinition ${head[1]}`];
    const spec = knownSpecs.recall(body, () => (isOneField(body) ? lazySpec(body, source) : undefined));
    if (!spec) continue;
    const key = `${placeholder}${specs.size}`;
    specs.set(key, spec);
    rest += `${text.slice(position, start)}spec: ${key}\n`;
    position = end;
  }
  return { rest: rest + text.slice(position), specs };
}

/** Whether every line after the first is indented or empty, and the last is whole. */
function isOneField(text: string): boolean {
  return text.endsWith('\n') && !/\n[^ \n]/.test(text);
}

function lazySpec(text: string, source: string): CrdSpec {
  let value: unknown;
  return { text, read: () => (value ??= valueAt(readYaml(text, source)[0], 'spec')) };
}
