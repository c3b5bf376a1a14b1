// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { expect, test, vi } from 'vitest';
import { syncOf } from '../../support/checkout.js';
import { workload } from '../../support/flux.js';
import { child } from '../../support/layout.js';
import { markersIn, recordingPath } from '../../support/leaks.js';
import { claim, fromVariables, keeping, release } from '../../support/objects.js';
import { namesOf, useScene } from './scene.js';

/** What a diff finds from Git alone. */

const scene = useScene();
const db = 'PersistentVolumeClaim default/db';
const shopData = 'PersistentVolumeClaim default/shop-data';
const closed = workload('web').replace('always', 'never');

test('additions and changes are diffs of rendered manifests, through Helm too', async () => {
  const result = await scene.effectOf({
    'apps/web.yaml': closed,
    'apps/new.yaml': workload('new'),
    'apps/shop.yaml': release('shop', { values: { greeting: 'hi' } }),
  });
  expect(result).toMatchObject({ path: 'clusters/prod', ok: true, deletions: [], unknown: [], broken: [] });
  expect(result.changes).toMatchObject([
    { action: 'added', object: 'ConfigMap default/new', by: 'Kustomization flux-system/apps' },
    {
      action: 'changed',
      object: 'ConfigMap default/shop-settings',
      by: 'HelmRelease default/shop',
      diff: expect.stringContaining('-  greeting: hello\n+  greeting: hi'),
    },
    { object: 'ConfigMap default/web', diff: expect.stringContaining('-  open: always\n+  open: never') },
    { object: 'HelmRelease default/shop' },
  ]);
});

test.each([
  ['a dropped claim', { 'apps/db.yaml': null }, db, 'from Kustomization flux-system/apps'],
  ['a Helm value', { 'apps/shop.yaml': release('shop', { values: { persistence: false } }) }, shopData, 'from Helm'],
  ['a dropped release', { 'apps/shop.yaml': null }, shopData, 'HelmRelease default/shop'],
  ['another release name', { 'apps/shop.yaml': release('shop', { releaseName: 'mall' }) }, shopData, 'reinstall'],
  ['a dropped Kustomization', { 'clusters/prod/apps.yaml': null }, db, 'Kustomization flux-system/apps'],
])('%s loses data', async (_name, files, object, cause) => {
  const { ok, deletions } = await scene.effectOf(files);
  expect(ok).toBe(false);
  expect(deletions[0].holdsData).toBe(true);
  expect(deletions.find((each) => each.object === object)).toMatchObject({
    holdsData: true,
    cause: expect.stringContaining(cause),
  });
});

test.each([
  ['apps/web.yaml', {}, true],
  ['apps/web.yaml', { failOn: 'deletion' }, false],
  ['apps/web.yaml', { failOn: 'deletion', allowPrune: ['*/*/*'] }, true],
  ['apps/db.yaml', { allowPrune: ['*/*/*'] }, false],
  ['apps/db.yaml', { allowPrune: ['PersistentVolumeClaim/default/db'] }, true],
  ['apps/db.yaml', { failOn: 'none' }, true],
])('dropping %s with %j passes: %s', async (path, options, ok) => {
  expect(await scene.effectOf({ [path]: null }, options)).toMatchObject({ ok, deletions: [{}] });
});

test('a claim that may not be pruned is only left behind', async () => {
  const checkout = await scene.checkout({ 'apps/db.yaml': claim('db', keeping) });
  expect(await scene.effectOf({ 'apps/db.yaml': null }, {}, checkout)).toMatchObject({
    ok: true,
    deletions: [],
    changes: [{ action: 'abandoned', object: db }],
  });
});

test('a change of an immutable field under force is a replacement', async () => {
  const checkout = await scene.checkout({ 'clusters/prod/apps.yaml': child('apps', './apps', { force: true }) });
  const slow = { ...claim('db'), spec: { ...claim('db').spec, storageClassName: 'slow' } };
  expect(await scene.effectOf({ 'apps/db.yaml': slow }, {}, checkout)).toMatchObject({
    ok: false,
    changes: [{ action: 'replaced', object: db }],
    deletions: [{ object: db, holdsData: true }],
  });
});

