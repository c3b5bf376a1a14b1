import { beforeAll, expect, test } from 'vitest';
import { eventually } from '../../lab/lab.js';
import { identities, patched, paths, removing, setting, syncNow, workload } from '../../support/flux.js';
import { useScene } from './scene.js';

const scene = useScene();
const overriding = (...patches: Parameters<typeof patched>) => ({ kustomizationOverride: patched(...patches) });
const helmCrd = 'helmreleases.helm.toolkit.fluxcd.io';
const deleteNamespace = removing('v1', 'Namespace', 'flux-system');

beforeAll(async () => {
  await scene.repository.tag('v1.0.0');
  await scene.bootstrap();
});

test.each([
  ['another path', { path: 'clusters/staging' }, /syncs \.\/clusters\/prod, not \.\/clusters\/staging/],
  ['a patched path', overriding(setting('Kustomization', '/spec/path', './apps')), /not \.\/apps/],
  [
    'no root',
    overriding(removing('kustomize.toolkit.fluxcd.io/v1', 'Kustomization', 'flux-system')),
    /no Kustomization/,
  ],
  ['half a rename', overriding(setting('GitRepository', '/metadata/name', 'mono')), /patch spec\.sourceRef/],
  [
    'no kustomize-controller',
    overriding(removing('apps/v1', 'Deployment', 'kustomize-controller')),
    /no kustomize-controller/,
  ],
  [
    'no helm-controller',
    overriding(removing('apps/v1', 'Deployment', 'helm-controller')),
    /prune itself\n.*helm-controller/,
  ],
  [
    'no CRD',
    overriding(removing('apiextensions.k8s.io/v1', 'CustomResourceDefinition', helmCrd)),
    /prune itself\n.*helmreleases/,
  ],
  [
    'no rights',
    overriding(removing('rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'cluster-reconciler-flux-system')),
    /prune itself/,
  ],
  ['a name prefix', { kustomizationOverride: `${patched()}namePrefix: new-\n` }, /prune/],
  [
    'a target namespace',
    overriding(setting('Kustomization', '/spec/targetNamespace', 'apps')),
    /prune itself\n.*Namespace flux-system/,
  ],
  [
    'a root that patches its namespace away',
    overriding(setting('Kustomization', '/spec/patches', [{ patch: JSON.stringify(deleteNamespace.patch) }])),
    /prune itself\n.*Namespace flux-system/,
  ],
  ['ignore rules', overriding(setting('GitRepository', '/spec/ignore', 'flux-system/')), /spec\.ignore/],
  [
    'a checkout of Flux alone',
    overriding(setting('GitRepository', '/spec/sparseCheckout', ['clusters/prod/flux-system'])),
    /would prune 1 of.*\nConfigMap default\/shop/,
  ],
  ['ignoring a workload', overriding(setting('GitRepository', '/spec/ignore', 'shop.yaml')), /ConfigMap default\/shop/],
  ['an invalid role binding', overriding(setting('ClusterRoleBinding', '/roleRef/name', 'view')), /roleRef/],
  ['a sparse checkout', overriding(setting('GitRepository', '/spec/sparseCheckout', ['apps'])), /sparseCheckout/],
  ['a tag from before Flux', overriding(setting('GitRepository', '/spec/ref', { tag: 'v1.0.0' })), /prune itself/],
  [
    'a range from before Flux',
    overriding(setting('GitRepository', '/spec/ref', { semver: '>=1.0.0, <2' })),
    /prune itself/,
  ],
  [
    'an unknown repository',
    overriding(setting('GitRepository', '/spec/url', 'https://git.invalid/x')),
    /Cannot forecast/,
  ],
  [
    'an invalid Deployment',
    overriding(setting('Deployment', '/spec/replicas', -1, 'helm-controller')),
    /spec\.replicas/,
  ],
])('a live cluster refuses %s, and nothing is written', async (_name, changes, reason) => {
  expect(await scene.refusal(changes)).toMatch(reason);
});

test('ignore rules that keep the Flux folder are accepted', async () => {
  const { pushed } = await scene.bootstrap(
    overriding(setting('GitRepository', '/spec/ignore', '/*\n!/clusters/prod\n')),
  );
  expect(pushed).toBe(true);
  await scene.bootstrap(overriding());
});

test('a controller can be dropped only once nothing uses its CRDs', async () => {
  const { cluster } = scene;
  const withoutHelm = { components: ['source-controller', 'kustomize-controller', 'notification-controller'] };
  await cluster.apply({
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: { name: 'database', namespace: 'default' },
    spec: { interval: '1h', chartRef: { kind: 'OCIRepository', name: 'database' } },
  });
  expect(await scene.refusal({ ...withoutHelm, force: true })).toMatch(/HelmRelease default\/database, with Custom/);

  await cluster.delete('/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases/database');
  await scene.bootstrap(withoutHelm);
  await eventually(async () => (await cluster.get(paths.crd(helmCrd))) === undefined);
  await scene.bootstrap();
});

test('a new branch must hold the workloads, and then the cluster follows it', async () => {
  const { cluster, repository } = scene;
  const before = await identities(cluster, [paths.workload(), paths.namespace()]);
  await repository.createBranch('next');
  await repository.commit({ 'clusters/prod/shop.yaml': null }, { branch: 'next' });
  expect(await scene.refusal({ git: { branch: 'next' } })).toMatch(/would prune 1 of.*\n.*ConfigMap default\/shop/);

  await repository.commit(
    { 'clusters/prod/kustomization.yaml': 'resources:\n- shop.yaml\n', 'clusters/prod/shop.yaml': workload() },
    { branch: 'next' },
  );
  expect(await scene.refusal({ git: { branch: 'next' }, force: true })).toMatch(/prune itself/);

  await repository.commit({ 'clusters/prod/kustomization.yaml': null }, { branch: 'next' });
  const { commit } = await scene.bootstrap({ git: { branch: 'next' } });
  await syncNow(cluster);
  expect((await cluster.get(paths.root()))?.status.lastAppliedRevision).toBe(`next@sha1:${commit}`);
  expect(await identities(cluster, [paths.workload(), paths.namespace()])).toEqual(before);
  await scene.bootstrap();
  expect((await cluster.get(paths.source()))?.spec.ref).toEqual({ branch: 'main' });
});

test('a root that the user suspended stays suspended, and is not renamed', async () => {
  const { cluster } = scene;
  await cluster.patch(paths.root(), { spec: { suspend: true } });
  expect(await scene.refusal({ kustomizationName: 'root' })).toContain('is suspended');
  expect((await scene.bootstrap({ logLevel: 'debug' })).warnings).toEqual([expect.stringContaining('is suspended')]);
  await cluster.patch(paths.source(), { spec: { ref: { branch: 'next' } } });
  await scene.bootstrap();
  expect((await cluster.get(paths.root()))?.spec.suspend).toBe(true);
  await cluster.patch(paths.root(), { spec: { suspend: null } });
  await syncNow(cluster);
});

test('an object that was added to a generated file is not pruned by overwriting it', async () => {
  const path = `${scene.folder}/gotk-sync.yaml`;
  const generated = (await scene.repository.read(path)) ?? '';
  await scene.repository.commit({ [path]: `${generated}---\n${workload('added')}` });
  await syncNow(scene.cluster);
  expect(await scene.refusal()).toMatch(/would prune 1 of.*\nConfigMap default\/added/);
  await scene.repository.commit({ [path]: generated });
  await syncNow(scene.cluster);
});

test.each(['Helm', 'flux-operator'])('an install that %s manages is taken over only by force', async (manager) => {
  const crd = paths.crd('gitrepositories.source.toolkit.fluxcd.io');
  await scene.cluster.patch(crd, { metadata: { labels: { 'app.kubernetes.io/managed-by': manager } } });
  expect(await scene.refusal()).toContain(`managed by ${manager}`);
  await scene.bootstrap({ force: true });
  expect((await scene.bootstrap()).applied).toEqual([]);
});
