import { expect } from 'vitest';
import { bootstrap } from '../../src/index.js';
import { startLab } from '../lab/lab.js';
import { twoControllers } from '../support/components.js';
import { login, patched, paths } from '../support/flux.js';
import { useLeanRelease } from '../support/lean-release.js';
import { allRoots, allSources, settle } from './crash-settle.js';
import { drawCase } from './forecast-cases.js';

/** One install, which is forced through one drawn change after another. */
export async function startForecastTrials() {
  const lab = await startLab();
  const releaseMirror = await useLeanRelease(lab);
  const [cluster, server] = await Promise.all([lab.cluster(), lab.gitServer({ login })]);
  const repository = await server.createRepository('fleet', { files: { 'README.md': 'Fleet' } });
  const run = ({ git, ...options }: { git?: object }) =>
    bootstrap({
      kubernetes: { configPath: cluster.kubeconfig },
      git: { url: repository.url, http: { ...login, allowInsecureHttp: true }, ...git },
      ...{ path: 'clusters/prod', components: twoControllers, interval: '1h', networkPolicy: false },
      allowPrune: ['ConfigMap/*/*', 'Kustomization/*/*', 'GitRepository/*/*'],
      ...{ force: true, healthCheck: 'skip', releaseMirror, ...options },
    });
  const listed = async (): Promise<Map<string, { uid: string; generation: number; owner: string }>> => {
    const kinds = { ConfigMap: paths.workload('').slice(0, -1), Kustomization: allRoots, GitRepository: allSources };
    const lists = Object.entries(kinds).map(async ([kind, path]) =>
      (await cluster.list(path)).map(({ metadata: { namespace, name, uid, generation, labels } }) => {
        const owner = `Kustomization flux-system/${labels?.['kustomize.toolkit.fluxcd.io/name']}`;
        return [`${kind} ${namespace}/${name}`, { uid, generation, owner }] as const;
      }),
    );
    return new Map((await Promise.all(lists)).flat());
  };
  await run({ healthCheck: undefined });
  // Judging the CRDs would be most of the cost of each turn.
  for (const { metadata } of await cluster.list(paths.crd('').slice(0, -1))) {
    await cluster.patch(paths.crd(metadata.name), {
      metadata: { annotations: { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' } },
    });
  }

  /** An earlier case's Kustomization that nothing pruned would apply this one's files too, and take turns as their owner. */
  async function removeOrphans(tag: string) {
    const isOrphan = (name: string) => /^c\d+-/.test(name) && !name.startsWith(`${tag}-`);
    const orphansIn = async (path: string) =>
      (await cluster.list(path)).map(({ metadata }) => metadata.name).filter(isOrphan);
    const [orphans, leftovers] = await Promise.all([orphansIn(allRoots), orphansIn(paths.workload('').slice(0, -1))]);
    for (const name of orphans) await cluster.patch(paths.root(name), { spec: { suspend: true } });
    for (const path of [...orphans.map((name) => paths.root(name)), ...leftovers.map((name) => paths.workload(name))])
      await cluster.delete(path);
    return orphans.length > 0;
  }

  async function attempt(seed: number) {
    const { tag, files, next, before, after, names } = drawCase(seed, repository.url);
    const former = (await repository.files()).filter((path) => !path.startsWith('clusters/prod/flux-system/'));
    await repository.commit({ ...Object.fromEntries(former.map((path) => [path, null])), ...files });
    const kustomizationOverride = patched().replace('patches:', '  - extra.yaml\n  - sync.yaml');
    await run({ ...before, kustomizationOverride });
    await settle(cluster);
    if (await removeOrphans(tag)) await settle(cluster);
    if (names.includes('branch')) {
      await repository.createBranch(tag);
      await repository.commit(next, { branch: tag });
    }

    const was = await listed();
    const listing = Object.keys(after.extraFiles).map((name) => `  - ${name}`);
    const result = await run({
      kustomizationOverride: patched().replace('patches:', listing.join('\n')),
      ...after,
    }).catch((error) => {
      if (error.code !== 'refused') throw error;
      return { deletions: [], refusal: error.summary as string };
    });
    await settle(cluster);
    const now = await listed();
    const gone = [...was].flatMap(([name, { uid }]) => (now.get(name)?.uid === uid ? [] : name));
    // A former root is deleted by the run, and not by Flux.
    const pruned = gone.filter((name) => name !== 'Kustomization flux-system/flux-system');
    expect(result.deletions, `Seed ${seed} (${names}): what went, against the forecast`).toEqual(
      expect.arrayContaining(pruned),
    );

    // A Kustomization that is itself changed or deleted may or may not sync the new files first.
    const raced = (name: string, owner = was.get(name)?.owner ?? '') =>
      now.get(owner)?.generation !== was.get(owner)?.generation;
    const spared = result.deletions.filter((name) => was.has(name) && !gone.includes(name));
    expect(
      spared.filter((name) => !raced(name)),
      `Seed ${seed} (${names}): forecast, but still there. Of ${result.deletions}, these went: ${gone}`,
    ).toEqual([]);
    return {
      names,
      pruned: pruned.length,
      spared: spared.length,
      refusal: 'refusal' in result ? result.refusal : undefined,
    };
  }
  return { attempt, stop: lab.stop };
}
