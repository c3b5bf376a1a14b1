import { beforeAll, expect, test } from 'vitest';
import { type Cluster, eventually } from '../lab/lab.js';
import { twoControllers } from '../support/components.js';
import {
  expectReady,
  expectUninstalled,
  identities,
  patched,
  paths,
  renamingSource,
  setting,
  syncNow,
} from '../support/flux.js';
import { oneLine, useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
let cluster: Cluster;
beforeAll(async () => {
  cluster = await scene.lab.cluster();
});

test.each([
  ['an override', 'flux-system'],
  ['the kustomization.yaml in Git', 'gitops'],
])('%s renames the GitRepository, in the namespace %s', async (place, namespace) => {
  const site = await scene.site({ cluster });
  const kustomization = patched(...renamingSource('mono'));
  if (place === 'an override') await site.configure({ namespace, kustomization_override: kustomization });
  else {
    await site.repository.commit({ [`clusters/prod/${namespace}/kustomization.yaml`]: kustomization });
    await site.configure({ namespace });
  }

  await site.apply();
  await expectReady(cluster, paths.source('mono', namespace));
  expect(await cluster.get(paths.source(namespace, namespace))).toBeUndefined();
  expect(await site.expectEmptyPlan()).not.toContain('Warning');

  await site.destroy();
  await expectUninstalled(cluster, namespace);
  expect(await cluster.get(paths.workload())).toBeDefined();
  const kept = await site.repository.read(`clusters/prod/${namespace}/kustomization.yaml`);
  expect(kept).toBe(place === 'an override' ? undefined : kustomization);
});

test('renaming the sync objects of a live cluster prunes nothing', async () => {
  const site = await scene.site({ cluster });
  await site.apply();
  const watched = [paths.workload(), paths.namespace(), paths.deployment('kustomize-controller'), paths.secret()];
  const before = await identities(cluster, watched);

  for (const [source, root] of [
    ['mono', 'flux-system'],
    ['mono', 'root'],
    ['fleet', 'everything'],
  ]) {
    await site.configure({ git_repository_name: source, kustomization_name: root });
    await site.apply();
    await syncNow(cluster, paths.source(source), paths.root(root));
    await expectReady(cluster, paths.root(root));
    const namesAt = async (path: string) =>
      (await cluster.list(path.slice(0, -1))).map(({ metadata }) => metadata.name);
    await eventually(async () =>
      expect([await namesAt(paths.source('')), await namesAt(paths.root(''))]).toEqual([[source], [root]]),
    );
    expect(await identities(cluster, watched)).toEqual(before);
  }
  await site.expectEmptyPlan();
  await site.destroy();
  await expectUninstalled(cluster);
});

test('a source that follows a version range is healthy, though it never sees our commit', async () => {
  const site = await scene.site({ cluster });
  await site.repository.tag('v1.2.0');
  await site.configure({
    kustomization_override: patched(setting('GitRepository', '/spec/ref', { semver: '>=1.0.0' })),
  });
  await site.apply();
  expect((await cluster.get(paths.root()))?.status.lastAppliedRevision).toMatch(/^v1\.2\.0@/);
  await site.expectEmptyPlan();
  await site.destroy();
  await expectUninstalled(cluster);
});

test('health_check makes an unhealthy Flux an error, a warning or nothing', async () => {
  const site = await scene.site({ cluster });
  const broken = { registry: 'unpullable.invalid/fluxcd' };
  await site.configure({ ...broken, health_check: 'skip' });
  expect(await site.apply()).not.toContain('Warning');

  await site.configure({ ...broken, timeouts: { update: '30s' } });
  expect(await site.failure()).toMatch(/Timed out.*Deployment flux-system\/source-controller.*ImagePullBackOff/);
  expect((await site.attributes()).health_check).toBe('skip');

  await site.configure({ ...broken, health_check: 'warn', timeouts: { update: '30s' } });
  expect(oneLine(await site.apply())).toMatch(/Warning: Timed out.*Deployment flux-system\/source-controller/);
  expect((await site.attributes()).health_check).toBe('warn');
  await site.destroy();
});
