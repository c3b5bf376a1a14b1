import { readFileSync } from 'node:fs';
import { beforeAll, expect, test, vi } from 'vitest';
import { loadFleet } from '../../src/fleet/load.js';
import { identities, login, paths } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { componentsPath, expectEmptyPlans, exportFlux, sampleOf, writeState } from './samples.js';
import { type Site, useScene } from './scene.js';

const sample = sampleOf('6a9e3cc');
const { resource, files, namespaceAnnotations } = sample.json('install.json');

const scene = useScene({ hasRealRelease: true });
let site: Site;
let isInstalled = false;
beforeAll(async () => {
  files[componentsPath] = await exportFlux(files[componentsPath]);
  const [cluster, repository] = await Promise.all([scene.lab.cluster({ controllers: false }), scene.repository()]);
  site = await scene.site({ cluster, repository });
  await site.write(readFileSync(cluster.kubeconfig, 'utf8'), 'kubeconfig');
});

async function restoreInstall() {
  const { cluster, repository } = site;
  await repository.commit(files);
  const manifests = files[componentsPath] + files['clusters/prod/flux-system/gotk-sync.yaml'];
  await cluster.apply(manifests, { fieldManager: 'flux' });
  const own = (kind: string, metadata: object, rest = {}) => ({ apiVersion: 'v1', kind, metadata, ...rest });
  const data = { username: btoa('git'), password: btoa('token'), 'ca.crt': btoa(scene.server.ca) };
  await cluster.apply(
    [
      own('Namespace', { name: 'flux-system', annotations: namespaceAnnotations }),
      own('Secret', { name: 'flux-system', namespace: 'flux-system' }, { data }),
      own('ConfigMap', { name: 'flux-variables', namespace: 'flux-system' }, { data: resource.variables }),
    ],
    { fieldManager: 'fluxstrap' },
  );
  isInstalled = true;
}

async function openState(format: string) {
  if (!isInstalled) await restoreInstall();
  const state = sample.json(`${format}.tfstate`);
  const [{ attributes }] = state.resources[0].instances;
  if (format === 'text') attributes.repository_files[componentsPath] = files[componentsPath];
  await writeState(site, state, files);
  const git = {
    url: site.repository.url,
    http: { ...login, certificate_authority: scene.server.ca },
    cluster: { url: 'https://git.invalid/fleet.git', http: { username: 'git', password: 'token' } },
  };
  await site.write(
    fluxModule({ kubernetes: { config_path: 'kubeconfig' }, git }, { ...resource, repository_files_format: format }),
  );
}

test.each(['text', 'digest'])('a state with %s plans empty, with a refresh and without', async (format) => {
  await openState(format);
  await expectEmptyPlans(site);
});

test('a root that it left suspended is drift, and a destroy spares the namespace that it marked', async () => {
  const { cluster, repository } = site;
  await openState('digest');
  isInstalled = false;
  await cluster.patch(paths.root('root'), {
    metadata: { annotations: { 'fluxstrap/held': 'true' } },
    spec: { suspend: true },
  });
  expect((await site.run(['plan'])).stdout).toContain('was left suspended');
  await site.destroy();
  expect(await repository.files()).toEqual(['README.md']);
  await identities(cluster, [paths.namespace()]);
});

test('a fleet file loads', async () => {
  for (const name of ['GIT_PASSWORD', 'FACTORY_7_TOKEN']) vi.stubEnv(name, 'secret');
  const waves = await loadFleet(sample.path('fleet.yaml'), { kubeconfigs: [], gates: true });
  expect(waves.map(({ clusters }) => clusters.map(({ spec }) => spec.install.syncFolder))).toEqual([
    ['clusters/eu-west-1', 'clusters/staging'],
    ['clusters/eu-central-1', 'clusters/edge/factory-7', 'clusters/us-east-1'],
  ]);
});
