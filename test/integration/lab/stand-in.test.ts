import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { type Cluster, eventually, type GitServer, type Lab, type Repository, startLab } from '../../lab/lab.js';
import { outputOf } from '../../lab/processes.js';
import { program } from '../../lab/programs.js';

const login = { username: 'git', password: 'lab-token' };
const namespace = '/api/v1/namespaces/flux-system';
const deployment = (name: string) => `/apis/apps/v1/namespaces/flux-system/deployments/${name}`;
const source = (name: string) => `/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories/${name}`;
const kustomization = (name: string) =>
  `/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/${name}`;
const configMap = (name: string) => `/api/v1/namespaces/default/configmaps/${name}`;
const configMapFile = (name: string, more = {}) =>
  JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default', ...more } });

let lab: Lab;
let cluster: Cluster;
let server: GitServer;
let fleet: Repository;

const request = async (path: string) => {
  const requestedAt = crypto.randomUUID();
  await cluster.patch(path, { metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': requestedAt } } });
  return requestedAt;
};
const ready = async (path: string) =>
  (await cluster.get(path))?.status.conditions?.find(({ type }: { type: string }) => type === 'Ready');
const untilReady = (path: string, expected: object = { status: 'True' }) =>
  eventually(async () => expect(await ready(path)).toMatchObject(expected));
const untilGone = (path: string) => eventually(async () => expect(await cluster.get(path)).toBeUndefined());
const podsOf = (app: string) => cluster.list(`${namespace}/pods?labelSelector=app=${app}`);

const addSource = (name: string, repository: Repository, spec = {}) =>
  cluster.apply({
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name, namespace: 'flux-system' },
    spec: { url: repository.url, interval: '1h', ref: { branch: 'main' }, secretRef: { name: 'flux-system' }, ...spec },
  });

async function addApp(name: string, files: Record<string, string>) {
  const repository = await server.createRepository(name, { files });
  await addSource(name, repository);
  // A source that became ready later would wake the Kustomization again, which undoes a test's own edits.
  await untilReady(source(name));
  await cluster.apply({
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name, namespace: 'flux-system' },
    spec: { interval: '1h', prune: true, sourceRef: { kind: 'GitRepository', name } },
  });
  return repository;
}

async function installWithFluxCli() {
  lab = await startLab();
  [cluster, server] = await Promise.all([lab.cluster(), lab.gitServer({ tls: true, login })]);
  fleet = await server.createRepository('fleet', { files: { 'clusters/one/app.yaml': configMapFile('workload') } });
  await writeFile(join(lab.dir, 'ca.crt'), server.ca);
  const flags = [
    `--url=${fleet.url}`,
    '--path=clusters/one',
    '--token-auth',
    `--ca-file=${join(lab.dir, 'ca.crt')}`,
    '--components=source-controller,kustomize-controller',
    '--timeout=3m',
  ];
  await outputOf(await program('flux'), ['bootstrap', 'git', ...flags], {
    env: { HOME: lab.dir, KUBECONFIG: cluster.kubeconfig, GIT_PASSWORD: login.password },
  });
}

afterEach(() => void vi.unstubAllEnvs());

