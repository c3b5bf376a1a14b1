// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { ApiError } from '../../../src/cluster/api-error.js';
import { isInert } from '../../../src/diff/inert.js';
import { isAccepted } from '../../../src/flux/consent.js';
import { DeclaredCluster } from '../../../src/flux/declared.js';
import { liveCluster, programRenderer } from '../../../src/flux/live.js';
import { memorySources } from '../../../src/flux/memory.js';
import { unreadable } from '../../../src/flux/world.js';
import { runOperation } from '../../../src/support/operation.js';
import { pathWith } from '../../lab/programs.js';
import { comparisonOf, configMap, gitRepository, kustomization, object, sealed, url, yaml } from './worlds.js';

beforeAll(async () => void vi.stubEnv('PATH', await pathWith(['kustomize'])));

const apps = (spec = {}) => ({ 'cluster/apps.yaml': yaml(kustomization('apps', './apps', spec)) });
const files = { ...apps(), 'apps/web.yaml': yaml(configMap('web')) };
const release = object('HelmRelease', 'shop', { apiVersion: 'helm.toolkit.fluxcd.io/v2' });
const claim = (storageClassName) => object('PersistentVolumeClaim', 'data', { spec: { storageClassName } });

/** The cluster as a user sees it who has no right to one kind. */
const forbidding = (forbidden) => (cluster) => ({
  ...cluster,
  get: async (ref) => (ref.kind === forbidden ? unreadable(ref) : cluster.get(ref)),
  list: async (kind) => (kind.kind === forbidden ? [] : cluster.list(kind)),
  mayList: async (kind) => kind.kind !== forbidden,
  metadataOf: async (kind) => (kind.kind === forbidden ? undefined : cluster.metadataOf(kind)),
  everything: async () => (await cluster.everything()).filter(({ kind }) => kind !== forbidden),
});

describe('what we may not read', () => {
  const withRelease = { files: { ...files, 'apps/shop.yaml': yaml(release) }, view: forbidding('HelmRelease') };

  test('a HelmRelease may read anything that changes', async () => {
    const { found, told } = await comparisonOf({ ...withRelease, commit: { 'chart/values.yaml': 'a: b' } });
    expect(told).toEqual({ unknown: ['apps: It has applied objects that we may not list: HelmRelease'] });
    expect(found.unknown[0].atStake).toMatchObject([{ kind: 'HelmRelease', metadata: { name: 'shop' } }]);
  });

  test('but not in a cluster that has none', async () => {
    const commit = { 'chart/values.yaml': 'a: b' };
    expect((await comparisonOf({ files, view: forbidding('HelmRelease'), commit })).told).toEqual({});
  });

  describe('a source may lead to the files that change', () => {
    const generator = object('ArtifactGenerator', 'cutter', {
      apiVersion: 'source.extensions.fluxcd.io/v1beta1',
      namespace: 'flux-system',
      spec: {
        sources: [{ alias: 'repo', kind: 'GitRepository', name: 'fleet' }],
        artifacts: [{ name: 'cut', copy: [{ from: '@repo/apps/**', to: '@artifact/apps/' }] }],
      },
    });
    const artifactOf = ({ apiVersion, kind, metadata }) => ({
      ...gitRepository({}, 'cut'),
      kind: 'ExternalArtifact',
      spec: { sourceRef: { apiVersion, kind, name: metadata.name } },
    });
    const maker = object('Maker', 'maker', { apiVersion: 'example.com/v1', namespace: 'flux-system' });
    const cut = { ...files, ...apps({ sourceRef: { kind: 'ExternalArtifact', name: 'cut' } }) };
    const chart = { ...gitRepository({}, 'shop'), kind: 'HelmChart' };
    const byChart = { ...release, spec: { chartRef: { kind: 'HelmChart', name: 'shop', namespace: 'flux-system' } } };

    test.each([
      ['GitRepository', 'fleet', ['root', 'apps'], { files }],
      ['ArtifactGenerator', 'cutter', ['apps'], { files: cut, given: [generator, artifactOf(generator)] }],
      ['Maker', 'maker', ['apps'], { files: cut, given: [maker, artifactOf(maker)] }],
      ['ExternalArtifact', 'cut', ['apps'], { files: cut, given: [maker, artifactOf(maker)] }],
      ['HelmChart', 'shop', ['shop'], { files, given: [chart, byChart] }],
    ])('%s', async (kind, name, appliers, world) => {
      const change = { ...world, view: forbidding(kind) };
      const { told } = await comparisonOf({ ...change, commit: { 'apps/web.yaml': yaml(configMap('site')) } });
      expect(told.unknown).toEqual(appliers.map((each) => `${each}: ${kind} flux-system/${name} cannot be read`));
      expect((await comparisonOf(change)).told).toEqual({});
    });
  });

  test('a HelmRelease that is deleted may hold data', async () => {
    const { found } = await comparisonOf({ ...withRelease, commit: { 'apps/shop.yaml': null } });
    expect(found.deletions).toMatchObject([{ object: { kind: 'HelmRelease' }, holdsData: true }]);
  });

  test("a StatefulSet's claims are scaled away all the same", async () => {
    const database = (replicas) => {
      const spec = {
        replicas,
        persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' },
        volumeClaimTemplates: [{ metadata: { name: 'data' } }],
      };
      return { 'apps/db.yaml': yaml(object('StatefulSet', 'db', { apiVersion: 'apps/v1', spec })) };
    };
    const { told } = await comparisonOf({
      files: { ...files, ...database(2) },
      commit: database(1),
      view: forbidding('PersistentVolumeClaim'),
    });
    expect(told).toEqual({ deletions: ['PersistentVolumeClaim data-db-1 < Kustomization apps'] });
  });

  test('a claim may be replaced when a failing Kustomization is forced', async () => {
    const conditions = [{ type: 'Ready', status: 'False', reason: 'ReconciliationFailed' }];
    const { told } = await comparisonOf({
      files: { ...files, 'apps/db.yaml': yaml(claim('fast')) },
      behind: { 'apps/db.yaml': yaml(claim('slow')) },
      edit: (live) => Object.assign(live['Kustomization apps'].status, { conditions }),
      commit: apps({ force: true }),
      view: forbidding('PersistentVolumeClaim'),
    });
    expect(told).toEqual({ unknown: [expect.stringMatching(/^apps: Only a dry run/)] });
  });
});

