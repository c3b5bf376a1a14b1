import { beforeAll, expect } from 'vitest';
import { destroyInstall, findInstallDrift, install } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveDirectSpec } from '../../../src/spec/direct.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import {
  child,
  containerOf,
  expectReady,
  expectUninstalled,
  identities,
  login,
  paths,
  proxyVariable,
  secretData,
  syncNow,
  withProxy,
  workload,
} from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const patches = JSON.stringify([{ ...withProxy, patch: JSON.stringify(withProxy.patch) }]);
const drift = (changes = {}) => findInstallDrift(scene.installOptions(changes));
const exists = async (path: string) => (await scene.cluster.get(path)) !== undefined;
let registry: Awaited<ReturnType<typeof scene.lab.registry>>;
let shop: unknown;
const ociSync = (changes = {}) => ({
  url: registry.url('prod'),
  certificateAuthority: registry.ca,
  ...login,
  ...changes,
});

async function expectSettled(changes: object) {
  expect(await drift(changes)).toEqual([]);
  expect(await scene.install(changes)).toMatchObject({ steps: [], warnings: [] });
}

beforeAll(async () => {
  registry = await scene.lab.registry({ tls: true, login });
});

const step = story('the life of a direct install');

step(
  'without a sync it installs the controllers alone, and leaves a Kustomization of the usual name to its owner',
  async () => {
    const commits = await scene.repository.log();
    expect(await drift()).toEqual(['Namespace flux-system is missing']);
    expect(await scene.install({ patches })).toMatchObject({ version: 'v2.8.8', warnings: [] });
    expect((await containerOf(scene.cluster, 'kustomize-controller')).env).toContainEqual(proxyVariable);
    expect(await exists(paths.root())).toBe(false);
    expect(await scene.repository.log()).toEqual(commits);

    await scene.cluster.apply(child('flux-system', './mine'));
    await expectSettled({ patches });
    const status = await withEngine((engine) =>
      engine.clusterStatus({ ...scene.installOptions(), namespace: 'flux-system' }, { timeout: 60_000 }),
    );
    expect(status.controllers.map(({ ready }) => ready)).toEqual([true, true]);
    await scene.cluster.delete(paths.root());
    await eventually(async () => !(await exists(paths.root())));
  },
);

step('edits and deletions are drift, and a run repairs them', async () => {
  await scene.cluster.kubectl('-n', 'flux-system', 'set', 'resources', 'deploy/source-controller', '--limits=cpu=7');
  await scene.cluster.delete(`${paths.namespace()}/services/source-controller`);
  expect(await drift({ patches })).toEqual([
    'Service flux-system/source-controller is missing',
    expect.stringMatching(/^Deployment flux-system\/source-controller differs in .*limits\.cpu/),
  ]);
  await scene.install({ patches });
  expect((await containerOf(scene.cluster, 'source-controller')).resources.limits.cpu).toBe('1');
  await expectSettled({ patches });
});

