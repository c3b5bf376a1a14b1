import { isSeq, parseDocument, stringify } from 'yaml';
import { patchBetween, withChange } from '../../../manifests/json-patch.js';
import { parseObjects } from '../../../manifests/objects.js';
import type { InstallSpec } from '../../../spec/install.js';
import { unlessInvalid } from '../../../support/errors.js';
import { groupOf, type KubeObject, objectId } from '../../../support/kube-object.js';
import { refusal } from '../../model/finding.js';
import type { Files } from '../../model/prior.js';
import type { KeptEdits } from '../model/facts.js';
import type { HandEdit } from '../model/hand-edit.js';
import { filePaths } from './files.js';

export function keptEdits(edits: readonly HandEdit[], existing: Files): KeptEdits {
  // kustomize reads YAML 1.1, in which `on` and `no` need quotes.
  const write = (value: unknown): string =>
    stringify(value, { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false });
  const patches = edits.flatMap((edit) => {
    if (edit.how === 'added') return [];
    const { apiVersion, kind, metadata } = edit.successor;
    // A target's name is a regular expression.
    const target = { group: groupOf(edit.successor) || undefined, kind, name: metadata.name.replaceAll('.', '\\.') };
    if (edit.how === 'removed')
      return { target, patch: write({ $patch: 'delete', apiVersion, kind, metadata: { name: metadata.name } }) };
    const operations = patchBetween(edit.successor, edit.changes.reduce(withChange, edit.successor));
    return operations.length > 0 ? { target, patch: write(operations) } : [];
  });
  const added = edits.filter(({ how }) => how === 'added');
  const resources = added.map(
    ({ file, object }) => [nameOf(object, added), textOf(object, existing.get(file) ?? '') ?? write(object)] as const,
  );
  return { patches, resources: new Map(resources), text: patches.length > 0 ? write({ patches }) : '' };
}

/** The user's own patches come after the new ones, as they came after the edits. */
export function withKeptEdits(spec: InstallSpec, files: Files, { patches, resources }: KeptEdits): Files {
  const path = filePaths(spec).kustomization;
  const text = files.get(path);
  if (text === undefined || patches.length + resources.size === 0) return files;
  const document = parseDocument(text);
  const listOf = (key: string): unknown[] => {
    if (document.errors.length === 0 && document.get(key) == null) document.set(key, document.createNode([]));
    const list = document.get(key);
    if (isSeq(list) && document.errors.length === 0) return Object.assign(list, { flow: false }).items;
    throw refusal({
      summary: `${path} has no plain list of ${key} to add to`,
      remedy: 'Write it as one, without an alias.',
    });
  };
  if (patches.length > 0) listOf('patches').unshift(...patches.map((patch) => document.createNode(patch)));
  if (resources.size > 0) listOf('resources').push(...[...resources.keys()].map((name) => document.createNode(name)));
  return new Map([...files, [path, document.toString({ indentSeq: !/^- /m.test(text), lineWidth: 0 })]]);
}

function nameOf({ kind, metadata: { name, namespace } }: KubeObject, all: readonly HandEdit[]): string {
  const namesakes = all.filter(({ object }) => object.kind === kind && object.metadata.name === name);
  const words = [kind, ...(namesakes.length > 1 ? [namespace] : []), name.slice(0, 150)];
  const stem = words.join('-').toLowerCase();
  return `${stem.replace(/[^\w.-]/g, '-')}.yaml`;
}

/** The object's text in the file, which keeps its comments and the order that SOPS has signed. */
function textOf(object: KubeObject, file: string): string | undefined {
  const isIt = (piece: string): boolean =>
    unlessInvalid(() => parseObjects(piece, 'The file'))
      ?.map(objectId)
      .join() === objectId(object);
  return file.split(/^---[ \t]*\r?\n/m).find((piece) => piece.includes(object.metadata.name) && isIt(piece));
}