describe('an install made by flux bootstrap git', () => {
  beforeAll(installWithFluxCli);
  afterAll(() => lab.stop());

  test('syncs the pushed commit and owns what it applied', async () => {
    await untilReady(kustomization('flux-system'));
    const root = await cluster.get(kustomization('flux-system'));
    expect(root?.metadata.finalizers).toEqual(['finalizers.fluxcd.io']);
    expect(root?.status.lastAppliedRevision).toBe(`main@sha1:${await fleet.head()}`);
    expect(root?.status.inventory.entries).toContainEqual({ id: 'default_workload__ConfigMap', v: 'v1' });
    expect((await cluster.get(configMap('workload')))?.metadata).toMatchObject({
      labels: { 'kustomize.toolkit.fluxcd.io/name': 'flux-system' },
      managedFields: [{ manager: 'kustomize-controller', operation: 'Apply' }],
    });
  });

  test('restores a deleted object when asked to reconcile', async () => {
    await cluster.delete(configMap('workload'));
    const requestedAt = await request(kustomization('flux-system'));
    await eventually(async () => {
      expect((await cluster.get(kustomization('flux-system')))?.status.lastHandledReconcileAt).toBe(requestedAt);
    });
    expect(await cluster.get(configMap('workload'))).toBeDefined();
  });

  test('prunes what left Git, but not what is protected or has another owner', async () => {
    const repository = await addApp('pruning', {
      'a/plain.yaml': configMapFile('plain'),
      'a/taken.yaml': configMapFile('taken'),
      'a/protected.yaml': configMapFile('protected', {
        annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
      }),
    });
    await untilReady(kustomization('pruning'));
    await cluster.patch(configMap('taken'), { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'other' } } });
    const sha = await repository.commit({ a: null, 'README.md': 'Nothing is left.' });
    await request(source('pruning'));
    await untilReady(kustomization('pruning'), { message: `Applied revision: main@sha1:${sha}` });
    expect(await cluster.get(configMap('plain'))).toBeUndefined();
    expect(await cluster.get(configMap('protected'))).toBeDefined();
    expect(await cluster.get(configMap('taken'))).toBeDefined();
  });

  test('neither applies nor prunes a live object with reconcile: disabled, but keeps it in the inventory', async () => {
    const repository = await addApp('paused', { 'paused.yaml': configMapFile('paused') });
    const sync = async (files: Record<string, string | null>) => {
      const sha = await repository.commit(files);
      await request(source('paused'));
      return eventually(async () => {
        const { status } = (await cluster.get(kustomization('paused'))) ?? expect.fail();
        expect(status.lastAppliedRevision).toBe(`main@sha1:${sha}`);
        return status.inventory.entries;
      });
    };
    await untilReady(kustomization('paused'));
    const annotations = { 'kustomize.toolkit.fluxcd.io/reconcile': 'disabled' };
    await cluster.patch(configMap('paused'), { metadata: { annotations } });

    const entries = await sync({ 'paused.yaml': configMapFile('paused', { labels: { edited: 'yes' } }) });
    expect(entries).toEqual([{ id: 'default_paused__ConfigMap', v: 'v1' }]);
    expect(await sync({ 'paused.yaml': null, 'README.md': 'Nothing is left.' })).toEqual([]);
    expect((await cluster.get(configMap('paused')))?.metadata.labels).toEqual({
      'kustomize.toolkit.fluxcd.io/name': 'paused',
      'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
    });
  });

  test('syncs an OCIRepository by tag, range and digest, with its Secrets and ignore rules', async () => {
    const registry = await lab.registry({ tls: true, login, tokens: true });
    const first = await registry.push('app', '1.0.0', { 'a.yaml': configMapFile('oci-a') });
    const second = await registry.push('app', '1.1.0', { 'b.yaml': configMapFile('oci-b'), 'skip.yaml': 'broken' });
    const metadata = { name: 'oci', namespace: 'flux-system' };
    const path = source('oci').replace('gitrepositories', 'ocirepositories');
    const follow = (spec: object) =>
      cluster.apply({
        apiVersion: 'source.toolkit.fluxcd.io/v1',
        kind: 'OCIRepository',
        metadata,
        spec: { url: registry.url('app'), interval: '1h', ignore: 'skip.yaml', ...spec },
      });
    const untilApplied = (revision: string) =>
      untilReady(kustomization('oci'), { message: `Applied revision: ${revision}` });
    await cluster.apply([
      {
        apiVersion: 'v1',
        kind: 'Secret',
        type: 'kubernetes.io/dockerconfigjson',
        metadata,
        stringData: { '.dockerconfigjson': registry.dockerConfig, 'ca.crt': registry.ca },
      },
      {
        apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
        kind: 'Kustomization',
        metadata,
        spec: { interval: '1h', prune: true, sourceRef: { kind: 'OCIRepository', name: 'oci' } },
      },
    ]);
    const secrets = { secretRef: { name: 'oci' }, certSecretRef: { name: 'oci' } };

    await follow({ ref: { tag: '1.0.0' }, secretRef: secrets.secretRef });
    await untilReady(path, { reason: 'OCIArtifactPullFailed', message: expect.stringContaining('certificate') });
    await follow({ ref: { tag: '1.0.0' }, insecure: true });
    await untilReady(path, { reason: 'OCIArtifactPullFailed', message: expect.stringContaining('UNAUTHORIZED') });
    await follow({ ref: { tag: '1.0.0' }, ...secrets });
    await untilApplied(`1.0.0@${first}`);
    await follow({ ref: { semver: '1.x', tag: '1.0.0' }, ...secrets });
    await untilApplied(`1.1.0@${second}`);
    expect(await cluster.get(configMap('oci-a'))).toBeUndefined();
    expect(await cluster.get(configMap('oci-b'))).toBeDefined();
    await follow({ ref: { digest: first, semver: '1.x' }, ...secrets });
    await untilApplied(first);
    expect(await ready(path)).toMatchObject({ status: 'True', message: `stored artifact for digest '${first}'` });
    await cluster.delete(path);
    await untilGone(path);
  });

  test.each([
    { name: 'suspended', suspend: true },
    { name: 'active', suspend: false },
  ])('deleting a Kustomization prunes unless it is suspended: $name', async ({ name, suspend }) => {
    await addApp(name, { 'app.yaml': configMapFile(name) });
    await untilReady(kustomization(name));
    await cluster.patch(kustomization(name), { spec: { suspend } });
    await cluster.delete(kustomization(name));
    await untilGone(kustomization(name));
    expect((await cluster.get(configMap(name))) !== undefined).toBe(suspend);
  });

  test.each([
    { name: 'unbuildable', file: 'not: a manifest', reason: 'BuildFailed' },
    { name: 'invalid', file: configMapFile('Not_Valid'), reason: 'ReconciliationFailed' },
    {
      name: 'encrypted',
      file: 'apiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: default}\nsops: {mac: "ENC[x]"}',
      reason: 'ReconciliationFailed',
    },
  ])('an $name manifest fails the Kustomization and holds back the others', async ({ name, file, reason }) => {
    await addApp(name, { 'bad.yaml': file, 'good.yaml': configMapFile(name) });
    await untilReady(kustomization(name), { status: 'False', reason, observedGeneration: 1 });
    expect((await cluster.get(kustomization(name)))?.status.observedGeneration).toBe(-1);
    expect(await cluster.get(configMap(name))).toBeUndefined();
  });

  test('follows tags, ranges, names and commits', async () => {
    const repository = await server.createRepository('refs', { files: { a: '1' } });
    const first = await repository.head();
    await repository.tag('v1.9.0');
    const second = await repository.commit({ a: '2' });
    await repository.tag('v1.10.0');
    const third = await repository.commit({ a: '3' });
    await repository.tag('v2.0.0');
    for (const [ref, revision] of [
      [{ commit: first }, `sha1:${first}`],
      [{ tag: 'v1.9.0' }, `v1.9.0@sha1:${first}`],
      [{ semver: '>=1.0.0, <2.0.0' }, `v1.10.0@sha1:${second}`],
      [{ name: 'refs/heads/main' }, `refs/heads/main@sha1:${third}`],
    ]) {
      await addSource('refs', repository, { ref });
      await untilReady(source('refs'), { status: 'True', message: `stored artifact for revision '${revision}'` });
    }
  });

  test("fetches with the cluster's Secret, and retries by itself", async () => {
    const setPassword = (password: string) =>
      cluster.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'other', namespace: 'flux-system' },
        stringData: { ...login, password, 'ca.crt': server.ca },
      });
    await addSource('secret', fleet, { secretRef: { name: 'other' } });
    await untilReady(source('secret'), { status: 'False', reason: 'AuthenticationFailed' });
    await setPassword('wrong');
    await untilReady(source('secret'), { status: 'False', reason: 'GitOperationFailed' });
    await setPassword(login.password);
    await untilReady(source('secret'));
  });

  test('a pod with an unpullable image never becomes available', async () => {
    const labels = { app: 'stuck' };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'unpullable' }] } };
    await cluster.apply({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'stuck', namespace: 'flux-system' },
      spec: { selector: { matchLabels: labels }, template },
    });
    await eventually(async () => (await cluster.get(deployment('stuck')))?.status.observedGeneration === 1);
    const conditions = (await cluster.get(deployment('stuck')))?.status.conditions;
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Available', status: 'False' }));
    expect((await podsOf('stuck'))[0]?.status.containerStatuses[0].state.waiting.reason).toBe('ImagePullBackOff');
  });

  test('a controller stops when its Deployment is gone, and catches up when it returns', async () => {
    await cluster.patch(kustomization('flux-system'), { spec: { suspend: true } });
    await eventually(async () => (await cluster.get(kustomization('flux-system')))?.status.observedGeneration === 2);
    const { spec } = (await cluster.get(deployment('kustomize-controller'))) ?? expect.unreachable();
    await cluster.delete(deployment('kustomize-controller'));
    await eventually(async () => expect(await podsOf('kustomize-controller')).toEqual([]));

    await addApp('late', { 'app.yaml': configMapFile('late') });
    // A running controller would have set its finalizer long before the source is fetched again.
    const requestedAt = await request(source('late'));
    await eventually(async () =>
      expect((await cluster.get(source('late')))?.status.lastHandledReconcileAt).toBe(requestedAt),
    );
    expect((await cluster.get(kustomization('late')))?.metadata.finalizers).toBeUndefined();

    const metadata = { name: 'kustomize-controller', namespace: 'flux-system' };
    await cluster.apply({ apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec });
    await untilReady(kustomization('late'));
    await cluster.patch(kustomization('flux-system'), { spec: { suspend: null } });
    await untilReady(kustomization('flux-system'), { status: 'True', observedGeneration: 3 });
  });

  test('with --watch-all-namespaces=false each instance serves its own namespace', async () => {
    const [old] = await podsOf('source-controller');
    const path = '/spec/template/spec/containers/0/args/-';
    const { spec } = await cluster.patch(deployment('source-controller'), [
      { op: 'add', path, value: '--watch-all-namespaces=false' },
    ]);
    await untilGone(`${namespace}/pods/${old?.metadata.name}`);

    const outside = source('outside').replace('flux-system', 'default');
    await cluster.apply({
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind: 'GitRepository',
      metadata: { name: 'outside', namespace: 'default' },
      spec: { url: fleet.url, interval: '1h', secretRef: { name: 'absent' } },
    });
    await addSource('inside', fleet);
    await untilReady(source('inside'));
    expect((await cluster.get(outside))?.metadata.finalizers).toBeUndefined();

    const metadata = { name: 'second', namespace: 'default' };
    const account = { kind: 'ServiceAccount', name: 'source-controller', namespace: 'default' };
    await cluster.apply([
      { apiVersion: 'v1', kind: account.kind, metadata: { name: account.name, namespace: account.namespace } },
      {
        ...{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'RoleBinding', metadata, subjects: [account] },
        roleRef: { kind: 'ClusterRole', name: 'crd-controller-flux-system' },
      },
      { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec },
    ]);
    await untilReady(outside, { status: 'False', reason: 'AuthenticationFailed' });
    await cluster.patch(deployment('source-controller'), [{ op: 'add', path, value: '--watch-all-namespaces=true' }]);
  });

  test('FLUXSTRAP_LAB_CONTROLLERS runs the executables in that folder as their pods say, on loopback', async () => {
    const folder = join(lab.dir, 'controllers');
    await mkdir(folder);
    const script = '#!/bin/sh\necho "$KUBECONFIG $*" > "$0.$RUNTIME_NAMESPACE"\nexec sleep 600\n';
    for (const name of ['source-controller', 'kustomize-controller', 'helm-controller', 'source-watcher']) {
      await writeFile(join(folder, name), script, { mode: 0o755 });
    }
    await cluster.stopControllers();
    vi.stubEnv('FLUXSTRAP_LAB_CONTROLLERS', folder);
    await cluster.startControllers();
    await eventually(async () => {
      const [kubeconfig, ...args] = (await readFile(join(folder, 'source-controller.flux-system'), 'utf8')).split(/\s/);
      // Of a flag that comes twice, the last counts.
      const flags = Object.fromEntries(args.map((arg) => arg.split('=')));
      expect(flags).toMatchObject({ '--log-encoding': 'json', '--events-addr': '', '--metrics-addr': '0' });
      expect(flags['--storage-addr']).toMatch(/^127\.0\.0\.1:\d+$/);
      expect(flags['--storage-adv-addr']).toBe(flags['--storage-addr']);
      expect(await cluster.kubectl(`--kubeconfig=${kubeconfig}`, 'auth', 'whoami')).toContain(
        'system:serviceaccount:flux-system:source-controller',
      );
    });
    vi.unstubAllEnvs();
    await cluster.stopControllers();
    await cluster.startControllers();
  });

  test('keeps working after the API server restarts', async () => {
    await cluster.restart();
    await addApp('restarted', { 'app.yaml': configMapFile('restarted') });
    await untilReady(kustomization('restarted'));
  });
});

describe('an install that is pruned', () => {
  beforeAll(installWithFluxCli);
  afterAll(() => lab.stop());

  test('an empty gotk-sync.yaml prunes the workloads and Flux itself', async () => {
    expect(await cluster.get(configMap('workload'))).toBeDefined();
    await fleet.commit({ 'clusters/one/flux-system/gotk-sync.yaml': '' });
    await request(source('flux-system'));
    await untilGone(configMap('workload'));
    await untilGone(deployment('kustomize-controller'));
    // Under its own account, a real controller prunes its rights before it comes to the namespace.
    await untilGone(`${namespace}/serviceaccounts/kustomize-controller`);
    if (!process.env.FLUXSTRAP_LAB_CONTROLLERS)
      await eventually(async () => expect((await cluster.get(namespace))?.status.phase).not.toBe('Active'));
  });
});
