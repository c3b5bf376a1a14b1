import { posix } from 'node:path';
import type { Files } from '../../install/engine.js';
import { maskManifests, splitDocuments } from '../../manifests/mask-manifests.js';
import type { Masks } from '../../manifests/masks.js';
import { componentsFile, extraFilesRecord } from '../../spec/flux.js';
import { listAt, textAt } from '../../support/data.js';
import { tryParseYaml } from '../../support/yaml.js';
import type { Comparison } from './unified.js';

/** Each of our files, changed or not, as it may be shown: with secrets masked and long objects folded. */
export function fileViews(before: Files, after: Files, masks: Masks): ReadonlyMap<string, Comparison> {
  const secretFiles = new Set([...before, ...after].flatMap(([path, text]) => generatorInputs(path, text)));
  const viewOf = (path: string, text: string | undefined): string | undefined => {
    if (text === undefined || posix.basename(path) === extraFilesRecord) return text;
    const mayShow = !secretFiles.has(path) && /\.(ya?ml|json)$/.test(path);
    return (mayShow ? maskManifests(text, masks) : undefined) ?? withheld(path, text, masks);
  };
  const paths = [...new Set([...before.keys(), ...after.keys()])].sort();
  return new Map(
    paths.map((path) => {
      const old = viewOf(path, before.get(path));
      const next = before.get(path) === after.get(path) ? old : viewOf(path, after.get(path));
      if (old === next) return [path, { name: path, before: old, after: next }];
      const foldsAll = posix.basename(path) === componentsFile && old === undefined;
      return [
        path,
        { name: path, before: old && folded(old, next, false), after: next && folded(next, old, foldsAll) },
      ];
    }),
  );
}

/** The files from which a kustomization makes Secrets. */
function generatorInputs(path: string, text: string): string[] {
  const documents = text.includes('secretGenerator') ? (tryParseYaml(text) ?? []) : [];
  return documents
    .flatMap((document) => listAt(document, 'secretGenerator'))
    .flatMap((generator) => [...listAt(generator, 'files'), ...listAt(generator, 'envs'), textAt(generator, 'env')])
    .map((input) => posix.join(posix.dirname(path), String(input).replace(/^[^=]*=/, '')));
}

/** Hides a file that may hold secrets. Of an .env or .properties file, the keys are shown. */
function withheld(path: string, text: string, masks: Masks): string {
  const lines = text.split(/\r?\n/).filter((line) => !/^\s*(#|$)/.test(line));
  const keys = lines.map((line) => /^[A-Za-z_][\w.-]{0,252}=/.exec(line)?.[0]);
  if (!/\.(env|properties)$/.test(path) || keys.includes(undefined)) {
    return `${masks.hide(text)} (not shown, as it may hold a secret)\n`;
  }
  return lines.map((line, index) => `${keys[index]}${masks.hide(line)}\n`).join('');
}

/** Folds each CRD that the other side of the diff lacks into one line. With `foldsAll`, folds other objects too. */
function folded(text: string, other: string | undefined, foldsAll: boolean): string {
  const kept = new Set(splitDocuments(other ?? '').map(titleOf));
  const fold = (piece: string): string => {
    const title = titleOf(piece);
    if (!title || kept.has(title) || !(foldsAll || title.startsWith('CustomResourceDefinition '))) return piece;
    const heading = foldsAll ? (/^---\n((?:#.*\n)+)/.exec(piece)?.[1] ?? '') : '---\n';
    return `${heading}# ${title} (${piece.split('\n').length - 1} lines)\n`;
  };
  return splitDocuments(text).map(fold).join('');
}

function titleOf(piece: string): string | undefined {
  const [kind, name] = [/^kind: (\S+)$/m.exec(piece)?.[1], /^ {2}name: (\S+)$/m.exec(piece)?.[1]];
  return kind && name && `${kind} ${name}`;
}