test('a move and a rename come with the safe way', async () => {
  const moved = await scene.effectOf({ 'apps/db.yaml': null, 'clusters/prod/db.yaml': claim('db') });
  expect(moved.changes).toMatchObject([{ action: 'moved', object: db, from: 'Kustomization flux-system/apps' }]);
  const renamed = await scene.effectOf({ 'clusters/prod/apps.yaml': child('services', './apps') });
  for (const result of [moved, renamed]) {
    expect(result.ok).toBe(false);
    expect(namesOf(result.deletions)).toContain(db);
    expect(JSON.stringify(result.safeWays)).toMatch(/prune/);
  }
});

test.each([
  ['bad YAML', { 'apps/web.yaml': 'apiVersion: v1\nkind: [' }, /web\.yaml/],
  ['a missing file', { 'apps/kustomization.yaml': { resources: ['gone.yaml'] } }, /gone\.yaml/],
  ['a missing path', { 'clusters/prod/apps.yaml': child('apps', './nowhere') }, /nowhere/],
  ['a failing template', { 'chart/templates/bad.yaml': '{{ fail "no luck" }}' }, /no luck/],
  ['a wrong type', { 'clusters/prod/apps.yaml': child('apps', './apps', { wait: 'yes please' }) }, /spec\.wait must/],
  ['a wrong interval', { 'apps/shop.yaml': release('shop', { interval: 'hourly' }) }, /spec\.interval must/],
])('%s breaks', async (_name, files, reason) => {
  const { ok, broken } = await scene.effectOf(files);
  expect(ok).toBe(false);
  expect(JSON.stringify(broken)).toMatch(reason);
});

test('a build that is broken already is not blamed on a request that leaves it alone', async () => {
  const checkout = await scene.checkout({ 'clusters/prod/old.yaml': child('old', './nowhere') });
  expect(await scene.effectOf({ 'apps/web.yaml': closed }, {}, checkout)).toMatchObject({ ok: true, broken: [] });
});

test('variables that only the cluster has matter only where the change depends on them', async () => {
  const checkout = await scene.checkout({
    'clusters/prod/apps.yaml': child('apps', './apps', fromVariables),
    'apps/shop.yaml': release('shop', { values: { persistence: '${keep}' } }),
    'apps/host.yaml': workload('host').replace('always', '${domain}'),
  });
  expect(await scene.effectOf({ 'apps/web.yaml': closed }, {}, checkout)).toMatchObject({ ok: true, unknown: [] });

  const files = { 'apps/shop.yaml': release('shop', { values: { persistence: '${other}' } }) };
  expect(await scene.effectOf(files, {}, checkout)).toMatchObject({
    ok: false,
    unknown: [{ object: 'HelmRelease default/shop', remedy: expect.stringContaining('`variables`') }],
  });
  const known = await scene.effectOf(files, { variables: { keep: 'true', other: 'false' } }, checkout);
  expect([known.unknown, namesOf(known.deletions)]).toEqual([[], [shopData]]);
});

test('no value of a Secret is shown, wherever it is copied to', async () => {
  const markers = { old: 'first-secret-value', next: 'second-secret-value' };
  const secret = (password: string) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login', namespace: 'default' },
    stringData: { password },
  });
  const valuesFrom = [{ kind: 'Secret', name: 'login', valuesKey: 'password', targetPath: 'greeting' }];
  const checkout = await scene.checkout({
    'apps/login.yaml': secret(markers.old),
    'apps/shop.yaml': release('shop', { valuesFrom }),
  });
  const result = await scene.effectOf({ 'apps/login.yaml': secret(markers.next) }, {}, checkout);
  expect(namesOf(result.changes)).toEqual(['ConfigMap default/shop-settings', 'Secret default/login']);
  expect(markersIn(JSON.stringify(result), markers)).toEqual([]);
});

