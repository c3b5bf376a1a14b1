import { posix } from 'node:path';
import { artifactGenerators } from '../flux/objects.js';
import { parentOf } from '../flux/source/trees.js';
import type { MergeRequest } from '../git/local/request.js';
import type { LocalTree } from '../git/local/trees.js';
import { componentsFile } from '../spec/flux.js';

/** Flux finds these files by itself. Any other is read only if a manifest names it, or it lies in a chart. */
const manifestName = /(\.(ya?ml|json|tgz|tar\.gz)|^Kustomization|^\.sourceignore|^\.gitmodules)$/i;

/** Whether no controller can read anything that the merge changes, as with a README. Telling that builds nothing. */
export async function isInert({ base, merged }: MergeRequest): Promise<boolean> {
  const names = new Set<string>();
  for (const [tree, other] of [
    [base, merged],
    [merged, base],
  ] as const) {
    for (const [path, { name, type, id }] of tree.entries) {
      const counterpart = other.entries.get(path);
      if (counterpart?.type === type && (type === 'folder' || counterpart.id === id)) continue;
      if (type !== 'file' || manifestName.test(name) || liesInChart(tree, path)) return false;
      names.add(name);
    }
  }
  if (names.size === 0) return true;
  const manifests = new Map<string, string>();
  for (const [path, { name, id }] of merged.entries)
    if (/(\.(ya?ml|json)|^Kustomization)$/i.test(name) && name !== componentsFile) manifests.set(id, path);
  const texts = await merged.read([...manifests.values()]).catch(() => undefined);
  // A generator copies files by patterns, and so can put one into a chart without naming it.
  const words = [...names, artifactGenerators.kind];
  const mentions = (text: Buffer): boolean =>
    words.some((word) => text.includes(word) && withoutComments(text).includes(word));
  return texts !== undefined && ![...texts.values()].some(mentions);
}

function liesInChart(tree: LocalTree, path: string): boolean {
  const folder = parentOf(path);
  return tree.entries.has(posix.join(folder, 'Chart.yaml')) || (folder !== '' && liesInChart(tree, folder));
}

function withoutComments(text: Buffer): string {
  return text.toString().replace(/^[ \t]*#.*/gm, '');
}