step('so is a field that was removed from a CRD', async () => {
  const name = 'gitrepositories.source.toolkit.fluxcd.io';
  const definition = async () =>
    (await scene.cluster.get(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`))?.spec;
  const whole = await definition();
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/ignore';
  await scene.cluster.kubectl('patch', 'crd', name, '--type=json', '-p', JSON.stringify([{ op: 'remove', path }]));
  expect(await drift({ patches })).toEqual([expect.stringContaining(`${name} differs in spec.versions`)]);
  await scene.install({ patches });
  expect(await definition()).toEqual(whole);
});

step('what is dropped is removed, but the objects of a dropped CRD need consent', async () => {
  const alert = '/apis/notification.toolkit.fluxcd.io/v1beta3/namespaces/default/providers/chat';
  await scene.install({ components: [...twoControllers, 'notification-controller'] });
  expect((await containerOf(scene.cluster, 'kustomize-controller')).env).not.toContainEqual(proxyVariable);
  await scene.cluster.apply({
    apiVersion: 'notification.toolkit.fluxcd.io/v1beta3',
    kind: 'Provider',
    metadata: { name: 'chat', namespace: 'default', finalizers: ['finalizers.fluxcd.io'] },
    spec: { type: 'generic' },
  });
  // Whoever can annotate the namespace must not be able to have other objects deleted.
  await scene.cluster.apply(workload('bystander'));
  const { annotations } = (await scene.cluster.get(paths.namespace()))?.metadata ?? {};
  const objects = `${annotations?.['fluxstrap/objects']}\ndefault_bystander__ConfigMap v1`;
  await scene.cluster.patch(paths.namespace(), { metadata: { annotations: { 'fluxstrap/objects': objects } } });

  expect(await scene.installRefusal({ force: true })).toContain('Provider default/chat, with CustomResourceDefinition');
  const options = { networkPolicy: false, allowPrune: ['Provider/default/chat'] };
  expect((await install(scene.installOptions(options))).deletions).toEqual(['Provider default/chat']);
  expect(await Promise.all([alert, paths.deployment('notification-controller')].map(exists))).toEqual([false, false]);
  expect(await exists(paths.crd('providers.notification.toolkit.fluxcd.io'))).toBe(false);
  expect(await scene.cluster.list('/apis/networking.k8s.io/v1/networkpolicies')).toEqual([]);
  expect(await exists(paths.workload('bystander'))).toBe(true);
  await expectSettled(options);
});

step('it syncs Git, a new ref is forecast like any other change, and a missing one fails at once', async () => {
  const { repository, cluster } = scene;
  await repository.commit({ 'clusters/prod/old.yaml': workload('old'), 'other/db.yaml': workload('db') });
  await repository.tag('v1.0.0');
  const missing = /GitRepository flux-system\/flux-system cannot recover.*v9\.9\.9/s;
  await expect(scene.install({ sync: scene.gitSync({ tag: 'v9.9.9' }) })).rejects.toThrow(missing);
  await repository.commit({ 'clusters/prod/old.yaml': null, 'copy/shop.yaml': workload() });
  await scene.install({ sync: scene.gitSync({ tag: 'v1.0.0' }) });
  expect(await secretData(cluster)).toEqual(login);
  [shop] = await identities(cluster, [paths.workload(), paths.workload('old')]);

  expect(await scene.installRefusal({ sync: scene.gitSync() })).toMatch(/ConfigMap default\/old.*keep \*\/\*\/\* in/s);
  const { deletions } = await scene.install({ sync: scene.gitSync(), allowPrune: ['*/*/*'] });
  expect(deletions).toEqual(['ConfigMap default/old']);
  await eventually(async () => !(await exists(paths.workload('old'))));
  await expectSettled({ sync: scene.gitSync() });

  const allowPrune = ['Kustomization/flux-system/flux-system'];
  await expect(scene.install({ sync: scene.gitSync({ tag: 'v9.9.9' }), allowPrune })).rejects.toThrow(missing);
  await scene.install({ sync: scene.gitSync() });

  await cluster.patch(paths.source(), { spec: { ref: { semver: '>=0.0.0 <0.1' } } });
  expect((await drift({ sync: scene.gitSync() })).join()).toContain('not branch main');
  await scene.install({ sync: scene.gitSync() });
  expect((await cluster.get(paths.source()))?.spec.ref).toEqual({ branch: 'main' });
});

step('a move is refused where it would prune, or cannot be read', async () => {
  await registry.push('prod', 'empty', { 'db.yaml': workload('db') });
  const cases = [
    [scene.gitSync({ path: 'other' }), 'ConfigMap default/shop, from Kustomization'],
    [scene.gitSync({ path: 'typo' }), 'would stop syncing'],
    [scene.gitSync({ path: 'copy', branch: 'later' }), 'There is no branch later'],
    [ociSync({ tag: 'empty' }), 'ConfigMap default/shop, from Kustomization'],
    [ociSync({ tag: 'empty', password: 'wrong' }), 'Cannot forecast'],
    [{ url: 'https://127.0.0.1:1', bucket: 'prod' }, 'add Kustomization/flux-system/flux-system to `allowPrune`'],
  ] as const;
  for (const [sync, words] of cases) expect(await scene.installRefusal({ sync })).toContain(words);
});

step('after a move that stopped halfway, the root does not resume on files that it has never synced', async () => {
  const files = { 'new/shop.yaml': workload(), 'clusters/prod/db.yaml': workload('db') };
  const { url } = await scene.server.createRepository('other', { files });
  const stop = new AbortController();
  const restore = scene.server.intercept(({ isFromCluster, path }) => {
    if (isFromCluster && path.includes('other')) stop.abort();
    return undefined;
  });
  const moving = install(scene.installOptions({ sync: scene.gitSync({ url, path: 'new' }) }), { signal: stop.signal });
  await expect(moving).rejects.toThrow();
  restore();
  expect((await scene.cluster.get(paths.root()))?.spec).toMatchObject({ suspend: true, path: './clusters/prod' });

  expect(await scene.installRefusal({ sync: scene.gitSync({ url }) })).toContain('ConfigMap default/shop, from');
  await scene.install({ sync: scene.gitSync() });
  expect(await identities(scene.cluster, [paths.workload()])).toEqual([shop]);
});

step('it moves to another path, another kind and other names, and the workload stays', async () => {
  const { cluster } = scene;
  await registry.push('prod', '1.2.0', { 'apps/shop.yaml': workload(), 'apps/new.yaml': workload('new') });
  await scene.install({ sync: scene.gitSync({ path: 'copy' }) });
  const sync = ociSync({ semver: '1.x', path: 'apps' });
  const chart = '/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/helmcharts/shop';
  await cluster.apply({
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'HelmChart',
    metadata: { name: 'shop', namespace: 'flux-system' },
    spec: { chart: './shop', interval: '1h', suspend: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' } },
  });
  const warnings = [expect.stringContaining('still name the old one: HelmChart flux-system/shop')];
  expect(await scene.install({ sync })).toMatchObject({ deletions: [], warnings });
  expect(await Promise.all([paths.workload('new'), paths.source()].map(exists))).toEqual([true, true]);
  await cluster.delete(chart);
  await eventually(async () => !(await exists(chart)));

  const renamed = { ...sync, sourceName: 'artifact', kustomizationName: 'root' };
  await scene.install({ sync: renamed });
  await syncNow(cluster, paths.ociSource('artifact'), paths.root('root'));
  await expectReady(cluster, paths.root('root'));
  await eventually(
    async () => !(await Promise.all([paths.root(), paths.source(), paths.ociSource()].map(exists))).includes(true),
  );
  expect(await identities(cluster, [paths.workload()])).toEqual([shop]);
  await expectSettled({ sync: renamed });

  const found = await withEngine((engine) =>
    engine.discover(resolveDirectSpec(scene.installOptions()), { timeout: 60_000 }),
  );
  const { password: _, ...stored } = renamed;
  expect(found.install).toMatchObject({ components: twoControllers, version: 'v2.8.8', sync: stored });
  expect(JSON.stringify(found)).not.toContain(login.password);
  await expect(destroyInstall(scene.installOptions({ sync: scene.gitSync() }))).rejects.toThrow('syncs ./apps from');
});

step('a dropped sync needs consent, leaves its workloads running, and so does a destroy', async () => {
  const { cluster } = scene;
  expect(await scene.installRefusal({ version: 'v2.8.8' })).toMatch(
    /^Without `sync`.*add Kustomization\/flux-system\/root/s,
  );
  await scene.install({ allowPrune: ['Kustomization/flux-system/root'] });
  await eventually(async () => !(await exists(paths.root('root'))) && !(await exists(paths.ociSource('artifact'))));
  await expectSettled({});
  await destroyInstall(scene.installOptions());
  await expectUninstalled(cluster);
  expect(await identities(cluster, [paths.workload()])).toEqual([shop]);
});
