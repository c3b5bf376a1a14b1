import { beforeAll, expect } from 'vitest';
import { destroy } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { child, expectReady, expectUninstalled, identities, paths, syncNow, workload } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const controls = { timeout: 120_000 };
const annotated = (name: string, line: string) => workload(name).replace('metadata:\n', `metadata:\n  ${line}\n`);
const namespace = (name: string) => `apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${name}\n`;

beforeAll(async () => {
  await scene.repository.commit({
    'clusters/prod/children.yaml': [
      child('infra', './infra'),
      child('apps', './apps', 'dependsOn: [{ name: infra }]'),
      child('data', './data').replace('prune: true', 'prune: false'),
    ].join('---\n'),
    'infra/operator.yaml': `${workload('operator')}---\n${namespace('storage')}`,
    'apps/balancer.yaml': annotated('balancer', 'finalizers: [example.com/release]'),
    'apps/precious.yaml': annotated('precious', 'annotations: { kustomize.toolkit.fluxcd.io/prune: disabled }').replace(
      'default',
      'storage',
    ),
    'apps/nested.yaml': child('nested', './nested'),
    'nested/deep.yaml': workload('deep'),
    'data/db.yaml': workload('db'),
  });
});

const step = story('workloads are waited for, and removed with the install');

step('a first bootstrap ends only once the named objects, at any depth, are ready', async () => {
  await scene.bootstrap({ waitFor: ['Kustomization/*/*'] });
  await identities(scene.cluster, ['deep', 'db', 'operator'].map(paths.workload));
});

step(
  'Ready on an older revision does not count, the failure says why, and status counts it only if it is named',
  async () => {
    const { repository } = scene;
    await repository.commit({ 'data/kustomization.yaml': 'resources: [absent.yaml]\n' });
    const waitFor = ['Kustomization/flux-system/data', 'HelmRelease/shop/typo'];
    const { warnings } = await scene.bootstrap({ waitFor, healthCheck: 'warn' });
    expect(warnings.join()).toMatch(
      /cannot become ready\nKustomization flux-system\/data: BuildFailed.*absent\.yaml.*\nHelmRelease\/shop\/typo: No such object/s,
    );

    const spec = resolveSpec(scene.options({ waitFor: waitFor.slice(0, 1) }));
    await withEngine(async (engine) => {
      const failing = [{ ref: { metadata: { name: 'data' } } }];
      const ofCluster = { kubernetes: spec.kubernetes, namespace: 'flux-system' };
      // The stand-in keeps no history, and so is not seen to fail while it tries again.
      await eventually(async () =>
        expect(await engine.clusterStatus(ofCluster, controls)).toMatchObject({ health: 'healthy', failing }),
      );
      await eventually(async () =>
        expect(await engine.status(spec, controls)).toMatchObject({ health: 'unhealthy', failing }),
      );
      expect(await engine.dryRun(spec, controls)).toMatchObject({ healthy: false });
    });

    await repository.commit({ 'data/kustomization.yaml': null, 'nested/more.yaml': workload('more') });
    expect(await scene.bootstrap({ waitFor: ['Kustomization/flux-system/nested'] })).toMatchObject({
      pushed: false,
      applied: [],
    });
    expect(await scene.cluster.get(paths.workload('more'))).toBeDefined();
  },
);

const removing = () => scene.options({ onDestroy: 'remove-workloads' });

step(
  'a removal waits for a finalizer, with what it depends on still there, and a bootstrap takes it back',
  async () => {
    const { cluster } = scene;
    const writes = await cluster.writes();
    const { deletions } = await withEngine((engine) => engine.planDestroy(resolveSpec(removing()), controls));
    expect(await cluster.writes()).toEqual(writes);
    const names = deletions.map((name) => name.replace(/.*[ /]/, ''));
    expect(names.toSorted()).toEqual([
      'apps',
      'balancer',
      'data',
      'deep',
      'infra',
      'more',
      'nested',
      'operator',
      'shop',
    ]);
    expect(names.filter((name) => ['deep', 'balancer', 'operator'].includes(name))).toEqual([
      'deep',
      'balancer',
      'operator',
    ]);

    const stop = new AbortController();
    const onProgress = ({ message }) =>
      message?.includes('Waiting for ConfigMap default/balancer') && setTimeout(() => stop.abort(), 1500);
    await expect(destroy(removing(), { ...controls, onProgress, signal: stop.signal })).rejects.toMatchObject({
      code: 'interrupted',
    });
    await identities(cluster, [paths.workload('operator'), paths.deployment('kustomize-controller')]);
    expect(await cluster.get(paths.workload('deep'))).toBeUndefined();

    await cluster.patch(paths.workload('balancer'), { metadata: { finalizers: null } });
    await scene.repository.commit({ 'apps/balancer.yaml': workload('balancer') });
    await scene.bootstrap({ waitFor: ['Kustomization/*/*'] });
    await syncNow(cluster);
    await expectReady(cluster, paths.root('apps'));
    await identities(cluster, ['deep', 'balancer'].map(paths.workload));
  },
);

step('a removal deletes all but what Flux may not prune, and then Flux and its files', async () => {
  const { cluster, repository } = scene;
  const kept = [
    paths.workload('db'),
    paths.workload('precious').replace('default', 'storage'),
    paths.namespace('storage'),
  ];
  const before = await identities(cluster, kept);
  await destroy(removing(), controls);
  for (const name of ['shop', 'deep', 'more', 'balancer', 'operator'])
    expect(await cluster.get(paths.workload(name)), name).toBeUndefined();
  expect(await identities(cluster, kept)).toEqual(before);
  await expectUninstalled(cluster);
  expect((await repository.files()).filter((path) => path.startsWith(scene.folder))).toEqual([]);
});
