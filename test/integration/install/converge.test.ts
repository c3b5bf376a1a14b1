import { expect } from 'vitest';
import { destroy, findDrift, uninstall } from '../../../src/index.js';
import { eventually } from '../../lab/lab.js';
import {
  containerOf,
  expectReady,
  identities,
  login,
  patched,
  paths,
  secretData,
  setting,
  syncNow,
  workload,
} from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene();

const step = story('a bootstrap converges through changes of its options, its files and its cluster, and is destroyed');

step('a first run lists what the user has in the folder, spares their namespace, and is one commit', async () => {
  const { cluster, repository, folder } = scene;
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'flux-system' } });
  await repository.commit({ [`${folder}/settings.yaml`]: workload('settings') });
  const before = await repository.log();

  const git = { authorName: 'Platform', authorEmail: 'platform@example.com', commitMessageAppendix: '[skip ci]' };
  const { commit } = await scene.bootstrap({ git });
  const message = 'Add Flux v2.8.8 component manifests for clusters/prod\n\n[skip ci]';
  const ours = expect.objectContaining({ sha: commit, author: 'Platform <platform@example.com>', message });
  expect(await repository.log()).toEqual([ours, ...before]);
  expect(await repository.read(`${folder}/kustomization.yaml`)).toContain('- settings.yaml');
  expect(await secretData(cluster)).toEqual(login);
});

step('a generated file that means the same keeps its bytes', async () => {
  const { repository, folder } = scene;
  const path = `${folder}/gotk-sync.yaml`;
  const head = await repository.commit({
    [path]: `\uFEFF# Reviewed\n${await repository.read(path)}`.replaceAll('\n', '\r\n'),
  });
  expect(await scene.bootstrap()).toMatchObject({ pushed: false, commit: head, applied: [] });
});

step('a patch above the Flux folder is neither drift nor fought', async () => {
  const { cluster, repository } = scene;
  const patch = setting('Deployment', '/spec/template/spec/containers/0/args/-', '--concurrent=9', 'helm-controller');
  const above = patched(patch).replace('gotk-components.yaml', 'flux-system').replace('gotk-sync.yaml', 'shop.yaml');
  await repository.commit({ 'clusters/prod/kustomization.yaml': above });
  await syncNow(cluster);
  await eventually(async () => {
    const { metadata, status } = (await cluster.get(paths.deployment('helm-controller'))) ?? {};
    return (
      status.observedGeneration === metadata?.generation && status.availableReplicas === 1 && status.replicas === 1
    );
  });

  expect(await findDrift(scene.options())).toEqual([]);
  expect((await scene.bootstrap()).applied).toEqual([]);
  expect((await containerOf(cluster, 'helm-controller')).args).toContain('--concurrent=9');
  await repository.commit({ 'clusters/prod/kustomization.yaml': null });
});

step('a controller that was scaled to zero is drift, and comes back', async () => {
  await scene.cluster.patch(paths.deployment('kustomize-controller'), { spec: { replicas: 0 } });
  expect(await findDrift(scene.options())).toEqual(['Deployment flux-system/kustomize-controller is scaled to zero']);
  await scene.bootstrap();
  expect((await scene.cluster.get(paths.deployment('kustomize-controller')))?.spec.replicas).toBe(1);
});

step("another kind of login replaces our keys in the Secret, and keeps the user's", async () => {
  const { cluster, server } = scene;
  await cluster.patch(paths.secret(), { stringData: { note: 'mine' } });
  server.login = { bearerToken: 'token-1' };
  const git = { http: { bearerToken: 'token-1\n', allowInsecureHttp: true } };
  expect(await scene.bootstrap({ git })).toMatchObject({ pushed: false, applied: ['Secret flux-system/flux-system'] });
  expect(await secretData(cluster)).toEqual({ bearerToken: 'token-1', note: 'mine' });
  server.login = login;
  await scene.bootstrap();
});

