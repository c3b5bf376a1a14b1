import { realpath, stat, writeFile } from 'node:fs/promises';
import { type Document, isAlias, isMap, isNode, isSeq, Pair, Scalar, visit, YAMLMap } from 'yaml';
import { textAt, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { replaceFile } from '../../support/replace-file.js';
import { readTextFile } from '../../support/text-file.js';
import { maxMebibytes } from '../document.js';
import type { Member } from '../load.js';

/** Changes to a fleet file that keep its comments, anchors and line endings. */

export function entryOf(document: Document, { name, index }: Member): YAMLMap {
  const list = document.get('clusters', true);
  const entry = isSeq(list) ? list.items[index] : undefined;
  if (isMap(entry)) return entry;
  throw unwritable(name, 'Its entry, or the list of clusters, is an alias.');
}

/** Inlines the aliases of a node (with `isDeep`, of its descendants too), so an edit affects no other cluster. */
function expandAliases(document: Document, node: unknown, isDeep: boolean): void {
  const anchored = new Set<unknown>([node]);
  if (isDeep && isNode(node)) visit(node, (_, inner) => void anchored.add(inner));
  if (![...anchored].some((each) => isNode(each) && !isAlias(each) && each.anchor)) return;
  visit(document, {
    Alias(_, alias) {
      const target = alias.resolve(document);
      return target && anchored.has(target)
        ? document.createNode(target.toJS(document), { aliasDuplicateObjects: false })
        : undefined;
    },
  });
}

export function setValue(
  document: Document,
  parent: unknown,
  [key = '', ...rest]: readonly string[],
  value: unknown,
): void {
  if (!isMap(parent)) throw new TypeError('A fleet file holds mappings');
  const node = parent.get(key, true);
  expandAliases(document, parent, false);
  if (rest.length === 0) {
    expandAliases(document, node, true);
    // Null clears an inherited value.
    const fresh = document.createNode(value ?? null, { flow: Array.isArray(value) });
    parent.set(key, Object.assign(fresh, { comment: Object(node).comment }));
    return;
  }
  if (!isMap(node)) {
    const own = new YAMLMap();
    if (isAlias(node)) own.add(new Pair(new Scalar('<<'), node));
    // The new mapping would hide the values inherited through a merge key, so it starts with a copy of them.
    const merged = node === undefined ? valueAt(parent.toJS(document), key) : undefined;
    const pair = new Pair(new Scalar(key), merged ? document.createNode(merged) : own);
    const before =
      key === 'defaults' && !parent.has(key)
        ? parent.items.findIndex((each) => textAt(each.key, 'value') === 'clusters')
        : -1;
    if (before >= 0) parent.items.splice(before, 0, pair);
    else parent.set(key, pair.value);
  }
  setValue(document, parent.get(key, true), rest, value);
}

export async function save(file: string, original: string, text: string): Promise<void> {
  const path = await realpath(file);
  const [saved, { mode }] = await Promise.all([readTextFile(path, maxMebibytes), stat(path)]);
  if (saved.replace(/\r\n?/g, '\n') !== original) throw unwritable(file, 'Somebody has changed it meanwhile.');
  await replaceFile(path, (draft) =>
    writeFile(draft, saved.includes('\r\n') ? text.replaceAll('\n', '\r\n') : text, { mode }),
  );
}

export function unwritable(subject: string, detail: string): FluxstrapError {
  return new FluxstrapError('refused', {
    summary: `The settings of ${subject} cannot be written`,
    detail,
    remedy: 'Fix that, and import again. The file is unchanged.',
  });
}
