import type { KubeObject } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import type { Chains } from './chain.js';
import { artifactGenerators, isApplier, isKind, isSource } from './objects.js';
import type { Standing } from './standing.js';

/** An object with those that it has applied. */
export interface Branch extends Standing {
  readonly children: readonly Branch[];
}

/**
 * Every Kustomization, HelmRelease and source once, under the object that applied or made it. A source that was made by
 * hand is under its first reader. The root's tree comes first.
 */
export function treesOf(chains: Chains, root: KubeObject | undefined): Branch[] {
  const { graph } = chains;
  const shown = graph.objects.filter((each) => isApplier(each) || isSource(each) || isKind(each, artifactGenerators));
  const readers = new Map<KubeObject, KubeObject>();
  const top = shown.filter((each) => root && objectId(each) === objectId(root));
  for (const reader of [...shown.toReversed(), ...top])
    for (const source of graph.sourcesOf(reader)) readers.set(source, reader);
  const children = new Map<KubeObject | undefined, KubeObject[]>();
  for (const object of shown) {
    const above = graph.makerOf(object) ?? graph.parentOf(object) ?? readers.get(object);
    remember(children, above, () => []).push(object);
  }

  const placed = new Set<KubeObject>();
  const grow = (object: KubeObject): Branch[] => {
    if (placed.has(object)) return [];
    placed.add(object);
    return [{ ...chains.standingOf(object), children: (children.get(object) ?? []).flatMap(grow) }];
  };
  // Objects that apply each other have no top, and are reached only by the last list.
  return [...top, ...(children.get(undefined) ?? []), ...shown].flatMap(grow);
}

/** Every branch, each before its children. */
export function flatten<T extends { readonly children: readonly T[] }>(branches: readonly T[]): T[] {
  return branches.flatMap((branch) => [branch, ...flatten(branch.children)]);
}
