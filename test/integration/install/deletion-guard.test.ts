import { beforeAll, expect, vi } from 'vitest';
import { approve, destroy, diff, findDrift } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveStatus } from '../../../src/spec/diagnosis.js';
import { releasingClaims, settleAll } from '../../faults/model-settle.js';
import { eventually } from '../../lab/lab.js';
import { pathWith } from '../../lab/programs.js';
import { prefixed, shopChart } from '../../support/charts.js';
import { createCheckout, readerOf } from '../../support/checkout.js';
import { expectReady, patched, paths, setting, syncNow, workload } from '../../support/flux.js';
import { child } from '../../support/layout.js';
import { claim, claimPath, claimsOf, filesOf, namespace, release, withHelm } from '../../support/objects.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: withHelm });
const step = story('the deletion guard holds what a colleague commits, until somebody approves');
const guard = {
  deletionGuard: true,
  deletionGuardKinds: ['HelmRelease.helm.toolkit.fluxcd.io', 'Secret'],
  deletionGuardExempt: ['preview-*'],
};
const policies = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies';
const rbac = 'rbac.authorization.k8s.io';
const files = {
  'clusters/prod/apps.yaml': child('apps', './apps', { force: true }),
  'clusters/prod/team.yaml': [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'tenant', namespace: 'flux-system' } },
    {
      ...{ apiVersion: `${rbac}/v1`, kind: 'ClusterRoleBinding', metadata: { name: 'tenant' } },
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'tenant', namespace: 'flux-system' }],
    },
  ],
  'clusters/prod/tenant.yaml': child('tenant', './tenant', { serviceAccountName: 'tenant' }),
  'clusters/prod/plain.yaml': child('plain', './plain'),
  'plain/map.yaml': workload('plain'),
  'plain/preview.yaml': [namespace('preview-1'), claim('scratch', { namespace: 'preview-1' })],
  'tenant/stays.yaml': workload('tenant'),
  'tenant/claim.yaml': claim('tenants'),
  'apps/web.yaml': workload('web'),
  'apps/db.yaml': claim('db'),
  'apps/spare.yaml': claim('spare'),
  'apps/key.yaml': { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key', namespace: 'default' } },
  'apps/shop.yaml': release('shop'),
  ...prefixed('chart', shopChart()),
};
const shared = { ...claim('db'), spec: { ...claim('db').spec, accessModes: ['ReadWriteMany'] } };

async function commit(changes) {
  await scene.repository.commit(filesOf(changes));
  Object.assign(files, changes);
  await settleAll(scene.cluster);
}

const approving = (objects: string[], dryRun = false) =>
  releasingClaims(
    scene.cluster,
    approve({ kubernetes: { configPath: scene.cluster.kubeconfig }, objects, dryRun }, { timeout: 120_000 }),
  );

const status = () =>
  withEngine((engine) =>
    engine.clusterStatus(resolveStatus({ kubernetes: { configPath: scene.cluster.kubeconfig } }), { timeout: 60_000 }),
  );

beforeAll(async () => vi.stubEnv('PATH', await pathWith(['kustomize', 'helm'])));

step('it is off unless asked for, is then installed with no commit, and is drift once it is gone', async () => {
  await scene.repository.commit(filesOf(files));
  await scene.bootstrap();
  await settleAll(scene.cluster);
  expect(await scene.cluster.get(`${policies}/fluxstrap-guard-flux-system`)).toBeUndefined();
  expect(await findDrift(scene.options(guard))).toEqual(['The deletion guard is missing']);
  expect(await scene.bootstrap(guard)).toMatchObject({ pushed: false });
  for (const options of [guard, {}]) expect((await scene.bootstrap(options)).steps).toEqual([]);
  const asFlux = ['--as=system:serviceaccount:flux-system:kustomize-controller', '--dry-run=server'];
  await eventually(() => expect(scene.cluster.kubectl('delete', 'pvc/db', ...asFlux)).rejects.toThrow('guard'));
  // A run that leaves the option out may add a controller.
  const { spec } = await scene.cluster.get(`${policies}/fluxstrap-guard-flux-system`);
  expect(spec.matchConditions[0].expression).toContain('system:serviceaccount:flux-system:source-watcher');
});

step('diff says which deletions it will hold', async () => {
  const checkout = await createCheckout(scene.lab.dir, scene.repository);
  const request = await checkout.request({ 'apps/shop.yaml': null, 'apps/web.yaml': null, 'plain/preview.yaml': null });
  const [{ deletions }] = (await diff({ ...request, kubernetes: { configPath: await readerOf(scene.cluster) } }))
    .clusters;
  expect(deletions.flatMap(({ object, isHeld }) => (isHeld ? [] : object)).sort()).toEqual([
    'ConfigMap default/web',
    'Namespace preview-1',
    'PersistentVolumeClaim preview-1/scratch',
  ]);
  expect(deletions.length).toBeGreaterThan(5);
});

