import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workload } from '../../support/flux.js';
import { textUnder } from '../../support/leaks.js';
import { claim } from '../../support/objects.js';
import { namesOf, useScene } from './scene.js';

/** Which two revisions a diff compares. */

const scene = useScene();

test('a request that is behind is not blamed for what main has gained, and the checkout stays as it is', async () => {
  const checkout = await scene.checkout();
  const request = await checkout.request({ 'apps/new.yaml': workload('new') });
  await checkout.commit({ 'apps/archive.yaml': claim('archive') });
  const before = await textUnder(checkout.directory);
  const [result] = (await scene.diff(request)).clusters;
  expect([namesOf(result.changes), result.deletions]).toEqual([['ConfigMap default/new'], []]);
  expect(await textUnder(checkout.directory)).toBe(before);
});

test('without a head, it is the working tree with its new files, apart from ignored ones', async () => {
  const checkout = await scene.checkout({ '.gitignore': 'local.yaml\n' });
  await checkout.write({ 'apps/db.yaml': null, 'apps/néw.yaml': workload('new'), 'apps/local.yaml': workload('mine') });
  const before = await textUnder(checkout.directory);
  const [result] = (await scene.diff({ directory: join(checkout.directory, 'apps'), base: 'HEAD' })).clusters;
  expect(namesOf([...result.changes, ...result.deletions])).toEqual([
    'ConfigMap default/new',
    'PersistentVolumeClaim default/db',
  ]);
  expect(await textUnder(checkout.directory)).toBe(before);
});

test('a ref is anything that Git resolves', async () => {
  const checkout = await scene.checkout();
  await checkout.git('tag', '--annotate', '--message=First', 'v1');
  await checkout.commit({ 'apps/web.yaml': null });
  const sha = (await checkout.git('rev-parse', '--short', 'v1^{}')).trim();
  for (const base of ['v1', 'HEAD~', 'main@{1}', sha]) {
    const { clusters } = await scene.diff({ directory: checkout.directory, base, head: ':/A change' });
    expect(namesOf(clusters[0].deletions), base).toEqual(['ConfigMap default/web']);
  }
});

test('a conflict, a wrong ref, a shallow clone and a plain folder are clear errors', async () => {
  const checkout = await scene.checkout();
  const request = await checkout.request({ 'apps/web.yaml': workload('one') });
  await checkout.commit({ 'apps/web.yaml': workload('other') });
  await expect(scene.diff(request)).rejects.toThrow(/conflicts with `base`\napps\/web\.yaml\nResolve/);
  for (const base of ['mian', '--all'])
    await expect(scene.diff({ ...request, base })).rejects.toThrow(/`base` is ".*", which is no commit/);

  const directory = await mkdtemp(join(scene.lab.dir, 'shallow-'));
  await expect(scene.diff({ ...request, directory })).rejects.toThrow('is not in a Git checkout');
  await checkout.git('clone', '--quiet', '--depth=1', '--no-single-branch', `file://${checkout.directory}`, directory);
  await expect(scene.diff({ directory, base: 'main', head: `origin/${request.head}` })).rejects.toThrow(
    /no common commit.*deepen/s,
  );
});
