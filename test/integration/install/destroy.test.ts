import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { destroy, uninstall } from '../../../src/index.js';
import { twoControllers } from '../../support/components.js';
import { fluxFiles, identities, paths } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: [...twoControllers, 'source-watcher'] });
const filesInGit = async () => (await scene.repository.files()).filter((path) => path.startsWith(scene.folder));
async function destroying(changes = {}, timeout = 120_000) {
  const warnings: string[] = [];
  const onProgress = (event) => event.type === 'warning' && warnings.push(`${event.summary}\n${event.detail}`);
  await destroy(scene.options(changes), { timeout, onProgress });
  return warnings;
}

const step = story('a destroy removes only what it is sure of');

step('a malformed kubeconfig or an untrusted certificate is not a cluster that is gone', async () => {
  await scene.bootstrap();
  const configPath = join(scene.lab.dir, 'broken.yaml');
  await writeFile(configPath, 'clusters: [\n');
  const untrusted = { host: scene.cluster.url, token: scene.cluster.token };
  await expect(destroying({ kubernetes: { configPath }, destroyWithoutCluster: true })).rejects.toThrow('broken.yaml');
  await expect(destroying({ kubernetes: untrusted, destroyWithoutCluster: true })).rejects.toThrow(/certificate/);
  expect(await filesInGit()).toEqual(fluxFiles(scene.folder));
});

step('an uninstall that names a path refuses a cluster that syncs another', async () => {
  const before = await scene.cluster.writes();
  await expect(uninstall({ kubernetes: scene.options().kubernetes, path: './clusters/test' })).rejects.toThrow(
    'This cluster syncs ./clusters/prod',
  );
  expect(await scene.cluster.writes()).toEqual(before);
});

step("a namespace with other people's Secrets stays, and an ArtifactGenerator holds nothing up", async () => {
  const { cluster } = scene;
  const names = ['sops-age', 'sh.helm.release.v1.shop.v1'];
  await cluster.apply(
    names.map((name) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace: 'flux-system' } })),
  );
  await cluster.apply({
    apiVersion: 'source.extensions.fluxcd.io/v1beta1',
    kind: 'ArtifactGenerator',
    metadata: { name: 'apps', namespace: 'default', finalizers: ['source.extensions.fluxcd.io/finalizer'] },
    spec: {
      sources: [{ alias: 'repo', kind: 'GitRepository', name: 'flux-system' }],
      artifacts: [{ name: 'apps', copy: [{ from: '@repo/apps/**', to: '@artifact/' }] }],
    },
  });
  const secrets = names.map((name) => paths.secret(name));
  const before = await identities(cluster, secrets);
  expect(await destroying({ deleteGitManifests: false })).toEqual([
    expect.stringMatching(/flux-system stays.*sh.helm.*sops-age/s),
  ]);
  expect(await identities(cluster, secrets)).toEqual(before);
  expect(await cluster.list(paths.crd('').slice(0, -1))).toEqual([]);
  for (const path of secrets) await cluster.delete(path);
});

step('a cluster without Flux may be the wrong one, so the files stay', async () => {
  expect(await destroying({ keepNamespace: true })).toEqual([expect.stringContaining('stays in Git')]);
  expect(await filesInGit()).toEqual(fluxFiles(scene.folder));
});

step('what holds a namespace up is named, and the next destroy knows the cluster and finishes', async () => {
  const { cluster } = scene;
  await scene.bootstrap();
  const service = '/api/v1/namespaces/flux-system/services/source-controller';
  await cluster.patch(service, { metadata: { finalizers: ['example.com/balancer'] } });
  const { message } = await destroying({}, 45_000).catch((error) => error);
  expect(message).toMatch(/waiting for Namespace flux-system to be deleted.*example.com\/balancer/s);
  await cluster.patch(service, { metadata: { finalizers: null } });
  expect(await destroying()).toEqual([]);
  expect(await filesInGit()).toEqual([]);
  await identities(cluster, [paths.workload()]);
});