test('random values and timestamps are no changes', async () => {
  const map = (name: string, data: string) =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n  id: {{ randAlphaNum 20 | quote }}\n  at: {{ now | quote }}\n${data}`;
  const checkout = await scene.checkout({
    'chart/templates/noise.yaml': map('noise', ''),
    'chart/templates/settings.yaml': map('mixed', '  greeting: {{ .Values.greeting }}\n'),
  });
  const files = { 'apps/shop.yaml': release('shop', { values: { greeting: 'hi' } }) };
  const { changes } = await scene.effectOf(files, {}, checkout);
  expect(namesOf(changes)).toEqual(['ConfigMap default/mixed', 'HelmRelease default/shop']);
  expect(changes[0].diff.match(/^[-+].*/gm)).toEqual(['-  greeting: hello', '+  greeting: hi']);
});

test('every cluster is found, equal inputs are rendered once, and a README starts no program', async () => {
  const cluster = (name: string, branch?: string) => ({
    ...syncOf(`clusters/${name}`, branch),
    [`clusters/${name}/apps.yaml`]: child('apps', './apps'),
  });
  const checkout = await scene.checkout({ ...cluster('a'), ...cluster('b'), ...cluster('later', 'release') });
  const [readme, values] = [
    await checkout.request({ 'README.md': 'Our fleet\n' }),
    await checkout.request({ 'apps/shop.yaml': release('shop', { values: { persistence: false } }) }),
  ];
  const { PATH = '' } = process.env;
  const programs = await recordingPath(scene.lab.dir, PATH, ['git', 'helm', 'kustomize']);
  vi.stubEnv('PATH', programs.path);
  try {
    expect((await scene.diff(readme)).clusters.flatMap(({ changes }) => changes)).toEqual([]);
    expect(await programs.calls()).not.toMatch(/^(helm|kustomize) /m);
    const { clusters } = await scene.diff(values);
    expect(clusters.map(({ path, ok, otherBranch }) => [path, ok, otherBranch])).toEqual([
      ['clusters/a', false, undefined],
      ['clusters/b', false, undefined],
      ['clusters/later', true, 'release'],
      ['clusters/prod', false, undefined],
    ]);
    expect((await programs.calls()).match(/^helm template /gm)).toHaveLength(2);
  } finally {
    vi.stubEnv('PATH', PATH);
  }
});

test('a cluster without a sync file must be named', async () => {
  const checkout = await scene.checkout({ 'clusters/prod/flux-system': null });
  const request = await checkout.request({ 'apps/db.yaml': null });
  await expect(scene.diff(request)).rejects.toThrow(/no gotk-sync\.yaml.*`paths`/s);
  await expect(scene.diff({ ...request, paths: ['clusters/typo'] })).rejects.toThrow('no folder of the repository');
  const { clusters } = await scene.diff({ ...request, paths: ['./clusters/prod/'] });
  expect(namesOf(clusters[0].deletions)).toEqual([db]);
});

test('a promotion is checked on the clusters that follow the branch which it goes to', async () => {
  const apps = child('apps', './apps');
  const checkout = await scene.checkout({ ...syncOf('clusters/live', 'release'), 'clusters/live/apps.yaml': apps });
  await checkout.git('branch', 'release');
  const request = await checkout.request({ 'apps/shop.yaml': null });
  const { clusters } = await scene.diff({ ...request, base: 'release' });
  expect(clusters.map(({ path, ok, otherBranch }) => [path, ok, otherBranch])).toEqual([
    ['clusters/live', false, undefined],
    ['clusters/prod', true, 'main'],
  ]);
});

test('each unknown release names its own source, even if another source is equal', async () => {
  const { url } = await scene.lab.chartServer();
  const source = (kind: string, name: string, spec: object) => ({
    ...{ apiVersion: 'source.toolkit.fluxcd.io/v1', kind, metadata: { name, namespace: 'default' } },
    spec: { interval: '1h', ...spec },
  });
  const names = ['first', 'second'];
  const fromIndex = names.flatMap((name) => [
    source('HelmRepository', name, { url }),
    release(name, {
      releaseName: 'same',
      chart: { spec: { chart: 'absent', sourceRef: { kind: 'HelmRepository', name } } },
    }),
  ]);
  const fromRegistry = names.flatMap((name) => [
    source('OCIRepository', name, { url: `oci://${new URL(url).host}/absent` }),
    release(name, { chart: undefined, chartRef: { kind: 'OCIRepository', name } }),
  ]);
  for (const [objects, offline] of [
    [fromIndex, false],
    [fromRegistry, true],
  ]) {
    const { unknown } = await scene.effectOf({ 'apps/twins.yaml': objects }, { offline });
    expect(unknown).toMatchObject(
      names.map((name) => ({
        object: `HelmRelease default/${name}`,
        summary: expect.stringContaining(`Repository default/${name}`),
      })),
    );
  }
});