step('registry credentials may hold colons, and reach the pull Secret but not Git', async () => {
  await scene.bootstrap({ registry: '10.0.0.1:5000/flux/', imagePullSecret: 'pull', registryCredentials: 'robot:a:b' });
  const config = JSON.parse((await secretData(scene.cluster, paths.secret('pull')))['.dockerconfigjson'] ?? '');
  expect(config).toEqual({
    auths: { '10.0.0.1:5000/flux': { username: 'robot', password: 'a:b', auth: btoa('robot:a:b') } },
  });
  expect(await scene.repository.read(`${scene.folder}/gotk-components.yaml`)).not.toContain('robot');
});

step('a sparse checkout reaches the source, once the branch has its folders', async () => {
  const options = { sparseCheckout: ['clusters/prod', 'apps'] };
  expect(await scene.refusal(options)).toContain('until the branch has apps');
  await scene.repository.commit({ 'apps/README.md': 'Apps' });
  expect((await scene.bootstrap(options)).warnings).toEqual([]);
  expect((await scene.cluster.get(paths.source()))?.spec.sparseCheckout).toEqual(['clusters/prod', 'apps']);
});

step('a sparse checkout that cannot be fetched can be taken back, though Flux has applied it too', async () => {
  await scene.repository.commit({ 'apps/README.md': null });
  const { apiVersion, kind, spec } = await scene.cluster.get(paths.source());
  const metadata = { name: 'flux-system', namespace: 'flux-system' };
  await scene.cluster.apply({ apiVersion, kind, metadata, spec }, { fieldManager: 'kustomize-controller' });
  await scene.bootstrap();
  expect((await scene.cluster.get(paths.source()))?.spec.sparseCheckout).toBeUndefined();
});

step('with secret creation off, no Secret is made', async () => {
  await scene.bootstrap({ secretName: 'mine', disableSecretCreation: true, healthCheck: 'skip' });
  expect(await scene.cluster.get(paths.secret('mine'))).toBeUndefined();
});

step('a repaired source that a stale sync sets back is repaired again', async () => {
  const { cluster, server } = scene;
  // Plays that sync, at the moment when the repaired source first reaches for Git.
  const stop = server.intercept(async ({ isFromCluster }) => {
    const source = isFromCluster ? await cluster.get(paths.source()) : undefined;
    if (source?.spec.secretRef.name !== 'flux-system') return undefined;
    stop();
    const { apiVersion, kind, spec } = source;
    const metadata = { name: 'flux-system', namespace: 'flux-system' };
    const stale = { apiVersion, kind, metadata, spec: { ...spec, secretRef: { name: 'mine' } } };
    await cluster.apply(stale, { fieldManager: 'kustomize-controller' });
    return { status: 503 };
  });
  expect(await scene.bootstrap()).toMatchObject({ warnings: [] });
  await expectReady(cluster, paths.source());
});

step('encrypted objects are left to the controller, whose key the root names from the first apply', async () => {
  const { cluster, repository, folder } = scene;
  const ciphertext = 'ENC[AES256_GCM,data:c2VjcmV0,iv:aXY=,tag:dGFn,type:str]';
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'sealed', namespace: 'flux-system' } };
  await repository.commit({
    [`${folder}/sealed.yaml`]: JSON.stringify({
      ...secret,
      stringData: { token: ciphertext },
      sops: { mac: ciphertext },
    }),
    [`${folder}/sealed.env`]: `token=${ciphertext}\n`,
  });
  const decrypting = patched(setting('Kustomization', '/spec/decryption', { provider: 'sops' }));
  const generator = 'secretGenerator:\n  - { name: generated, namespace: flux-system, envs: [sealed.env] }\n';
  const listed = decrypting.replace('patches:', '  - settings.yaml\n  - sealed.yaml\npatches:');
  const original = (await repository.read(`${folder}/kustomization.yaml`)) ?? '';

  const { applied } = await scene.bootstrap({ kustomizationOverride: listed + generator, healthCheck: 'skip' });
  expect(applied).toEqual(['Kustomization flux-system/flux-system']);
  expect((await cluster.get(paths.root()))?.spec.decryption).toEqual({ provider: 'sops' });
  expect((await cluster.writes()).filter(({ path }) => /secrets\/(sealed|generated)/.test(path))).toEqual([]);
  await scene.bootstrap({
    kustomizationOverride: original,
    force: true,
    allowPrune: ['Secret/flux-system/generated-*'],
  });
});

