import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { settleAll } from '../../faults/model-settle.js';
import { outputOf } from '../../lab/processes.js';
import { pathWith, program } from '../../lab/programs.js';
import { prefixed, shopChart } from '../../support/charts.js';
import { claimsOf, filesOf, release, withHelm } from '../../support/objects.js';
import { useScene } from './scene.js';

const scene = useScene({ components: withHelm });

test('a first install is refused if Flux would drop a claim from a release that it takes over', async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  const chart = prefixed('chart', shopChart());
  for (const [path, text] of Object.entries(chart)) {
    await mkdir(dirname(join(scene.lab.dir, path)), { recursive: true });
    await writeFile(join(scene.lab.dir, path), text);
  }
  const env = { HOME: scene.lab.dir, KUBECONFIG: scene.cluster.kubeconfig };
  await outputOf(await program('helm'), ['install', 'shop', join(scene.lab.dir, 'chart'), '--namespace=default'], {
    env,
  });
  const claims = await claimsOf(scene.cluster);
  expect(Object.keys(claims)).toEqual(['shop-data']);

  const declare = (values) =>
    scene.repository.commit(filesOf({ ...chart, 'clusters/prod/release.yaml': release('shop', { values }) }));
  await declare({ persistence: false });
  const lost = 'PersistentVolumeClaim default/shop-data, from HelmRelease default/shop (holds data)';
  expect(await scene.refusal()).toContain(lost);
  expect(await scene.installRefusal({ sync: scene.gitSync() })).toContain(lost);

  await declare({ greeting: 'hi' });
  expect((await scene.bootstrap({ waitFor: ['HelmRelease/*/*'] })).warnings).toEqual([]);
  await settleAll(scene.cluster);
  expect(await claimsOf(scene.cluster)).toEqual(claims);
});
