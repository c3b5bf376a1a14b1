import { expect } from 'vitest';
import type { FluxstrapError } from '../../../src/index.js';
import { startApiFront } from '../../lab/api-front.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { expectReady, identities, patched, paths, setting, syncNow } from '../../support/flux.js';
import { grantNobody } from '../../support/roles.js';
import { story } from '../../support/story.js';
import { dryRun } from './dry-run.js';
import { useScene } from './scene.js';

const scene = useScene();
const small = { components: twoControllers };
const failure = (run: Promise<unknown>) =>
  run.then(
    () => expect.unreachable('The run did not fail'),
    (error: FluxstrapError) => error,
  );

const step = story('an install meets obstacles before the push, in its wait and in an upgrade');

step('missing rights are listed', async () => {
  const { cluster } = scene;
  const readsAll = { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] };
  const groups = ['', 'apiextensions.k8s.io', 'rbac.authorization.k8s.io', 'networking.k8s.io'];
  const writesMost = { apiGroups: [...groups, 'source.toolkit.fluxcd.io'], resources: ['*'], verbs: ['*'] };
  await grantNobody(cluster, 'almost', [readsAll, writesMost]);
  const kubernetes = { host: cluster.url, clusterCaCertificate: cluster.ca, token: cluster.nobodyToken };
  const message = await scene.refusal({ ...small, kubernetes });
  expect(message.split('\n').filter((line) => line.startsWith('  '))).toEqual([
    '  patch, create, watch Deployment.apps in flux-system',
    '  patch, create, watch Kustomization.kustomize.toolkit.fluxcd.io in flux-system',
  ]);
  expect(message).toContain('cluster-admin');
});

step('too old a Kubernetes is refused, unless that is allowed or Git has the release already', async () => {
  const front = await startApiFront(scene.cluster);
  const body = JSON.stringify({ major: '1', minor: '31+', gitVersion: 'v1.31.4-eks-2d5f260' });
  front.intercept(({ path }) => (path === '/version' ? { status: 200, body } : undefined));
  const old = { ...small, kubernetes: { configPath: front.kubeconfig } };
  const shortfall = 'Flux v2.8.8 needs Kubernetes 1.33 or later, and the cluster runs v1.31.4-eks-2d5f260';
  try {
    expect(await scene.refusal(old)).toMatch(new RegExp(`${shortfall}\n.*a release before v2.7.0`));
    const allowed = await scene.bootstrap({ ...old, allowUnsupportedKubernetes: true });
    expect(allowed).toMatchObject({ pushed: true, warnings: [`${shortfall}\n`] });

    for (const name of small.components) await scene.cluster.delete(paths.deployment(name));
    expect(await scene.bootstrap(old)).toMatchObject({ pushed: false, warnings: [`${shortfall}\n`] });
  } finally {
    await front.stop();
  }
});

const onPod = (name: string, path: string, value: unknown) =>
  setting('Deployment', `/spec/template/spec/${path}`, value, name);

step('a wait ends early on a missing image, and names it, a taint and a quota with their remedies', async () => {
  const { cluster } = scene;
  const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'only' } };
  await cluster.apply({ ...node, spec: { taints: [{ key: 'dedicated', value: 'gpu', effect: 'NoSchedule' }] } });
  await cluster.patch('/api/v1/nodes/only', { spec: { taints: [{ key: 'dedicated', effect: 'NoSchedule' }] } });
  const scopeSelector = {
    matchExpressions: [{ scopeName: 'PriorityClass', operator: 'In', values: ['system-node-critical'] }],
  };
  const hard = { pods: '0' };
  const metadata = { name: 'none', namespace: 'flux-system' };
  await cluster.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: { hard, scopeSelector } });
  await cluster.patch('/api/v1/namespaces/flux-system/resourcequotas/none/status', { status: { hard, used: hard } });

  const kustomizationOverride = patched(
    onPod('source-controller', 'containers/0/image', 'registry.example.com/unpublished:v1'),
    onPod('source-controller', 'tolerations', [{ key: 'dedicated', operator: 'Exists' }]),
    onPod('kustomize-controller', 'nodeSelector', { pool: 'system' }),
    onPod('helm-controller', 'priorityClassName', 'system-node-critical'),
  );
  const components = [...small.components, 'helm-controller'];
  const error = await failure(scene.bootstrap({ components, kustomizationOverride }, 200_000));

  expect(error).toMatchObject({ code: 'unhealthy', summary: expect.stringMatching(/controller cannot recover$/) });
  expect(error.detail).toMatch(/source-controller-\w+ is in ImagePullBackOff.*unpublished:v1: not found/);
  expect(error.detail).toMatch(/kustomize-controller-\w+ is in Unschedulable.*untolerated taint \{dedicated/);
  expect(error.detail).toMatch(/helm-controller: FailedCreate: .*exceeded quota: none/);
  for (const word of ['`registry`', '`tolerationKeys`', 'ResourceQuota']) expect(error.remedy).toContain(word);
});

