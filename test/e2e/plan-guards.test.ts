import { beforeAll, expect } from 'vitest';
import { reservePort } from '../lab/ports.js';
import { twoControllers } from '../support/components.js';
import { paths } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { pack, startReleaseServer } from '../support/release-server.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ components: twoControllers, hasRealRelease: true });
let site: Site;
beforeAll(async () => {
  site = await scene.site();
  await site.apply();
});
const resource = { path: 'clusters/prod', components: twoControllers };

const step = story('a plan tells what the apply would refuse or change');

step('what the apply would refuse is a warning in the plan, and an error with strict_plan', async () => {
  const { repository, cluster } = site;
  await repository.createBranch('next');
  await repository.commit({ 'clusters/prod/shop.yaml': null }, { branch: 'next' });
  const state = () => Promise.all([repository.git('for-each-ref'), cluster.writes()]);
  const before = await state();
  await site.configure({}, { branch: 'next' });
  const { status, stdout } = await site.run(['plan']);
  expect(status).toBe(0);
  expect(oneLine(stdout)).toMatch(
    /Warning: The apply of clusters\/prod\/flux-system would be refused.*ConfigMap default\/shop/,
  );

  await site.write(fluxModule({ ...site.provider({ branch: 'next' }), strict_plan: true }, resource));
  expect(await site.failure('plan')).toContain('ConfigMap default/shop');
  expect(await state()).toEqual(before);
});

step('a cluster that does not answer yet fails no plan, even a strict one', async () => {
  const closed = await reservePort();
  const kubernetes = { host: `https://127.0.0.1:${closed.number}`, token: 'token' };
  await site.write(fluxModule({ ...site.provider(), kubernetes, strict_plan: true }, resource));
  const { status, stdout } = await site.run(['plan', '-state=unborn.tfstate']);
  expect(status).toBe(0);
  expect(oneLine(stdout)).toContain('could not be checked');
});

step('an apply commits no change to a file that its plan showed as unchanged', async () => {
  const { repository, cluster, folder } = site;
  const releases = await startReleaseServer();
  const { files } = await releases.add('v2.8.8');
  releases.publish('v2.9.0', pack([...files].map(([path, content]) => ({ path, content }))));
  await site.configure({ interval: '2m', release_mirror: releases.url });
  await site.run(['plan', '-out=saved']);
  await cluster.patch(paths.root(), { spec: { suspend: true } });
  await cluster.patch(paths.deployment('source-controller'), {
    metadata: { labels: { 'app.kubernetes.io/version': 'v2.9.0' } },
  });
  const head = await repository.head();
  expect(await site.failure('apply', 'saved')).toMatch(/The plan is out of date.*gotk-components.yaml/);
  expect(await repository.head()).toBe(head);

  // Controllers that are newer than Git bring an unset version up, and a new plan shows that.
  expect(await site.apply().finally(releases.stop)).toContain('Flux: v2.8.8 -> v2.9.0');
  expect(await repository.read(`${folder}/gotk-components.yaml`)).toContain('# Flux Version: v2.9.0');
});
