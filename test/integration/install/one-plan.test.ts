import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { findDrift } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { containerOf, login, patched, paths, setting, syncNow } from '../../support/flux.js';
import { grantNobody } from '../../support/roles.js';
import { story } from '../../support/story.js';
import { dryRun } from './dry-run.js';
import { useScene } from './scene.js';

/** Cases in which the dry run, the run and its report are apt to disagree. */

const scene = useScene({ components: twoControllers });
const controls = { timeout: 60_000 };
const monitor =
  'apiVersion: monitoring.example.com/v1\nkind: PodMonitor\nmetadata:\n  name: flux\n  namespace: flux-system\n';
const monitorCrd = JSON.stringify({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'podmonitors.monitoring.example.com' },
  spec: {
    group: 'monitoring.example.com',
    names: { kind: 'PodMonitor', plural: 'podmonitors' },
    scope: 'Namespaced',
    versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
  },
});
const newLogin = { interval: '7m', git: { http: { ...login, username: 'other', allowInsecureHttp: true } } };

/** The dry run and the run must refuse alike. */
async function bothRefuse(changes: object) {
  const message = await scene.refusal(changes);
  await expect(dryRun(scene, changes)).rejects.toThrow(message);
  return message;
}

let first: Awaited<ReturnType<typeof scene.bootstrap>>;
beforeAll(async () => {
  await scene.repository.commit({ 'clusters/prod/monitor.yaml': monitor });
  first = await scene.bootstrap({}, 90_000);
  await scene.repository.commit({ 'clusters/prod/monitor.yaml': null });
  await syncNow(scene.cluster);
});

test("a first bootstrap whose path holds an object without its CRD ends with a warning about the user's manifests", () => {
  expect(first.warnings).toEqual([
    expect.stringMatching(/cannot apply your manifests.*CustomResourceDefinition\/\S+ configured/s),
  ]);
});

const step = story('the dry run, the run and its report agree as an install changes');

step('a Secret that cannot be written stops the push', async () => {
  const { cluster, server, lab } = scene;
  server.login = undefined;
  const reading = { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] };
  const writing = {
    apiGroups: ['source.toolkit.fluxcd.io', 'kustomize.toolkit.fluxcd.io'],
    resources: ['*'],
    verbs: ['*'],
  };
  await grantNobody(cluster, 'no-secrets', [reading, writing]);
  const configPath = join(lab.dir, 'nobody.yaml');
  await writeFile(
    configPath,
    (await cluster.kubectl('config', 'view', '--raw')).replace(/token: .*/, `token: ${cluster.nobodyToken}`),
  );
  expect(await bothRefuse({ ...newLogin, kubernetes: { configPath } })).toMatch(
    /It may not:\n {2}patch Secret in flux-system/,
  );

  const { apiVersion, kind, data } = (await cluster.get(paths.secret())) ?? {};
  await cluster.patch(paths.secret(), { immutable: true });
  expect(await bothRefuse(newLogin)).toContain('immutable');
  await cluster.delete(paths.secret());
  await cluster.apply({ apiVersion, kind, metadata: { name: 'flux-system', namespace: 'flux-system' }, data });
  server.login = login;
});

step('a kind without its CRD is refused, unless the root brings that', async () => {
  const changes = { extraFiles: { 'monitor.yaml': monitor } };
  expect(await bothRefuse(changes)).toContain('does not serve the kind of PodMonitor flux-system/flux');
  await scene.repository.commit({ 'clusters/prod/crd.yaml': monitorCrd });
  expect((await scene.bootstrap(changes)).warnings).toEqual([]);
  expect(
    await scene.cluster.get('/apis/monitoring.example.com/v1/namespaces/flux-system/podmonitors/flux'),
  ).toBeDefined();
  await scene.bootstrap();
});

step('a field that the coming CRD lacks is refused', async () => {
  const schema = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/sparseCheckout';
  const target = { kind: 'CustomResourceDefinition', name: 'gitrepositories.source.toolkit.fluxcd.io' };
  const kustomizationOverride = patched({ target, patch: [{ op: 'remove', path: schema }] });
  expect(await bothRefuse({ kustomizationOverride, sparseCheckout: ['clusters/prod'] })).toContain(
    'has no spec.sparseCheckout',
  );
});

step('a controller that is scaled to zero is not healthy in a dry run', async () => {
  await scene.cluster.patch(paths.deployment('kustomize-controller'), { spec: { replicas: 0 } });
  await eventually(async () => !(await scene.cluster.get(paths.deployment('kustomize-controller')))?.status.replicas);
  expect(await withEngine((engine) => engine.dryRun(resolveSpec(scene.options()), controls))).toMatchObject({
    healthy: false,
  });
  await scene.bootstrap();
});