step('the wait recovers when the causes go, whatever the old events say', async () => {
  const { cluster } = scene;
  await cluster.delete('/api/v1/namespaces/flux-system/resourcequotas/none');
  const components = [...small.components, 'helm-controller'];
  const kustomizationOverride = patched(onPod('helm-controller', 'priorityClassName', 'system-node-critical'));
  const run = scene.bootstrap({ components, kustomizationOverride });
  await cluster.delete('/api/v1/nodes/only');
  expect(await run).toMatchObject({ warnings: [] });
});

const crd = 'helmreleases.helm.toolkit.fluxcd.io';
const path = '/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases';
const components = [...small.components, 'helm-controller'];
const release = (name: string, version: string) =>
  JSON.stringify({
    apiVersion: `helm.toolkit.fluxcd.io/${version}`,
    kind: 'HelmRelease',
    metadata: { name, namespace: 'default' },
    spec: { interval: '1h', chartRef: { kind: 'OCIRepository', name } },
  });
/** Plays an earlier release, whose CRD had one more version. */
const earlier = (storage: boolean) => {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const kustomizationOverride = patched(
    setting('CustomResourceDefinition', '/spec/versions/0/storage', !storage, crd),
    setting('CustomResourceDefinition', '/spec/versions/-', { name: 'v2beta1', served: true, storage, schema }, crd),
  );
  return { components, kustomizationOverride };
};
const later = { components, kustomizationOverride: patched(setting('Namespace', '/metadata/labels/later', 'yes')) };
const storedVersions = async () => (await scene.cluster.get(paths.crd(crd)))?.status.storedVersions;

step(
  'an upgrade that drops an API version names the one that both releases have, where the cluster still stores the dropped one',
  async () => {
    const { cluster, repository } = scene;
    await scene.bootstrap(earlier(true));
    await repository.commit({
      'clusters/prod/database.yaml': release('database', 'v2beta1'),
      'apps/cache.yaml': release('cache', 'v2beta1'),
      'clusters/prod/apps.yaml': JSON.stringify({
        apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
        kind: 'Kustomization',
        metadata: { name: 'apps', namespace: 'flux-system' },
        spec: {
          interval: '1h',
          path: './apps',
          prune: true,
          sourceRef: { kind: 'GitRepository', name: 'flux-system' },
        },
      }),
    });
    await syncNow(cluster);
    await expectReady(cluster, paths.root('apps'));
    await cluster.apply(release('by-hand', 'v2beta1'));
    expect(await scene.refusal(later)).toMatch(/database is v2beta1 .* use helm.toolkit.fluxcd.io\/v2$/m);
  },
);

step('it stops with instructions while manifests in Git use that version', async () => {
  await scene.bootstrap(earlier(false));
  expect((await storedVersions()).sort()).toEqual(['v2', 'v2beta1']);
  const message = await scene.refusal(later);
  expect(message).toContain('HelmRelease default/database is v2beta1 in Kustomization flux-system/flux-system');
  expect(message).toContain(
    'default/cache is v2beta1 in Kustomization flux-system/apps; use helm.toolkit.fluxcd.io/v2',
  );
  expect(message).toContain('flux migrate -f');
});

step('it migrates the stored objects before the push', async () => {
  const { cluster, repository, server } = scene;
  await repository.commit({ 'apps/cache.yaml': release('cache', 'v2') });
  await syncNow(cluster, paths.source(), paths.root('apps'));
  await repository.commit({ 'clusters/prod/database.yaml': release('database', 'v2') });
  const all = ['database', 'cache', 'by-hand'].map((name) => `${path}/${name}`);
  const before = await identities(cluster, all);
  expect((await dryRun(scene, later)).warnings).toEqual([expect.stringMatching(/be migrated.*helmreleases/s)]);
  let storedAtPush: unknown;
  const stop = server.intercept(async ({ isPush }) => {
    if (isPush) storedAtPush = await storedVersions();
  });

  expect(await scene.bootstrap(later).finally(stop)).toMatchObject({ pushed: true, warnings: [] });
  expect(storedAtPush).toEqual(['v2']);
  await eventually(async () => expect(await cluster.get('/apis/helm.toolkit.fluxcd.io/v2beta1')).toBeUndefined());
  // Reading fails for an object that is stored at a lost version, and applying for one whose managers name it.
  expect(await identities(cluster, all)).toEqual(before);
  await cluster.apply(release('by-hand', 'v2').replace('1h', '2h'), { fieldManager: 'another' });
  await syncNow(cluster);
  await expectReady(cluster, paths.root());
});
