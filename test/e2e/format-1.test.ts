import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { brotliCompressSync } from 'node:zlib';
import { beforeAll, expect, test, vi } from 'vitest';
import { loadFleet } from '../../src/fleet/load.js';
import { outputOf } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { identities, login, paths } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { type Site, useScene } from './scene.js';

const pathOf = (name: string) => fileURLToPath(new URL(`../samples/format-1/${name}`, import.meta.url));
const sample = (name: string) => JSON.parse(readFileSync(pathOf(name), 'utf8'));
const { resource, files, namespaceAnnotations } = sample('install.json');
const components = 'clusters/prod/flux-system/gotk-components.yaml';

const scene = useScene({ hasRealRelease: true });
let site: Site;
beforeAll(async () => {
  // Terraform sorts a set.
  const text = await outputOf(await program('flux'), [
    'install',
    '--export',
    `--components=${resource.components.toSorted()}`,
  ]);
  expect(`sha256:${createHash('sha256').update(text).digest('hex')}`).toBe(files[components]);
  files[components] = text;
  const [cluster, repository] = await Promise.all([scene.lab.cluster({ controllers: false }), scene.repository(files)]);
  site = await scene.site({ cluster, repository });

  await cluster.apply(text + files['clusters/prod/flux-system/gotk-sync.yaml'], { fieldManager: 'flux' });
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
  await site.write(readFileSync(cluster.kubeconfig, 'utf8'), 'kubeconfig');
});

async function openState(format: string) {
  const state = sample(`${format}.tfstate`);
  const [instance] = state.resources[0].instances;
  const { 'README.md': _, ...ours } = files;
  const packed = btoa(JSON.stringify(brotliCompressSync(JSON.stringify(ours)).toString('base64')));
  instance.private = btoa(atob(instance.private).replace('PACKED', packed));
  if (format === 'text') instance.attributes.repository_files[components] = files[components];
  await site.write(JSON.stringify(state), 'terraform.tfstate');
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
  await site.expectEmptyPlan();
  expect((await site.run(['plan', '-detailed-exitcode', '-refresh=false'])).status).toBe(0);
});

test('a root that it left suspended is drift, and a destroy spares the namespace that it marked', async () => {
  const { cluster, repository } = site;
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
  const waves = await loadFleet(pathOf('fleet.yaml'), { kubeconfigs: [], gates: true });
  expect(waves.map(({ clusters }) => clusters.map(({ spec }) => spec.install.syncFolder))).toEqual([
    ['clusters/eu-west-1', 'clusters/staging'],
    ['clusters/eu-central-1', 'clusters/edge/factory-7', 'clusters/us-east-1'],
  ]);
});
