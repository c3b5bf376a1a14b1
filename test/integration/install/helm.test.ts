// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test, vi } from 'vitest';
import { listObjects, settleAll } from '../../faults/model-settle.js';
import { pathWith } from '../../lab/programs.js';
import { chartYaml, prefixed, publishedCharts, shopChart, withoutWaiting } from '../../support/charts.js';
import { workload } from '../../support/flux.js';
import { asYaml, child } from '../../support/layout.js';
import { useScene } from './scene.js';

/** The forecast through Helm, generators, force and further repositories, as a bootstrap meets them. */

const scene = useScene({ components: ['source-controller', 'kustomize-controller', 'helm-controller'] });
const base = { componentsExtra: ['source-watcher'], variables: { keep: 'true', class: 'fast' }, cacheDir: '' };
const fleet = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
const object = (apiVersion: string, kind: string, name: string, rest: object, namespace = 'default') =>
  asYaml({ apiVersion, kind, metadata: { name, namespace }, ...rest });
const source = (kind: string, name: string, spec: object, namespace?: string) =>
  object('source.toolkit.fluxcd.io/v1', kind, name, { spec: { interval: '1h', ...spec } }, namespace);
const release = (name: string, chart: object, values = {}) =>
  object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', name, {
    spec: { interval: '1h', ...withoutWaiting, chart: { spec: chart }, values },
  });
const shop = (values: object) => ({
  'apps/shop.yaml': release('shop', { chart: './chart', sourceRef: fleet }, values),
});
const market = (version: string, name = 'charts') => ({
  'apps/market.yaml': release('market', { chart: 'shop', version, sourceRef: { kind: 'HelmRepository', name } }),
});
const lost = (message: string) => message.match(/^\w+ \S+(?=, (from|with|in a reinstall of|replaced by) )/gm);
const login = { username: 'reader', password: 'chart-password' };
let branches = 0;

async function branchWith(files) {
  const branch = `next-${++branches}`;
  await scene.repository.createBranch(branch);
  await scene.repository.commit(files, { branch });
  return { ...base, git: { branch } };
}

beforeAll(async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  base.cacheDir = join(scene.lab.dir, 'cache');
  const charts = await scene.lab.chartServer();
  for (const chart of publishedCharts.slice(0, 4)) await charts.add(chart);
  const artifacts = [{ name: 'team', copy: [{ from: '@repo/team/**', to: '@artifact/' }] }];
  const claim = {
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: '1Gi' } },
    storageClassName: '${class}',
  };
  await scene.repository.commit({
    'clusters/prod/apps.yaml': asYaml(
      child('apps', './apps', {
        force: true,
        postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'flux-variables' }] },
      }),
    ),
    'apps/claim.yaml': object('v1', 'PersistentVolumeClaim', 'files', { spec: claim }),
    'apps/charts.yaml': source('HelmRepository', 'charts', { url: charts.url }),
    ...shop({ persistence: '${keep}' }),
    ...market('1.0.0'),
    ...prefixed('chart', shopChart()),
    'clusters/prod/cutter.yaml': object(
      'source.extensions.fluxcd.io/v1beta1',
      'ArtifactGenerator',
      'cutter',
      { spec: { sources: [{ alias: 'repo', ...fleet }], artifacts } },
      'flux-system',
    ),
    'clusters/prod/team.yaml': asYaml(child('team', './', { sourceRef: { kind: 'ExternalArtifact', name: 'team' } })),
    'team/one.yaml': workload('one'),
    'team/two.yaml': workload('two'),
  });
  await scene.bootstrap(base);
  await settleAll(scene.cluster);
});

const shopClaim = 'PersistentVolumeClaim default/shop-data';

test.each([
  ['turns persistence off', shop({ persistence: false }), [shopClaim]],
  [
    'renames the chart',
    { 'chart/Chart.yaml': chartYaml('store', '1.0.0') },
    [shopClaim, ...['legacy', 'modern', 'settings'].map((name) => `ConfigMap default/shop-${name}`)],
  ],
  ['takes a newer chart', market('1.x'), ['ConfigMap default/market-cache-1', 'ConfigMap default/market-legacy']],
  ['lacks a file of a generated artifact', { 'team/two.yaml': null }, ['ConfigMap default/two']],
])('a branch that %s is refused', async (_name, files, objects) => {
  expect(lost(await scene.refusal(await branchWith(files)))).toEqual(objects);
});

test.each([
  ['feeds a Helm value', { keep: 'false' }, `${shopClaim}, from HelmRelease default/shop (holds data)`],
  [
    'changes an immutable field',
    { class: 'slow' },
    'PersistentVolumeClaim default/files, replaced by Kustomization flux-system/apps (holds data)',
  ],
])('a variable that %s is refused', async (_name, variables, line) => {
  expect(
    (await scene.refusal({ ...base, variables: { ...base.variables, ...variables } })).split('\n').slice(1, -1),
  ).toEqual([line]);
});

test('Helm 3 gives the same answer', async () => {
  vi.stubEnv('PATH', await pathWith(['helm-3', 'kustomize']));
  expect(lost(await scene.refusal(await branchWith(shop({ persistence: false }))))).toEqual([shopClaim]);
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
});

