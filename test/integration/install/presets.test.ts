// These also pass with FLUXSTRAP_LAB_CONTROLLERS, where the controllers have their Deployments' arguments and accounts.
import { expect } from 'vitest';
import { bootstrap, destroy } from '../../../src/index.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { containerOf, expectReady, identities, paths, syncNow, workload } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const shardLabel = 'sharding.fluxcd.io/key';
const presets = { openshift: true, size: 'large', shards: ['one'] };
const locked = { ...presets, multitenant: true };

const kustomization = (name: string, spec: object = {}, labels = {}) => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name, namespace: 'default', labels },
  spec: { interval: '1h', path: `./${name}`, prune: true, sourceRef: { kind: 'GitRepository', name: 'own' }, ...spec },
});
const rbac = (kind: string, fields: object) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name: 'tenant', namespace: 'default' },
  ...fields,
});
const tenantPath = (name: string) => paths.root(name, 'default');
const readyOf = async (name: string) =>
  (await scene.cluster.get(tenantPath(name)))?.status.conditions?.find(({ type }) => type === 'Ready');

/** Asks for a sync, and gives its verdict. */
async function verdictOn(name: string) {
  const request = `test-${Math.random()}`;
  await scene.cluster.patch(tenantPath(name), {
    metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': request } },
  });
  await eventually(async () => (await scene.cluster.get(tenantPath(name)))?.status.lastHandledReconcileAt === request);
  return readyOf(name);
}

/** A pod outlives its Deployment's change by a moment. */
const untilRolledOut = (pods: number) =>
  eventually(async () => (await scene.cluster.list('/api/v1/namespaces/flux-system/pods')).length === pods);

const step = story('presets are added, tightened and dropped');

step('a shard serves the objects that have its label, and nothing serves those of an unknown one', async () => {
  const { cluster, repository } = scene;
  const names = ['careful', 'careless', 'borrower', 'sharded', 'stray'];
  await repository.commit(Object.fromEntries(names.map((name) => [`${name}/app.yaml`, workload(name)])));
  expect((await scene.bootstrap(presets)).warnings).toEqual([]);

  const [source, secret] = await Promise.all([cluster.get(paths.source()), cluster.get(paths.secret())]);
  const sourceNamed = (name: string, labels = {}) => ({
    ...{ apiVersion: source?.apiVersion, kind: 'GitRepository', spec: source?.spec },
    metadata: { name, namespace: 'default', labels },
  });
  const account = { serviceAccountName: 'tenant' };
  await cluster.apply([
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'flux-system', namespace: 'default' }, data: secret?.data },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'tenant', namespace: 'default' } },
    rbac('Role', { rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['*'] }] }),
    rbac('RoleBinding', {
      roleRef: { kind: 'Role', name: 'tenant' },
      subjects: [{ kind: 'ServiceAccount', name: 'tenant' }],
    }),
    sourceNamed('own'),
    sourceNamed('sharded', { [shardLabel]: 'one' }),
    kustomization('stray', account, { [shardLabel]: 'other' }),
    kustomization('careful', account),
    kustomization('careless'),
    kustomization('borrower', {
      ...account,
      sourceRef: { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' },
    }),
    kustomization(
      'sharded',
      { ...account, sourceRef: { kind: 'GitRepository', name: 'sharded' } },
      { [shardLabel]: 'one' },
    ),
  ]);
  for (const name of names.slice(0, -1)) await expectReady(cluster, tenantPath(name));
  expect(await cluster.get(paths.workload('sharded'))).toBeDefined();
  expect(await readyOf('stray')).toBeUndefined();
  await cluster.delete(tenantPath('stray'));
});

step('the lockdown is refused, naming who would lose rights or a source', async () => {
  const message = await scene.refusal(locked);
  expect(message.split('\n').filter((line) => line.includes('Kustomization '))).toEqual([
    'Kustomization default/borrower could no longer refer to GitRepository flux-system/flux-system',
    'Kustomization default/careless would run as the service account default/default',
  ]);
});

