import { beforeAll, expect } from 'vitest';
import { settle } from '../faults/crash-settle.js';
import { twoControllers } from '../support/components.js';
import { expectReady, fluxFiles, identities, paths } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
let site: Site;
let before: unknown;
beforeAll(async () => {
  site = await scene.site();
  await site.apply();
  before = await identities(site.cluster, [paths.workload()]);
});

function write(name: string, { git = {}, lifecycle = '' } = {}) {
  const module = fluxModule(site.provider(git), { path: 'clusters/prod', components: twoControllers });
  return site.write(module.replace('"this" {', `"${name}" {\n${lifecycle}`));
}
async function expectInstalled() {
  await settle(site.cluster);
  await expectReady(site.cluster, paths.root());
  expect(await site.repository.files()).toEqual(expect.arrayContaining(fluxFiles(site.folder)));
  expect(await identities(site.cluster, [paths.workload()])).toEqual(before);
  await site.expectEmptyPlan();
}

const step = story('an install outlasts renames and replacements of its resource');

step('a resource that is renamed without `moved` ends up installed', async () => {
  await write('renamed');
  await site.apply();
  await expectInstalled();
});

step('a replacement that creates first keeps the install, and says so', async () => {
  const flux = await identities(site.cluster, [paths.deployment('source-controller')]);
  const head = await site.repository.head();
  await write('renamed', { lifecycle: 'lifecycle { create_before_destroy = true }' });
  expect(oneLine(await site.apply({ args: ['-replace=flux_bootstrap_git.renamed'] }))).toContain(
    'another resource has adopted it So does clusters/prod/flux-system in Git',
  );
  await expectInstalled();
  expect(await identities(site.cluster, [paths.deployment('source-controller')])).toEqual(flux);
  expect(await site.repository.head()).toBe(head);
});

step('a replacement under review leaves no removal to be merged', async () => {
  const { repository } = site;
  await write('renamed', { git: { push: 'review' } });
  await site.apply();
  await site.apply({ args: ['-replace=flux_bootstrap_git.renamed'] });
  const side = await repository.git('for-each-ref', '--format=%(refname)', 'refs/heads/fluxstrap');
  expect(await repository.git('diff', '--name-only', 'main', side)).toBe('');
  await repository.git('update-ref', 'refs/heads/main', side);
  await expectInstalled();
});
