import { gitRepositories, isKind, kustomizations, parentRefOf, pathOf, sourceOf } from '../flux/objects.js';
import type { Texts } from '../flux/secrets.js';
import { urlOf } from '../flux/source/origin.js';
import { parentOf } from '../flux/source/trees.js';
import type { ClusterState } from '../flux/world.js';
import type { MergeRequest } from '../git/local/request.js';
import { parseObjects } from '../manifests/objects.js';
import { syncFile, variablesName } from '../spec/flux.js';
import { sameRepository } from '../spec/git-url.js';
import type { Guard } from '../spec/guard.js';
import { FluxstrapError, unlessInvalid } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import { firstNames } from '../support/wording.js';

/** A cluster to check. */
export interface Target {
  readonly name: string;
  readonly path: string;
  readonly root: KubeObject;
  readonly source: KubeObject;
  /** Further objects that are known to exist. */
  readonly known: readonly KubeObject[];
  /** The deletion guard that its options ask for. */
  readonly guard?: Guard | undefined;
  /** Values for any source of variables that Git does not declare. */
  readonly variables?: Texts | undefined;
}

const defaultName = 'flux-system';

/** The clusters that the sync files of either revision name. */
export async function findTargets({ base, merged }: MergeRequest): Promise<Target[]> {
  const targets = new Map<string, Target>();
  for (const tree of [base, merged]) {
    const paths = [...tree.entries].flatMap(([path, { name, id }]) =>
      name === syncFile && (tree === base || base.entries.get(path)?.id !== id) ? path : [],
    );
    for (const [path, text] of await tree.read(paths)) {
      const target = targetIn(path, text.toString());
      if (!targets.has(target.path)) targets.set(target.path, target);
    }
  }
  return [...targets.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
}

function targetIn(file: string, text: string): Target {
  const objects = unlessInvalid(() => parseObjects(text, file)) ?? [];
  const root = objects.find((each) => isKind(each, kustomizations));
  const source = root && objects.find((each) => objectId(each) === objectId(sourceOf(root)));
  const home = parentOf(parentOf(file));
  // Templates of repositories have an empty file, which a bootstrap is to fill.
  if (!root || !source) return targetAt(home);
  return { name: pathOf(root) || '.', path: pathOf(root), root, source, known: [] };
}

interface Names {
  readonly namespace?: string;
  readonly rootName?: string;
  readonly sourceName?: string;
  readonly hasVariables?: boolean;
}

/** A cluster that has no sync file is taken to sync its path under Flux's usual names. */
export function targetAt(
  path: string,
  { namespace = defaultName, rootName = namespace, sourceName = namespace, hasVariables = false }: Names = {},
): Target {
  const sourceOfKind = (kind: string): KubeObject => ({
    ...gitRepositories,
    kind,
    metadata: { name: sourceName, namespace },
    spec: { url: checkoutUrl },
  });
  const postBuild = hasVariables ? { substituteFrom: [{ kind: 'ConfigMap', name: variablesName }] } : undefined;
  const spec = { path: `./${path}`, prune: true, sourceRef: { kind: 'GitRepository', name: sourceName }, postBuild };
  const root = { ...kustomizations, metadata: { name: rootName, namespace }, spec };
  // The repository may reach the cluster as an artifact that CI pushes.
  return {
    name: path || '.',
    path,
    root,
    source: sourceOfKind('GitRepository'),
    known: ['OCIRepository', 'Bucket'].map(sourceOfKind),
  };
}

/** Stands for the address of the checkout's repository. */
export const checkoutUrl = 'checkout://';

/** The root that a cluster really has. One with a path in `wanted` is best, and next one that syncs a remote of the checkout. */
export async function liveTarget(
  cluster: ClusterState,
  wanted: readonly Target[],
  { remotes }: MergeRequest,
): Promise<Target> {
  const all = await cluster.list(kustomizations);
  const isTop = (each: KubeObject): boolean => objectId(parentRefOf(each) ?? each) === objectId(each);
  const found = await Promise.all(
    all.map(async (root) => {
      const named = wanted.find(({ path }) => path === pathOf(root));
      const source = (named || isTop(root)) && (await cluster.get(sourceOf(root)));
      if (!source) return [];
      const isOurs = remotes.some((url) => sameRepository(url, urlOf(source)));
      const target = { ...(named ?? targetAt(pathOf(root))), root, source, known: [] };
      return { target, isTop: isTop(root), isNamed: named !== undefined, isOurs };
    }),
  );
  const ranked = found.flat().map(({ target, isNamed, isOurs, isTop }) => ({
    target,
    rank: isNamed || isOurs ? 4 * Number(isNamed) + 2 * Number(isOurs) + Number(isTop) : 0,
  }));
  const best = Math.max(1, ...ranked.map(({ rank }) => rank));
  const chosen = ranked.find(({ rank }) => rank === best);
  // One comparison covers every Kustomization that reads the repository.
  if (chosen) return chosen.target;
  throw new FluxstrapError('refused', {
    summary: 'The cluster syncs no path of this repository',
    detail:
      all.length > 0
        ? `It syncs ${firstNames(
            all.filter(isTop).map((root) => `./${pathOf(root)}`),
            5,
          )}.`
        : 'It has no Kustomization that may be listed.',
    remedy: 'Check that this is the right cluster, and that the user may list Kustomizations. If so, name its path.',
  });
}
