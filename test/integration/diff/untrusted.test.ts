import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { fleetDiff } from '../../../src/index.js';
import { shopChart } from '../../support/charts.js';
import { login, workload } from '../../support/flux.js';
import { release } from '../../support/objects.js';
import { namesOf, useScene } from './scene.js';

/** A request cannot make a diff run a program, read outside the repository or pass on a login. */

const scene = useScene();
let [trace, script, outside] = ['', '', ''];
beforeAll(async () => {
  [trace, script, outside] = ['trace', 'script', 'outside'].map((name) => join(scene.lab.dir, name));
  await writeFile(script, `#!/bin/sh\ntouch '${trace}'\n`, { mode: 0o755 });
  await mkdir(outside);
  await writeFile(join(outside, 'private.yaml'), workload('private-text'));
});

const kustomization = (body: object) => ({ 'apps/kustomization.yaml': body });

test.each([
  [
    'a function of kustomize',
    () => ({
      ...kustomization({ generators: ['run.yaml'] }),
      'apps/run.yaml': {
        apiVersion: 'example.com/v1',
        kind: 'Run',
        metadata: { name: 'run', annotations: { 'config.kubernetes.io/function': `exec: {path: ${script}}` } },
      },
    }),
  ],
  ["kustomize's Helm", () => kustomization({ helmCharts: [{ name: 'shop' }], helmGlobals: { chartHome: outside } })],
  ['an absolute resource', () => kustomization({ resources: [join(outside, 'private.yaml')] })],
  ['a resource above the top', () => kustomization({ resources: [`${'../'.repeat(20)}${outside}/private.yaml`] })],
  [
    'a file for a generator',
    () => kustomization({ configMapGenerator: [{ name: 'x', files: [`${outside}/private.yaml`] }] }),
  ],
  ['a base at a file URL', () => kustomization({ resources: [`file://${outside}`] })],
  [
    'a link',
    () => ({
      ...kustomization({ resources: ['link.yaml'] }),
      'apps/link.yaml': { symlinkTo: `${outside}/private.yaml` },
    }),
  ],
])('%s fails the check, and has no effect', async (_name, files) => {
  const result = await scene.effectOf(files());
  expect(result.ok).toBe(false);
  expect(JSON.stringify(result)).not.toContain('private-text');
  expect(existsSync(trace)).toBe(false);
});

test('a chart reads no file through a link', async () => {
  const result = await scene.effectOf({
    'chart/templates/link.yaml': { symlinkTo: join(outside, 'private.yaml') },
    'chart/values.yaml': 'persistence: true\ngreeting: hi\n',
  });
  expect(JSON.stringify(result)).not.toContain('private-text');
  expect(namesOf([...result.changes, ...result.unknown, ...result.broken])).not.toEqual([]);
});

test("attributes run none of the checkout's filters, drivers or hooks", async () => {
  const checkout = await scene.checkout({ 'notes.txt': 'a\n\n\n\nb\n' });
  const attributes = { '.gitattributes': '* filter=run merge=run diff=run\n' };
  const request = await checkout.request({ ...attributes, 'notes.txt': 'A\n\n\n\nb\n', 'apps/web.yaml': null });
  await checkout.commit({ ...attributes, 'notes.txt': 'a\n\n\n\nB\n' });
  for (const key of [
    'filter.run.clean',
    'filter.run.smudge',
    'merge.run.driver',
    'diff.run.textconv',
    'core.fsmonitor',
  ])
    await checkout.git('config', key, script);
  await checkout.write({ 'apps/new.yaml': workload('new') });

  expect(namesOf((await scene.diff(request)).clusters[0].deletions)).toEqual(['ConfigMap default/web']);
  expect((await scene.diff({ ...request, head: undefined })).clusters[0].changes).toHaveLength(1);
  expect(existsSync(trace)).toBe(false);
});

test('a login goes only where the base sends it, and offline nothing is fetched', async () => {
  const [home, elsewhere] = await Promise.all([scene.lab.chartServer({ login }), scene.lab.chartServer()]);
  for (const server of [home, elsewhere])
    for (const version of ['1.0.0', '2.0.0']) await server.add(shopChart(version));
  const metadata = { name: 'charts', namespace: 'default' };
  const repository = (url: string) => ({
    'apps/charts.yaml': {
      ...{ apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'HelmRepository', metadata },
      spec: { interval: '1h', url, secretRef: { name: 'charts' } },
    },
  });
  const shop = (version: string) => ({
    'apps/shop.yaml': release('shop', {
      chart: { spec: { chart: 'shop', version, sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
    }),
  });
  const checkout = await scene.checkout({
    'apps/login.yaml': { apiVersion: 'v1', kind: 'Secret', metadata, stringData: login },
    ...repository(home.url),
    ...shop('1.0.0'),
  });

  const remoteBase = kustomization({ resources: [`${elsewhere.url}/base.yaml`] });
  for (const files of [shop('2.0.0'), remoteBase])
    expect(await scene.effectOf(files, { offline: true }, checkout)).toMatchObject({ ok: false, unknown: [{}] });
  expect([...home.requests, ...elsewhere.requests]).toEqual([]);

  for (const files of [shop('2.0.0'), { ...shop('2.0.0'), ...repository(elsewhere.url) }])
    expect(namesOf((await scene.effectOf(files, {}, checkout)).deletions)).toContain(
      'PersistentVolumeClaim default/shop-data',
    );
  expect(new Set(elsewhere.requests.map(({ headers }) => headers.authorization))).toEqual(new Set([undefined]));
});

test('a fleet file is read as the base has it', async () => {
  const fleet = (kubernetes: object) => ({
    git: { url: 'https://git.invalid/fleet.git' },
    clusters: [{ name: 'prod', kubernetes: { host: 'https://127.0.0.1:1', ...kubernetes } }],
  });
  const checkout = await scene.checkout({ 'fleet.yaml': fleet({}) });
  const exec = { api_version: 'client.authentication.k8s.io/v1', command: script };
  const request = await checkout.request({ 'fleet.yaml': fleet({ exec }), 'apps/db.yaml': null });
  await checkout.git('switch', '--quiet', request.head);
  const options = { ...request, file: join(checkout.directory, 'fleet.yaml') };

  await expect(fleetDiff(options, { timeout: 20_000 })).rejects.toThrow('127.0.0.1:1');
  expect(existsSync(trace)).toBe(false);
  expect((await fleetDiff({ ...options, offline: true })).clusters).toMatchObject([{ name: 'prod', ok: false }]);
});