step('with force, exactly those fail, their workloads stay, and the root keeps syncing', async () => {
  const { cluster, repository } = scene;
  const workloads = ['shop', 'careless', 'borrower'].map(paths.workload);
  const before = await identities(cluster, workloads);
  const { warnings, steps } = await scene.bootstrap({ ...locked, force: true });
  expect(warnings).toEqual([expect.stringContaining('would take rights or a source from 2 Flux objects')]);
  // Or it could set the flags back from its old revision, or be left with them and without its account.
  expect(steps.map(({ action }) => action)).toEqual(expect.arrayContaining(['suspend', 'resume']));
  await untilRolledOut(4);

  expect(await verdictOn('careful')).toMatchObject({ status: 'True' });
  expect(await verdictOn('sharded')).toMatchObject({ status: 'True' });
  expect(await verdictOn('borrower')).toMatchObject({ status: 'False', reason: 'AccessDenied' });
  expect((await verdictOn('careless')).message).toContain('"system:serviceaccount:default:default" cannot');
  await repository.commit({ 'clusters/prod/new.yaml': workload('new') });
  await syncNow(cluster);
  expect(await cluster.get(paths.workload('new'))).toBeDefined();
  expect(await identities(cluster, workloads)).toEqual(before);
  expect(await scene.bootstrap(locked)).toMatchObject({ pushed: false, applied: [], warnings: [] });
});

step('a shard that still has objects cannot give way to another', async () => {
  expect(await scene.refusal({ ...locked, shards: ['two'] })).toMatch(
    /No controller would serve 2 Flux objects\nGitRepository default\/sharded is of the shard one\nKustomization default\/sharded /,
  );
});

step("without presets, the files are the flux CLI's again, and the main controllers serve everything", async () => {
  const { cluster, repository, folder } = scene;
  const { warnings, deletions } = await scene.bootstrap();
  expect(warnings).toEqual([expect.stringContaining('This lifts the lockdown')]);
  expect(deletions.toSorted()).toEqual([
    'ClusterRole flux-scc-flux-system',
    'ClusterRoleBinding flux-scc-flux-system',
    'Deployment flux-system/kustomize-controller-one',
    'Deployment flux-system/source-controller-one',
    'Service flux-system/source-controller-one',
  ]);
  expect(await repository.read(`${folder}/gotk-components.yaml`)).not.toMatch(/presets|sharding|scc/);
  await untilRolledOut(2);
  expect(
    await cluster.get('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/flux-scc-flux-system'),
  ).toBeUndefined();
  expect((await cluster.get(paths.root()))?.spec.serviceAccountName).toBeUndefined();
  expect((await containerOf(cluster, 'kustomize-controller')).args.join()).not.toMatch(/default-service|concurrent/);
  for (const name of ['careless', 'borrower']) expect(await verdictOn(name)).toMatchObject({ status: 'True' });
  await eventually(async () => (await verdictOn('sharded')).status === 'True');
});

step('a destroy removes shards and roles', async () => {
  const { cluster } = scene;
  const { applied } = await bootstrap(scene.options({ ...presets, healthCheck: 'skip' }));
  expect(applied).toContain('Deployment flux-system/source-controller-one');
  await destroy(scene.options({ ...presets, keepNamespace: true }));
  for (const kind of ['apps/v1/deployments', 'rbac.authorization.k8s.io/v1/clusterroles'])
    expect(await cluster.list(`/apis/${kind}?labelSelector=app.kubernetes.io/part-of=flux`)).toEqual([]);
  expect(await cluster.list('/api/v1/namespaces/flux-system/services')).toEqual([]);
});

step('a direct install takes the same presets and guards, and removes a dropped shard itself', async () => {
  const { cluster } = scene;
  const options = { sync: scene.gitSync(), multitenant: true };
  expect((await scene.install({ ...options, shards: ['one'], decryptionSecret: 'flux-system' })).warnings).toEqual([]);
  expect((await cluster.get(paths.root()))?.spec.serviceAccountName).toBe('kustomize-controller');
  expect(await scene.installRefusal(options)).toContain('Without `decryptionSecret`');

  expect((await scene.install({ ...options, force: true, healthCheck: 'skip' })).warnings).toEqual([
    expect.stringMatching(/^Without `decryptionSecret`.*\(overridden by `force`\)/),
  ]);
  expect(await cluster.get(paths.deployment('source-controller-one'))).toBeUndefined();
  expect((await cluster.get(paths.root()))?.spec.decryption).toBeUndefined();
});