step.each([
  ['a dropped claim', { 'apps/db.yaml': null }, 'PersistentVolumeClaim/default/db'],
  ['a listed kind', { 'apps/key.yaml': null }, 'Secret/default/key'],
  ["a tenant's claim", { 'tenant/claim.yaml': null }, 'PersistentVolumeClaim/default/tenants'],
  ['a replacement', { 'apps/db.yaml': shared }, 'PersistentVolumeClaim/default/db'],
  [
    'a Helm value',
    { 'apps/shop.yaml': release('shop', { values: { persistence: false } }) },
    'PersistentVolumeClaim/default/shop-data',
  ],
  ['a dropped release', { 'apps/shop.yaml': null }, 'HelmRelease/default/shop'],
  ['another release name', { 'apps/shop.yaml': release('shop', { releaseName: 'mall' }) }, 'HelmRelease/default/shop'],
  ['a dropped Kustomization', { 'clusters/prod/apps.yaml': null }, 'Kustomization/flux-system/apps'],
])('%s is held, and a revert heals', async (_name, changes, pattern) => {
  const claims = await claimsOf(scene.cluster);
  const revert = Object.fromEntries(Object.keys(changes).map((path) => [path, files[path]]));
  await commit(changes);
  expect((await approving([pattern], true)).held).toEqual([expect.stringContaining(` of ${pattern}, by `)]);
  expect((await status()).held).toEqual([expect.stringContaining(` of ${pattern}, by `)]);
  await commit(revert);
  expect(await claimsOf(scene.cluster)).toEqual(claims);
  const shop = '/apis/helm.toolkit.fluxcd.io/v2/namespaces/default/helmreleases/shop';
  for (const path of [paths.root(), paths.root('apps'), paths.root('tenant'), shop])
    await expectReady(scene.cluster, path);
  expect(await scene.cluster.get(paths.workload('shop-settings'))).toBeDefined();
  await expect(approving([pattern])).rejects.toThrow(/holds nothing that.*nothing at all/s);
});

// Flux 2.8 forgets a prune that was denied, so these are changes that every release tries again.
step.each([
  [
    'without a listed kind',
    { 'apps/key.yaml': { ...files['apps/key.yaml'], type: 'example.com/key' } },
    { deletionGuard: true },
    'Secret default/key',
  ],
  [
    'with an exemption',
    { 'apps/db.yaml': shared },
    { ...guard, deletionGuardExempt: ['*'] },
    'PersistentVolumeClaim default/db',
  ],
  [
    'that is off',
    { 'apps/shop.yaml': release('shop', { releaseName: 'mall' }) },
    { deletionGuard: false },
    'PersistentVolumeClaim default/shop-data',
  ],
])('a guard %s would let go of what is held, and so needs consent', async (_name, changes, options, object) => {
  const revert = Object.fromEntries(Object.keys(changes).map((path) => [path, files[path]]));
  await commit(changes);
  expect(await scene.refusal({ ...options, allowPrune: ['*/*/*'] })).toMatch(
    new RegExp(`^${object}, .*\\(holds data\\)`, 'm'),
  );
  await commit(revert);
});

step('a listed kind holds data, so that a * does not cover it', async () => {
  await scene.repository.createBranch('keyless');
  await scene.repository.commit({ 'apps/key.yaml': null }, { branch: 'keyless' });
  expect(await scene.refusal({ git: { branch: 'keyless' }, allowPrune: ['*/*/*'] })).toContain(
    'Secret default/key, from Kustomization flux-system/apps (holds data)',
  );
});

step('approvals end with a rejected push, and last only as long as a proposal', async () => {
  const ignoring = { kustomizationOverride: patched(setting('GitRepository', '/spec/ignore', 'spare.yaml')) };
  const options = { ...ignoring, allowPrune: ['PersistentVolumeClaim/default/spare'] };
  await scene.repository.setHook('pre-receive', 'exit 1');
  await expect(scene.bootstrap(options)).rejects.toThrow();
  await scene.repository.setHook('pre-receive', null);
  expect((await status()).approved).toEqual([]);

  await scene.bootstrap({ ...options, git: { push: 'review' } });
  await scene.bootstrap({ ...options, git: { push: 'review' } });
  await scene.cluster.patch(claimPath('db'), { metadata: { annotations: { 'fluxstrap/approved': 'update' } } });
  expect((await status()).approved.sort()).toEqual(
    ['db', 'spare'].map((name) => `PersistentVolumeClaim/default/${name}`),
  );
  expect(await findDrift(scene.options())).toEqual(['An earlier run has left approvals for the deletion guard']);
  await scene.bootstrap();
  expect((await status()).approved).toEqual(['PersistentVolumeClaim/default/db']);
  await scene.cluster.patch(claimPath('db'), { metadata: { annotations: { 'fluxstrap/approved': null } } });
  expect(await findDrift(scene.options())).toEqual([]);
});

