// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { beforeAll, expect, vi } from 'vitest';
import { withEngine } from '../../src/install/engine.js';
import { resolveStatus } from '../../src/spec/diagnosis.js';
import { resolveSpec } from '../../src/spec/spec.js';
import { useScene } from '../integration/install/scene.js';
import { pathWith } from '../lab/programs.js';
import { prefixed, shopChart } from '../support/charts.js';
import { paths, workload } from '../support/flux.js';
import { child } from '../support/layout.js';
import { claimsOf, filesOf, fromVariables, release, withHelm } from '../support/objects.js';
import { story } from '../support/story.js';
import { releasingClaims } from './model-settle.js';

const { FLUXSTRAP_LAB_CONTROLLERS: controllers, FLUXSTRAP_LAB_RELEASES: releaseMirror } = process.env;
if (!controllers || !releaseMirror) throw new Error('Set FLUXSTRAP_LAB_CONTROLLERS and FLUXSTRAP_LAB_RELEASES.');

const scene = useScene({ components: withHelm });
const controls = { timeout: 120_000 };
const waitFor = ['Kustomization/*/*', 'HelmRelease/*/*'];
const settings = (branch: string, VERSION: string, more = {}) => ({
  ...{ version: 'v2.9.4', releaseMirror, cacheDir: scene.lab.dir, componentsExtra: ['source-watcher'] },
  ...{ waitFor, deletionGuard: true, git: { branch }, variables: { VERSION }, ...more },
});

const fleet = { kind: 'GitRepository', name: 'flux-system' };
const source = (kind: string, name: string, spec: object, apiVersion = 'source.toolkit.fluxcd.io/v1') => ({
  ...{ apiVersion, kind, metadata: { name, namespace: 'flux-system' } },
  spec: { ...(kind !== 'ArtifactGenerator' && { interval: '1h' }), ...spec },
});
const releaseOf = (name: string, spec: object) => release(name, spec, { namespace: 'flux-system' });
const referring = (name: string, kind: string) => releaseOf(name, { chart: undefined, chartRef: { kind, name } });
const cutting = (name: string, more = {}) => ({
  name,
  copy: [{ from: `@repo/${name}/**`, to: '@artifact/' }],
  ...more,
});

const chartSaying = (greeting: string, version = '1.0.0') => {
  const chart = shopChart(version);
  return { ...chart, 'values.yaml': chart['values.yaml'].replace('hello', greeting) };
};
const saying = (name: string, text: string) => workload(name).replace('always', text);
const fromGit = { workloads: ['cut', 'dependent', 'included'], releases: ['generated', 'in-git', 'own-chart'] };
const fromRegistry = { workloads: ['pulled'], releases: ['pushed', 'listed'] };
const filesSaying = (text: string) => ({
  ...prefixed('chart', chartSaying(text)),
  ...Object.fromEntries(fromGit.workloads.map((name) => [`${name}/app.yaml`, saying(name, text)])),
});

async function expectSaid(text: string, { workloads, releases }: typeof fromGit) {
  const found = await Promise.all([
    ...workloads.map(async (name) => [name, (await scene.cluster.get(paths.workload(name)))?.data.open]),
    ...releases.map(async (name) => {
      const map = await scene.cluster.get(`/api/v1/namespaces/flux-system/configmaps/${name}-settings`);
      return [name, map?.data.greeting];
    }),
  ]);
  expect(found).toEqual([...workloads, ...releases].map((name) => [name, text]));
}

async function branchOff(branch: string, files: Record<string, string | null>) {
  await scene.repository.git('branch', branch, 'main');
  await scene.repository.commit(files, { branch });
}