step('a request to reconcile that somebody removes is made again', async () => {
  const { cluster } = scene;
  const requestedAt = 'reconcile.fluxcd.io/requestedAt';
  const request = async () => (await cluster.get(paths.source()))?.metadata.annotations?.[requestedAt];
  await cluster.stopControllers();
  const earlier = await request();
  const run = scene.bootstrap({ interval: '3m' }, 60_000);
  await eventually(async () => (await request()) !== earlier);
  await cluster.patch(paths.source(), { metadata: { annotations: { [requestedAt]: null } } });
  await cluster.startControllers();
  expect((await run).warnings).toEqual([]);
});

step('health is that of the source as the root leaves it', async () => {
  const breaking = patched(setting('GitRepository', '/spec/secretRef/name', 'absent'));
  const text = breaking.replace('gotk-components.yaml', 'flux-system').replace('gotk-sync.yaml', 'shop.yaml');
  await scene.repository.commit({
    'clusters/prod/kustomization.yaml': text.replace('resources:', 'resources:\n  - crd.yaml'),
  });
  await expect(scene.bootstrap({}, 40_000)).rejects.toThrow(/GitRepository flux-system\/flux-system: .*absent/);
  await scene.repository.commit({ 'clusters/prod/kustomization.yaml': null });
  await scene.bootstrap();
});

step('what an admission policy rewrites is applied once', async () => {
  const { cluster } = scene;
  const rewritten = { 'pod-security.kubernetes.io/warn': 'baseline' };
  await cluster.patch(paths.namespace(), { metadata: { labels: rewritten } });
  // The server rounds this, as a webhook might resize it, so the live value can never be the wanted one.
  const changes = {
    kustomizationOverride: patched(
      setting('Deployment', '/spec/template/spec/containers/0/resources/limits/cpu', '1.00001'),
    ),
  };
  await scene.bootstrap(changes);
  await cluster.patch(paths.namespace(), { metadata: { labels: rewritten } });
  expect((await containerOf(cluster, 'source-controller')).resources.limits.cpu).toBe('1001m');
  expect((await dryRun(scene, changes)).objects).toEqual([]);
  expect((await scene.bootstrap(changes)).applied).toEqual([]);
});

step('a cluster that follows another branch is told so, and gets nothing that Flux would undo', async () => {
  const { cluster, repository } = scene;
  const kustomizationOverride = patched(setting('GitRepository', '/spec/ref/branch', 'development'));
  await scene.bootstrap({ kustomizationOverride: patched() });
  await repository.createBranch('development');
  await repository.commit({ [`${scene.folder}/kustomization.yaml`]: kustomizationOverride }, { branch: 'development' });
  await scene.bootstrap({ kustomizationOverride });
  const changes = { kustomizationOverride, logLevel: 'debug' };
  const { pushed, applied, warnings } = await scene.bootstrap(changes);
  expect({ pushed, applied }).toEqual({ pushed: true, applied: [] });
  expect(warnings).toEqual([expect.stringMatching(/does not follow main.*branch development/s)]);
  expect((await containerOf(cluster, 'source-controller')).args).toContain('--log-level=info');
  expect(await findDrift(scene.options(changes))).toEqual([]);
  await scene.bootstrap({ kustomizationOverride: patched() });
});

step("a user's Kustomization that applies a shard is not taken for the root", async () => {
  const { cluster, repository } = scene;
  const { apiVersion, kind, metadata, spec } = (await cluster.get(paths.deployment('source-controller'))) ?? {};
  spec.template.spec.containers[0].args.push('--watch-label-selector=sharding.fluxcd.io/key=one');
  spec.selector.matchLabels.app = spec.template.metadata.labels.app = 'shard';
  const shard = {
    apiVersion,
    kind,
    metadata: { name: 'shard', namespace: 'flux-system', labels: metadata.labels },
    spec,
  };
  const applier = {
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name: 'a-shards', namespace: 'flux-system' },
    spec: { interval: '1h', path: './shards', prune: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' } },
  };
  await repository.commit({
    'shards/one.yaml': JSON.stringify(shard),
    'clusters/prod/shards.yaml': JSON.stringify(applier),
  });
  await syncNow(cluster);
  await eventually(async () => (await cluster.get(paths.root('a-shards')))?.status.inventory);
  const { kubernetes, install } = resolveSpec(scene.options());
  await withEngine(async (engine) => {
    expect((await engine.clusterStatus({ kubernetes, namespace: install.namespace }, controls)).root?.path).toBe(
      './clusters/prod',
    );
    expect((await engine.discover(resolveSpec(scene.options({ path: undefined })), controls)).install.path).toBe(
      'clusters/prod',
    );
  });
});

step('going from pushing to following reports the root that it changes', async () => {
  await scene.bootstrap({ selfProtection: false });
  expect((await scene.bootstrap({ git: { push: 'never' } })).applied).toContain(
    'Kustomization flux-system/flux-system',
  );
});
