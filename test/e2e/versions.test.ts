import { afterAll, beforeAll, expect } from 'vitest';
import { twoControllers } from '../support/components.js';
import { containerOf, identities, paths } from '../support/flux.js';
import { archivePath, pack, type ReleaseServer, startReleaseServer } from '../support/release-server.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ components: twoControllers, hasRealRelease: true });
let site: Site;
let releases: ReleaseServer;
let mirrored: object;
beforeAll(async () => {
  [site, releases] = await Promise.all([scene.site(), startReleaseServer()]);
  await releases.add('v2.8.3');
  const { files } = await releases.add('v2.8.8');
  // Stands for a release that is newer than our default.
  releases.publish('v2.9.0', pack([...files].map(([path, content]) => ({ path, content }))));
  mirrored = { release_mirror: releases.url, registry: 'mirror.invalid/fluxcd' };
});
afterAll(() => releases.stop());

async function expectVersion(version: string) {
  expect(await site.repository.read(`${site.folder}/gotk-components.yaml`)).toContain(`# Flux Version: ${version}\n`);
  const labels = (await site.cluster.get(paths.deployment('source-controller')))?.metadata.labels;
  expect(labels['app.kubernetes.io/version']).toBe(version);
}

const step = story('an install goes through pinned, latest and unset versions');

step('an upgrade from a mirror replaces the images and nothing else, with one download of each release', async () => {
  const { cluster } = site;
  await site.configure({ ...mirrored, version: 'v2.8.3' });
  await site.apply();
  await expectVersion('v2.8.3');
  const watched = [paths.workload(), paths.root(), paths.deployment('source-controller')];
  const [before, old] = await Promise.all([identities(cluster, watched), containerOf(cluster, 'source-controller')]);

  await site.configure({ ...mirrored, version: 'v2.8.8' });
  const output = await site.apply();
  await expectVersion('v2.8.8');
  expect(output).toContain(`Warning: Summary of the change to ${site.folder}`);
  expect(output).toContain('  Flux: v2.8.3 -> v2.8.8\n');
  expect(output).toContain(`  Image of source-controller: ${old.image.split(':')[1]} -> v1.8.5\n`);
  const { image } = await containerOf(cluster, 'source-controller');
  expect(image).toBe('mirror.invalid/fluxcd/source-controller:v1.8.5');
  expect(old.image).not.toBe(image);
  expect(await identities(cluster, watched)).toEqual(before);
  const downloads = releases.requests.map(({ path }) => path).filter((path) => path.endsWith('.tar.gz'));
  expect(downloads).toEqual([archivePath('v2.8.3'), archivePath('v2.8.8')]);
});

step('taking a failed upgrade back by unsetting the version shows in the plan that it goes on', async () => {
  const failing = { ...mirrored, registry: 'unpublished.invalid/fluxcd' };
  await site.configure({ ...failing, version: 'v2.9.0' });
  expect(await site.failure()).toContain('unpublished');
  await site.configure(mirrored);
  const plan = oneLine((await site.run(['plan'])).stdout);
  expect(plan).toMatch(/the upgrade from Flux v2.8.8 to v2.9.0 goes on.*To roll back, set `version` to v2.8.8/);
  expect(plan).toContain('set repository_files_format = "digest"');
});

step('latest is resolved to a real version, and a saved plan keeps the one that it showed', async () => {
  // From here on the state holds digests, with which all this must work as well.
  mirrored = { ...mirrored, repository_files_format: 'digest' };
  releases.latest = 'v2.8.8';
  await site.configure({ ...mirrored, version: 'latest' });
  await site.apply();
  await expectVersion('v2.8.8');

  releases.latest = 'v2.9.0';
  expect((await site.run(['plan', '-detailed-exitcode', '-out=saved'])).status).toBe(2);
  releases.latest = 'v2.8.3';
  await site.apply({ args: ['saved'] });
  await expectVersion('v2.9.0');
});

step('an unset version never downgrades, even after lost state and with no network', async () => {
  const head = await site.repository.head();
  await site.forgetState();
  await site.configure({ ...mirrored, embedded_manifests: true });
  releases.requests.length = 0;
  await site.apply();
  await site.expectEmptyPlan();
  expect(await site.repository.head()).toBe(head);
  expect(releases.requests).toEqual([]);
  await expectVersion('v2.9.0');
});

step('an explicit downgrade warns in the plan, and so does a version that is not built in', async () => {
  await site.configure({ ...mirrored, version: 'v2.8.3' });
  expect(oneLine((await site.run(['plan'])).stdout)).toContain('Warning: This downgrades Flux from v2.9.0 to v2.8.3');

  await site.configure({ ...mirrored, version: 'v2.8.3', embedded_manifests: true });
  expect(oneLine(await site.apply())).toContain('`version` is v2.8.3, but `embedded_manifests` has v2.8.8 built in');
  await expectVersion('v2.9.0');
});