test.each([
  [422, true],
  [409, true],
  [400, false],
  [404, false],
  [403, undefined],
  [429, undefined],
  [500, undefined],
])('a dry run that ends with HTTP %i says that force replaces: %s', async (status, expected) => {
  const apply = () => Promise.reject(new ApiError(status, '', { summary: 'The dry run failed' }));
  expect(await liveCluster({ dryRun: { apply } }).rejects(claim('slow'))).toBe(expected);
});

test('a harmless doubt does not hide one about data from a pattern with a star', async () => {
  const variables = (data, more = {}) => configMap('vars', { namespace: 'flux-system', data, ...more });
  const database = (size) => ({
    'apps/db.yaml': yaml(object('Database', 'db', { apiVersion: 'example.com/v1', spec: { size } })),
  });
  const { found } = await comparisonOf({
    files: {
      ...apps({ force: true, postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'vars' }] } }),
      'apps/web.yaml': yaml(configMap('web-${env}')),
      ...database(1),
    },
    given: [variables({ env: 'one' })],
    applied: [variables({ env: sealed(3) }, { sops: {} })],
    commit: database(2),
  });
  expect(found.unknown[0].atStake.map(({ kind }) => kind)).toEqual(['ConfigMap', 'Database']);
  expect(isAccepted(['*/*/*'], found.unknown[0])).toBe(false);
});

test("without a cluster, a Secret's value is masked in the summary of a base that fails", () =>
  runOperation({ timeout: 60_000 }, async (operation) => {
    const root = kustomization('root', './cluster', {
      postBuild: { substituteFrom: [{ kind: 'Secret', name: 'vars' }] },
    });
    const child = kustomization('apps', './${folder}');
    const secret = object('Secret', 'vars', { namespace: 'flux-system', stringData: { folder: 'open-sesame' } });
    const cluster = await DeclaredCluster.settle({
      sources: memorySources([{ url, ref: 'refs/heads/main', files: { 'cluster/apps.yaml': yaml(child) } }]),
      renderer: programRenderer(operation),
      start: [root, gitRepository(), secret],
      outside: async () => undefined,
    });
    await cluster.inventoryOf(child);
    expect([...cluster.unrendered.values()]).toMatchObject([
      { reason: { summary: 'The path ./*** is not in the source' } },
    ]);
  }));

test.each([
  ['nothing', configMap('web'), true],
  ['a generator, by a pattern', object('ArtifactGenerator', 'cutter', { spec: { from: '@repo/*.tpl' } }), false],
])('a change to a template that is read by %s', async (_name, manifest, expected) => {
  const treeOf = (template) => {
    const texts = { 'all.yaml': yaml(manifest), 'helpers.tpl': template };
    return {
      entries: new Map(Object.entries(texts).map(([name, id]) => [name, { name, id, type: 'file' }])),
      read: async (paths) => new Map(paths.map((path) => [path, Buffer.from(texts[path])])),
    };
  };
  expect(await isInert({ base: treeOf('old'), merged: treeOf('new') })).toBe(expected);
});