test('a request that mends a broken build is unknown, since nobody can tell what was applied before', async () => {
  const checkout = await scene.checkout({ 'apps/kustomization.yaml': { resources: ['db.yaml', 'typo.yaml'] } });
  const mended = { 'apps/kustomization.yaml': { resources: ['web.yaml'] } };
  expect(await scene.effectOf(mended, {}, checkout)).toMatchObject({
    ok: false,
    unknown: [
      { object: 'Kustomization flux-system/apps', summary: expect.stringContaining('does not build in the base') },
    ],
  });
});

test('a cluster on another branch is checked if a further source of it follows the base', async () => {
  const sync = syncOf('clusters/live', 'release');
  const [[source]] = Object.values(sync);
  const checkout = await scene.checkout({
    ...sync,
    'clusters/live/latest.yaml': [
      {
        ...source,
        metadata: { ...source.metadata, name: 'latest' },
        spec: { ...source.spec, ref: { branch: 'main' } },
      },
      child('apps', './apps', { sourceRef: { kind: 'GitRepository', name: 'latest' } }),
    ],
  });
  const result = await scene.effectOf({ 'apps/db.yaml': null }, {}, checkout);
  expect([result.path, namesOf(result.deletions)]).toEqual(['clusters/live', ['PersistentVolumeClaim default/db']]);
});

test.each([
  ['GitRepository', ['Kustomization flux-system/apps']],
  ['ExternalArtifact', ['Kustomization flux-system/apps']],
  ['Bucket', []],
])('with a source of the kind %s that Git does not declare, these are unknown: %j', async (kind, unknown) => {
  const apps = child('apps', './apps', { sourceRef: { kind, name: 'by-hand' } });
  const checkout = await scene.checkout({ 'clusters/prod/apps.yaml': apps });
  const result = await scene.effectOf({ 'apps/db.yaml': null }, {}, checkout);
  expect(namesOf(result.unknown)).toEqual(unknown);
  expect(result.ok).toBe(unknown.length === 0);
});

test('a chart that needs an API group of the cluster is unknown, once its inputs change', async () => {
  const needy = '{{ if not (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}{{ fail "no CRD" }}{{ end }}';
  const checkout = await scene.checkout({ 'chart/templates/monitor.yaml': needy });
  expect(await scene.effectOf({ 'apps/web.yaml': closed }, {}, checkout)).toMatchObject({ ok: true, unknown: [] });
  const files = { 'apps/shop.yaml': release('shop', { values: { persistence: false } }) };
  expect(await scene.effectOf(files, {}, checkout)).toMatchObject({
    ok: false,
    unknown: [{ object: 'HelmRelease default/shop', detail: expect.stringContaining('no CRD') }],
  });
});

test('a Kustomization that a chart makes is followed', async () => {
  const checkout = await scene.checkout({
    'chart/templates/tenant.yaml': child('tenant', './tenant'),
    'tenant/db.yaml': claim('tenant'),
    'tenant/web.yaml': workload('tenant'),
  });
  const { deletions } = await scene.effectOf({ 'tenant/db.yaml': null }, {}, checkout);
  expect(namesOf(deletions)).toEqual(['PersistentVolumeClaim default/tenant']);
});

test('an object that two Kustomizations declare may be pruned by either', async () => {
  const checkout = await scene.checkout({
    'clusters/prod/infra.yaml': child('infra', './infra'),
    'infra/db.yaml': claim('db'),
    'infra/web.yaml': workload('infra'),
  });
  for (const path of ['apps/db.yaml', 'infra/db.yaml'])
    expect(namesOf((await scene.effectOf({ [path]: null }, {}, checkout)).deletions)).toEqual([db]);
});

test('an artifact that is packed from a folder of the repository is unknown', async () => {
  const metadata = { name: 'flux-system', namespace: 'flux-system' };
  const checkout = await scene.checkout({
    'clusters/prod/flux-system/gotk-sync.yaml': [
      {
        apiVersion: 'source.toolkit.fluxcd.io/v1',
        kind: 'OCIRepository',
        metadata,
        spec: { url: 'oci://r.invalid/a' },
      },
      child('flux-system', './prod', { sourceRef: { kind: 'OCIRepository', name: 'flux-system' } }),
    ],
  });
  expect(await scene.effectOf({ 'clusters/prod/apps.yaml': null }, {}, checkout)).toMatchObject({
    ok: false,
    unknown: [{ summary: 'It syncs ./prod of an artifact, and the repository has no such folder' }],
  });
});