step('uninstalling one of two instances spares the other, the CRDs and all workloads', async () => {
  const { cluster, repository } = scene;
  await repository.commit({ 'tenants/blue/blog.yaml': workload('blog') });
  const tenant = { namespace: 'blue', path: 'tenants/blue', watchAllNamespaces: false };
  await scene.bootstrap(tenant);
  const watched = [
    paths.workload(),
    paths.workload('blog'),
    paths.root(),
    paths.crd('kustomizations.kustomize.toolkit.fluxcd.io'),
  ];
  const before = await identities(cluster, watched);

  await destroy(scene.options(tenant));
  expect(await cluster.get(paths.namespace('blue'))).toBeUndefined();
  expect(await cluster.get('/apis/rbac.authorization.k8s.io/v1/clusterroles/flux-view-blue')).toBeUndefined();
  await syncNow(cluster);
  await expectReady(cluster, paths.root());
  expect(await identities(cluster, watched)).toEqual(before);
});

step('destroy refuses a cluster that syncs another path or branch', async () => {
  await scene.repository.createBranch('staging', (await scene.repository.log()).at(-1)?.sha);
  const writes = await scene.cluster.writes();
  await expect(destroy(scene.options({ path: 'clusters/staging' }))).rejects.toThrow(
    'This cluster syncs ./clusters/prod',
  );
  await expect(destroy(scene.options({ git: { branch: 'staging' } }))).rejects.toThrow('follows branch main');
  expect(await scene.cluster.writes()).toEqual(writes);
});

step('a dry run of uninstall lists and deletes nothing', async () => {
  const writes = await scene.cluster.writes();
  const listed = await uninstall({ kubernetes: scene.options().kubernetes, dryRun: true });
  expect(listed).toContain('Deployment flux-system/source-controller');
  expect(await scene.cluster.writes()).toEqual(writes);
});

step(
  "destroy lifts Flux's finalizers, touches Git after the pods are gone, and spares the user's namespace",
  async () => {
    const { cluster, server } = scene;
    await cluster.apply({
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      kind: 'HelmRelease',
      metadata: { name: 'database', namespace: 'default', finalizers: ['finalizers.fluxcd.io'] },
      spec: { interval: '1h', chartRef: { kind: 'OCIRepository', name: 'database' } },
    });
    const watched = [paths.workload(), paths.workload('settings'), paths.namespace()];
    const before = await identities(cluster, watched);
    const podsAtPush: unknown[] = [];
    const stop = server.intercept(async ({ isPush }) => {
      if (isPush) podsAtPush.push(await cluster.list('/api/v1/namespaces/flux-system/pods'));
    });

    await destroy(scene.options()).finally(stop);
    expect(podsAtPush).toEqual([[]]);
    expect(await cluster.get(paths.crd('helmreleases.helm.toolkit.fluxcd.io'))).toBeUndefined();
    expect(await identities(cluster, watched)).toEqual(before);
  },
);

step('uninstall finishes although a dead API keeps the emptied namespace from going', async () => {
  const { cluster } = scene;
  await scene.bootstrap({ namespace: 'late', path: 'tenants/late' });
  const service = { namespace: 'default', name: 'absent' };
  await cluster.apply({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.dead.example.com' },
    spec: { group: 'dead.example.com', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1, service },
  });
  await uninstall({ kubernetes: scene.options().kubernetes, namespace: 'late' }, { timeout: 90_000 });
  expect((await cluster.get(paths.namespace('late')))?.status.phase).toBe('Terminating');
});