step('all else is pruned as usual, and people are not hindered', async () => {
  await commit({ 'apps/web.yaml': null, 'clusters/prod/plain.yaml': null });
  for (const path of [paths.workload('web'), paths.workload('plain'), paths.namespace('preview-1')])
    expect(await scene.cluster.get(path)).toBeUndefined();
  const token = (await scene.cluster.kubectl('create', 'token', 'tenant', '--namespace=flux-system')).trim();
  for (const flags of [[], [`--token=${token}`]])
    expect(await scene.cluster.kubectl('delete', 'pvc/db', '--dry-run=server', ...flags)).toContain('deleted');
});

step('an annotation in Git approves', async () => {
  await commit({ 'tenant/claim.yaml': claim('tenants', { annotations: { 'fluxstrap/approved': 'true' } }) });
  expect((await status()).approved).toEqual(['PersistentVolumeClaim/default/tenants']);
  await commit({ 'tenant/claim.yaml': null });
  expect(await scene.cluster.get(claimPath('tenants'))).toBeUndefined();
});

step('the denial says how to approve, and an approval completes the deletion', async () => {
  await scene.repository.commit({ 'apps/db.yaml': null });
  await syncNow(scene.cluster, paths.source(), paths.root('apps'));
  await settleAll(scene.cluster);
  await expect(approving(['*/default/db'])).rejects.toThrow(
    /holds nothing.*Deletion of PersistentVolumeClaim\/default\/db/s,
  );
  expect((await approving(['PersistentVolumeClaim/default/*'])).deletions).toEqual([
    'PersistentVolumeClaim default/db',
  ]);
  await settleAll(scene.cluster);
  expect(Object.keys(await claimsOf(scene.cluster)).sort()).toEqual(['shop-data', 'spare']);
  await expectReady(scene.cluster, paths.root('apps'));
});

step('an approved update reinstalls, and leaves no approval behind', async () => {
  await commit({ 'apps/shop.yaml': release('shop', { releaseName: 'mall' }) });
  expect(JSON.stringify((await scene.cluster.get(paths.root('apps'))).status.conditions)).toContain(
    'run `fluxstrap approve HelmRelease/default/shop`',
  );
  expect((await approving(['HelmRelease/default/shop'])).deletions[0]).toBe('PersistentVolumeClaim default/shop-data');
  await settleAll(scene.cluster);
  expect(Object.keys(await claimsOf(scene.cluster)).sort()).toEqual(['mall-data', 'spare']);
  expect(await scene.cluster.kubectl('get', 'helmreleases,pvc', '--output=json')).not.toContain('"fluxstrap/approved"');
});

step('a run of ours approves what allowPrune names, and leaves no approval behind', async () => {
  await scene.repository.createBranch('next');
  await scene.repository.commit(
    filesOf({ 'apps/spare.yaml': null, 'apps/shop.yaml': release('shop', { releaseName: 'store' }) }),
    { branch: 'next' },
  );
  // The run approves the release's HelmChart too, which the stand-in does not make for a chart from Git.
  if (!process.env.FLUXSTRAP_LAB_CONTROLLERS) {
    await scene.cluster.apply({
      ...{ apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'HelmChart' },
      metadata: { name: 'default-shop', namespace: 'flux-system' },
      spec: {
        chart: './chart',
        interval: '1h',
        suspend: true,
        sourceRef: { kind: 'GitRepository', name: 'flux-system' },
      },
    });
  }
  const allowPrune = ['PersistentVolumeClaim/default/*', '*/default/mall-*'];
  await releasingClaims(scene.cluster, scene.bootstrap({ git: { branch: 'next' }, allowPrune }));
  await settleAll(scene.cluster);
  expect(Object.keys(await claimsOf(scene.cluster))).toEqual(['store-data']);
  expect(await status()).toMatchObject({ held: [], approved: [] });
});

step('a Kustomization that a run lets go is deleted with its data', async () => {
  await scene.repository.commit(filesOf({ 'tenant/claim.yaml': claim('tenants') }), { branch: 'next' });
  await settleAll(scene.cluster);
  await scene.repository.createBranch('last', 'next');
  await scene.repository.commit({ 'clusters/prod/tenant.yaml': null }, { branch: 'last' });
  const allowPrune = ['PersistentVolumeClaim/default/tenants', 'Kustomization/flux-system/tenant', '*/*/*'];
  await scene.bootstrap({ git: { branch: 'last' }, allowPrune });
  await settleAll(scene.cluster);
  expect(await scene.cluster.get(paths.root('tenant'))).toBeUndefined();
  expect(Object.keys(await claimsOf(scene.cluster))).toEqual(['store-data']);
});

step('false removes it, a teardown approves what it listed, and a destroy removes it', async () => {
  const git = { branch: 'last' };
  const names = async () => (await scene.cluster.list(policies)).map(({ metadata }) => metadata.name);
  await scene.bootstrap({ git, deletionGuard: false });
  expect(await names()).toEqual(['fluxstrap-root-flux-system']);
  await scene.bootstrap({ git, deletionGuard: true });
  await releasingClaims(
    scene.cluster,
    destroy(scene.options({ git, onDestroy: 'remove-workloads' }), { timeout: 120_000 }),
  );
  expect([await claimsOf(scene.cluster), await names()]).toEqual([{}, []]);
});
