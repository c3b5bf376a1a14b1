import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import type { Repository } from '../lab/lab.js';
import { parseManifests } from '../lab/manifests.js';
import { outputOf } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { fluxFiles } from '../support/flux.js';

export const syncPath = 'clusters/prod';
export const workloadFile = `${syncPath}/shop.yaml`;
export const otherPath = 'regions/eu/prod';

const vitalParts = [
  'Namespace flux-system',
  'CustomResourceDefinition gitrepositories.source.toolkit.fluxcd.io',
  'CustomResourceDefinition kustomizations.kustomize.toolkit.fluxcd.io',
  'ClusterRoleBinding cluster-reconciler-flux-system',
  'Service source-controller',
  ...['source', 'kustomize'].flatMap((name) => [`Deployment ${name}-controller`, `ServiceAccount ${name}-controller`]),
];

/** Gives a check that a commit holds the workload, and either a whole install or no trace of one. */
export function commitChecker(repository: Repository, scratch: string) {
  const wholeTrees = new Set<string>();
  return async (commit: string, { hasInstall, path = syncPath }: { hasInstall: boolean; path?: string }) => {
    const folder = `${path}/flux-system`;
    const files = (await repository.files(commit)).filter((file) => !file.startsWith('apps/'));
    expect(files).toEqual([...(hasInstall ? fluxFiles(folder) : []), `${path}/shop.yaml`]);
    if (!hasInstall) return;
    const tree = await repository.git('rev-parse', `${commit}:${folder}`);
    if (wholeTrees.has(tree)) return;

    const objects = await build(repository, tree, scratch);
    expect(objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual(expect.arrayContaining(vitalParts));
    const [sources, roots] = ['GitRepository', 'Kustomization'].map((kind) => objects.filter((o) => o.kind === kind));
    expect(sources).toMatchObject([{ spec: { url: repository.url } }]);
    expect(roots).toMatchObject([{ spec: { path: `./${path}`, sourceRef: { name: sources?.[0]?.metadata.name } } }]);
    wholeTrees.add(tree);
  };
}

async function build(repository: Repository, tree: string, scratch: string) {
  const dir = await mkdtemp(join(scratch, 'commit-'));
  for (const name of await repository.files(tree)) {
    await writeFile(join(dir, name), (await repository.read(name, tree)) ?? '');
  }
  const built = await outputOf(await program('kustomize'), ['build', dir], { env: {} });
  await rm(dir, { recursive: true });
  return parseManifests(built);
}
