import { randomBytes } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import type { Cluster } from '../lab/lab.js';
import { twoControllers } from '../support/components.js';
import { expectReady, fluxFiles, paths, workload } from '../support/flux.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers, hasRealRelease: true });
let cluster: Cluster;
beforeAll(async () => {
  cluster = await scene.lab.cluster();
});

test('with 300,000 commits and another every second, no step fetches history or an unrelated file', async () => {
  const repository = await scene.repository({
    'clusters/prod/shop.yaml': workload(),
    'assets/large.txt': randomBytes(2 ** 20).toString('base64'),
  });
  await repository.growHistory(300_000);
  const site = await scene.site({ cluster, repository });
  const stopCommitting = repository.keepCommitting(1000);

  const frugally = async (step: () => Promise<unknown>) => {
    scene.server.requests.length = 0;
    await step();
    const ours = scene.server.requests.filter(({ isFromCluster }) => !isFromCluster);
    expect(ours.length).toBeGreaterThan(0);
    // The history weighs tens of megabytes, and the unrelated file one.
    expect(ours.reduce((bytes, { bytesSent }) => bytes + bytesSent, 0)).toBeLessThan(200_000);
  };
  await frugally(site.apply);
  await frugally(site.expectEmptyPlan);
  await site.configure({ interval: '90s' });
  await frugally(site.apply);
  expect((await cluster.get(paths.source()))?.spec.interval).toBe('1m30s');
  await frugally(site.destroy);

  const theirs = await stopCommitting();
  expect((await repository.log()).map(({ sha }) => sha)).toEqual(expect.arrayContaining(theirs));
  expect((await repository.files()).filter((file) => file.includes('flux-system'))).toEqual([]);
});

test('an empty repository is filled and emptied again', async () => {
  const repository = await scene.repository();
  const site = await scene.site({ cluster, repository, cli: 'tofu' });
  await site.configure({ path: undefined });
  await site.apply();
  expect(await repository.files()).toEqual(fluxFiles('flux-system'));
  await expectReady(cluster, paths.root());

  await site.destroy();
  expect(await repository.files()).toEqual([]);
  expect((await repository.log()).map(({ subject }) => subject)).toEqual([
    'Uninstall Flux',
    'Add Flux v2.8.8 component manifests',
  ]);
});

test('a missing branch is an error that lists those that exist', async () => {
  const site = await scene.site({ cluster });
  await site.repository.createBranch('staging');
  await site.configure({}, { branch: 'prod' });
  expect(await site.failure()).toMatch(/prod.*main, staging/);
  expect(await site.repository.head('prod')).toBeUndefined();
});