// Every interval is an hour, so whatever happens here is the run's doing.
beforeAll(async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  const [charts, registry, library] = await Promise.all([
    scene.lab.chartServer(),
    scene.lab.registry(),
    scene.server.createRepository('library', { files: { 'README.md': 'A library\n' } }),
  ]);
  for (const [version, text] of Object.entries({ '1.0.0': 'first', '1.0.1': 'second' })) {
    await registry.pushChart('charts', await charts.add(chartSaying(text, version)));
    await registry.push('pulled', version, { 'app.yaml': saying('pulled', text) });
  }
  const tagged = (name: string) => ({ url: registry.url(name), insecure: true, ref: { tag: '${VERSION}' } });
  const layerSelector = { mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', operation: 'copy' };
  const artifacts = [
    cutting('cut'),
    cutting('dependent', { revision: '@repo' }),
    { name: 'generated', copy: [{ from: '@repo/chart/**', to: '@artifact/shop/' }] },
  ];
  const reading = (name: string, kind: string, path = './', spec = {}) =>
    child(name, path, { sourceRef: { kind, name }, ...spec });
  await scene.repository.commit({
    ...filesSaying('first'),
    ...filesOf({
      'clusters/prod/apps.yaml': child('apps', './apps', fromVariables),
      'apps/sources.yaml': [
        source(
          'ArtifactGenerator',
          'cutter',
          { sources: [{ alias: 'repo', ...fleet }], artifacts },
          'source.extensions.fluxcd.io/v1beta1',
        ),
        source('GitRepository', 'included', {
          ...{ url: library.url, ref: { branch: 'main' }, secretRef: { name: 'flux-system' } },
          include: [{ repository: { name: fleet.name }, fromPath: 'included', toPath: 'fleet' }],
        }),
        source('HelmChart', 'own-chart', { chart: './chart', reconcileStrategy: 'Revision', sourceRef: fleet }),
        source('OCIRepository', 'pulled', tagged('pulled')),
        source('OCIRepository', 'pushed', { ...tagged('charts/shop'), layerSelector }),
        source('HelmRepository', 'listed', { type: 'oci', url: registry.url('charts'), insecure: true }),
      ],
      'apps/readers.yaml': [
        reading('cut', 'ExternalArtifact'),
        reading('dependent', 'ExternalArtifact', './', { dependsOn: [{ name: 'cut' }] }),
        reading('included', 'GitRepository', './fleet'),
        reading('pulled', 'OCIRepository'),
        referring('generated', 'ExternalArtifact'),
        referring('own-chart', 'HelmChart'),
        referring('pushed', 'OCIRepository'),
        releaseOf('in-git', {}),
        releaseOf('listed', {
          chart: {
            spec: { chart: 'shop', version: '${VERSION}', sourceRef: { kind: 'HelmRepository', name: 'listed' } },
          },
        }),
      ],
    }),
  });
});

const step = story('a change reaches its readers through every kind of source, and so does a teardown');
let claims: Record<string, string>;

step('a first run ends once everything is applied', async () => {
  await scene.bootstrap(settings('main', '1.0.0'));
  for (const readers of [fromGit, fromRegistry]) await expectSaid('first', readers);
  claims = await claimsOf(scene.cluster);
  expect(Object.keys(claims)).toHaveLength(5);
  const spec = resolveStatus({ kubernetes: { configPath: scene.cluster.kubeconfig }, waitFor });
  const status = await withEngine((engine) => engine.clusterStatus(spec, controls));
  expect(status).toMatchObject({ health: 'healthy', attention: [] });
});

step('a new variable', async () => {
  expect(await scene.bootstrap(settings('main', '1.0.1'))).toMatchObject({ warnings: [] });
  await expectSaid('second', fromRegistry);
});

step('a new branch', async () => {
  await branchOff('next', filesSaying('second'));
  expect(await scene.bootstrap(settings('next', '1.0.1'))).toMatchObject({ warnings: [] });
  await expectSaid('second', fromGit);
});

step('a branch whose chart drops its claim is refused, for each release', async () => {
  await branchOff('lossy', { 'chart/templates/claim.yaml': null });
  const message = await scene.refusal(settings('lossy', '1.0.1'));
  for (const name of fromGit.releases) expect(message).toContain(`PersistentVolumeClaim flux-system/${name}-data`);
});

step('a tag that does not exist fails the run at once, and going back heals', async () => {
  const unknown = { allowPrune: ['*/*/*', 'HelmRelease/*/*'] };
  await expect(scene.bootstrap(settings('next', '9.9.9', unknown))).rejects.toThrow(/cannot become ready.*9\.9\.9/s);
  await scene.bootstrap(settings('next', '1.0.0'));
  await expectSaid('first', fromRegistry);
});

step("so does a branch that lacks a generator's or an include's folder", async () => {
  for (const [folder, cause] of Object.entries({ cut: 'ArtifactGenerator', included: 'included' })) {
    await branchOff(`no-${folder}`, { [folder]: null });
    const run = scene.bootstrap(settings(`no-${folder}`, '1.0.0', { allowPrune: ['*/*/*', 'HelmRelease/*/*'] }));
    await expect(run).rejects.toThrow(new RegExp(`cannot become ready.*${cause}`, 's'));
  }
  await scene.bootstrap(settings('main', '1.0.0'));
  await expectSaid('first', fromGit);
  expect(await claimsOf(scene.cluster)).toEqual(claims);
});

step('a teardown lists each claim, and removes them', async () => {
  const spec = resolveSpec(scene.options(settings('main', '1.0.0', { onDestroy: 'remove-workloads' })));
  const { deletions: confirmed } = await withEngine((engine) => engine.planDestroy(spec, controls));
  expect(confirmed.filter((name) => name.startsWith('PersistentVolumeClaim'))).toHaveLength(5);
  await releasingClaims(
    scene.cluster,
    withEngine((engine) => engine.destroy(spec, controls, { confirmed })),
  );
  expect(await claimsOf(scene.cluster)).toEqual({});
  for (const name of [...fromGit.workloads, ...fromRegistry.workloads])
    expect(await scene.cluster.get(paths.workload(name))).toBeUndefined();
});