test('a chart is downloaded once, and its login goes to no other server', async () => {
  const [home, elsewhere] = await Promise.all([scene.lab.chartServer({ login }), scene.lab.chartServer()]);
  const chart = shopChart('3.0.0');
  await elsewhere.add(chart);
  await home.add(chart, { url: `${elsewhere.url}/shop-3.0.0.tgz` });
  const archive = await home.add(shopChart('3.1.0'));
  const registry = await scene.lab.registry({ login });
  await registry.pushChart('charts', archive);
  const secretRef = { name: 'login' };
  const sources = {
    'apps/private.yaml': source('HelmRepository', 'private', { url: home.url, secretRef }),
    'apps/registry.yaml': source('HelmRepository', 'registry', {
      url: registry.url('charts'),
      type: 'oci',
      insecure: true,
      secretRef,
    }),
    'apps/login.yaml': object('v1', 'Secret', 'login', { stringData: login }),
  };
  registry.requests.length = 0;
  for (const [version, name] of [
    ['3.0.0', 'private'],
    ['3.1.0', 'private'],
    ['3.1.0', 'private'],
    ['3.x', 'registry'],
  ]) {
    const message = await scene.refusal(await branchWith({ ...sources, ...market(version, name) }));
    expect(lost(message)).toContain('PersistentVolumeClaim default/market-data');
  }
  expect(elsewhere.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  const downloads = [...home.requests, ...registry.requests].filter(({ path }) => /\.tgz$|\/blobs\//.test(path));
  expect(downloads.map(({ path }) => path)).toEqual(['/shop-3.1.0.tgz']);
  expect((await readdir(join(base.cacheDir, 'charts'))).length).toBeGreaterThan(0);
});

test('a chart that cannot be had is unknown, with what is at stake', async () => {
  expect(await scene.refusal(await branchWith(market('9.9.9')))).toMatch(
    /Cannot forecast what HelmRelease default\/market.*no version 9\.9\.9.*At stake: PersistentVolumeClaim.*add HelmRelease\/default\/market/s,
  );
});

test('a submodule and another repository are read', async () => {
  const parts = await scene.server.createRepository('parts', { files: { 'lib/one.yaml': workload('one') } });
  const submodule = {
    '.gitmodules': '[submodule "parts"]\n\tpath = team\n\turl = ../parts.git\n',
    team: { submoduleAt: await parts.head() },
  };
  const changes = await branchWith({ team: null });
  await scene.repository.commit(submodule, changes.git);
  expect(lost(await scene.refusal({ ...changes, recurseSubmodules: true }))).toEqual(['ConfigMap default/two']);

  const other = {
    'clusters/prod/parts.yaml': source(
      'GitRepository',
      'parts',
      { url: parts.url, ref: { branch: 'main' }, secretRef: { name: 'flux-system' } },
      'flux-system',
    ),
    'clusters/prod/team.yaml': asYaml(child('team', './lib', { sourceRef: { kind: 'GitRepository', name: 'parts' } })),
  };
  expect(lost(await scene.refusal(await branchWith(other)))).toEqual(['ConfigMap default/two']);
});

test('without helm, a change of values is unknown, and a change to Flux itself passes', async () => {
  const path = (await pathWith(['kustomize'])).split(':');
  const hasHelm = await Promise.all(
    path.map((folder) =>
      readdir(folder).then(
        (names) => names.includes('helm'),
        () => false,
      ),
    ),
  );
  vi.stubEnv('PATH', path.filter((_, index) => !hasHelm[index]).join(':'));
  expect(await scene.refusal(await branchWith(shop({ greeting: 'hi' })))).toMatch(
    /helm was not found\nAt stake: PersistentVolumeClaim default\/shop-data.*Install Helm.*add HelmRelease\/default\/shop to/s,
  );
  expect(await scene.bootstrap({ ...base, logLevel: 'debug' })).toMatchObject({
    pushed: true,
    deletions: [],
    warnings: [],
  });
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
});

test('with consent, exactly the forecast objects go', async () => {
  const uids = async () =>
    new Map(
      (await listObjects(scene.cluster, ['ConfigMap', 'PersistentVolumeClaim'])).map(({ kind, metadata }) => [
        metadata.uid,
        `${kind} ${metadata.namespace}/${metadata.name}`,
      ]),
    );
  await settleAll(scene.cluster);
  const before = await uids();
  const changes = await branchWith({
    ...market('1.x'),
    'team/two.yaml': null,
    'apps/shop.yaml': shop({ persistence: '${keep}', greeting: 'hi' })['apps/shop.yaml'],
  });
  const allowPrune = ['ConfigMap/default/*', 'PersistentVolumeClaim/default/*'];
  const { deletions } = await scene.bootstrap({
    ...changes,
    logLevel: 'debug',
    variables: { keep: 'false', class: 'slow' },
    allowPrune,
  });
  await settleAll(scene.cluster);
  const after = await uids();
  expect(deletions).toHaveLength(5);
  expect([...before].flatMap(([uid, name]) => (after.has(uid) ? [] : name)).sort()).toEqual(deletions);
});
