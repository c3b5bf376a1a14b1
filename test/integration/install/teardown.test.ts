import { beforeAll, expect, vi } from 'vitest';
import { uninstall } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { releasingClaims, settleAll } from '../../faults/model-settle.js';
import { pathWith } from '../../lab/programs.js';
import { chartYaml, prefixed, shopChart } from '../../support/charts.js';
import { expectReady, identities, paths } from '../../support/flux.js';
import { asYaml, child } from '../../support/layout.js';
import { claim, claimPath, claimsOf, filesOf, keeping, namespace, release, withHelm } from '../../support/objects.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: withHelm });
const controls = { timeout: 120_000 };
const spec = () => resolveSpec(scene.options({ onDestroy: 'remove-workloads' }));
const list = async () => (await withEngine((engine) => engine.planDestroy(spec(), controls))).deletions;
const destroy = (confirmed, onProgress?) =>
  releasingClaims(
    scene.cluster,
    withEngine((engine) => engine.destroy(spec(), { ...controls, onProgress }, { confirmed })),
  );
const balancer = {
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'door' },
  spec: { type: 'LoadBalancer', ports: [{ port: 80 }] },
};
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});

beforeAll(async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  await scene.repository.commit(
    filesOf({
      'clusters/prod/apps.yaml': child('apps', './apps'),
      'apps/homes.yaml': [namespace('archive'), namespace('scratch')],
      'apps/releases.yaml': [release('shop'), release('door', {}, {}, './door')],
      ...prefixed('chart', shopChart()),
      ...prefixed('door', { 'Chart.yaml': chartYaml('door', '1.0.0'), 'templates/door.yaml': asYaml(balancer) }),
    }),
  );
  await scene.bootstrap();
  await settleAll(scene.cluster);
  await scene.cluster.apply([
    claim('precious', { namespace: 'archive', ...keeping }),
    claim('by-hand', { namespace: 'scratch' }),
  ]);
});

const step = story('a teardown deletes what it listed, and an uninstall only what belongs to Flux');

step("the list has a chart's claim and a namespace's contents, and lacks what the prune annotation keeps", async () => {
  expect((await list()).filter((name) => /^(Persistent|Namespace|Service )/.test(name)).sort()).toEqual([
    'Namespace scratch',
    'PersistentVolumeClaim default/shop-data',
    'PersistentVolumeClaim scratch/by-hand',
    'Service default/door',
  ]);
});

step('a claim that is applied before the answer stops it', async () => {
  const confirmed = await list();
  await scene.repository.commit(filesOf({ 'apps/late.yaml': claim('late') }));
  await settleAll(scene.cluster);
  const writes = await scene.cluster.writes();
  await expect(destroy(confirmed)).rejects.toThrow(/did not list\nPersistentVolumeClaim default\/late\n/);
  expect(await scene.cluster.writes()).toEqual(writes);
});

step('so does one that is applied while it suspends, and Flux goes on', async () => {
  const [confirmed, front] = [await list(), await scene.lab.apiFront(scene.cluster)];
  let adding: Promise<undefined> | undefined;
  front.intercept(({ isWrite, path }) => {
    if (!isWrite || !path.includes('/kustomizations/')) return undefined;
    adding ??= scene.cluster.apply(claim('later', { namespace: 'scratch' }));
    return adding;
  });
  const through = { ...spec(), kubernetes: { configPath: front.kubeconfig } };
  await expect(withEngine((engine) => engine.destroy(through, controls, { confirmed }))).rejects.toThrow(
    /scratch\/later/,
  );
  for (const name of ['flux-system', 'apps']) await expectReady(scene.cluster, paths.root(name));
});

step('load balancers go first, and a claim that comes during the teardown keeps its namespace', async () => {
  const { cluster } = scene;
  const before = (await cluster.writes()).length;
  let adding: Promise<void> | undefined;
  const onProgress = ({ message = '' }) => {
    if (message.startsWith('Deleting')) adding ??= cluster.apply(claim('latest', { namespace: 'scratch' }));
  };
  await expect(destroy(await list(), onProgress)).rejects.toThrow(
    /did not list\nPersistentVolumeClaim scratch\/latest/,
  );
  await adding;
  expect((await cluster.writes()).slice(before).find(({ verb }) => verb === 'delete')).toMatchObject({
    object: 'services default/door',
  });
  await identities(cluster, [claimPath('latest', 'scratch')]);
});

step('the next one finishes, and the annotated claim stays', async () => {
  await destroy(await list());
  expect(Object.keys(await claimsOf(scene.cluster))).toEqual(['precious']);
});

step("an uninstall spares what only looks like Flux's or is owned by it, and finds a CRD without labels", async () => {
  const { cluster } = scene;
  await scene.repository.commit({ 'clusters/prod/apps.yaml': null });
  await scene.bootstrap();
  const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
  const [group, labels] = [
    'infra.contrib.fluxcd.io',
    { 'app.kubernetes.io/part-of': 'flux', 'app.kubernetes.io/instance': 'flux-system' },
  ];
  const home = { namespace: 'flux-system' };
  await cluster.apply([
    {
      ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
      metadata: { name: `terraforms.${group}`, labels },
      spec: { group, scope: 'Namespaced', names: { kind: 'Terraform', plural: 'terraforms' }, versions },
    },
    { apiVersion: `${group}/v1`, kind: 'Terraform', metadata: { name: 'network', ...home } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'mine', labels, ...home } },
    claim('owned', { ...home, ...ownedBy(await cluster.get(paths.namespace('default'))) }),
    claim('of-the-source', { ...home, ...ownedBy(await cluster.get(paths.source())) }),
  ]);
  const unlabelled = paths.crd('buckets.source.toolkit.fluxcd.io');
  await cluster.patch(unlabelled, { metadata: { labels: null } });
  const spared = [
    ...[claimPath('owned', 'flux-system'), claimPath('of-the-source', 'flux-system'), paths.namespace()],
    ...[
      `/apis/${group}/v1/namespaces/flux-system/terraforms/network`,
      '/api/v1/namespaces/flux-system/serviceaccounts/mine',
    ],
  ];
  const before = await identities(cluster, spared);
  const warnings = [];
  await uninstall(
    { kubernetes: { configPath: cluster.kubeconfig } },
    { ...controls, onProgress: ({ detail }) => warnings.push(detail) },
  );
  expect(await identities(cluster, spared)).toEqual(before);
  for (const name of ['owned', 'of-the-source', 'network', 'mine'])
    expect(warnings.join()).toContain(`flux-system/${name}`);
  expect((await cluster.get(spared[1])).metadata.ownerReferences).toBeUndefined();
  expect(await cluster.get(unlabelled)).toBeUndefined();
});
