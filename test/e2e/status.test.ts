import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { type Cluster, eventually, type Repository } from '../lab/lab.js';
import { reservePort } from '../lab/ports.js';
import { expectReady, login, paths, workload } from '../support/flux.js';
import { runCli } from '../support/product.js';
import { story } from '../support/story.js';
import { useScene } from './scene.js';

const scene = useScene();
let cluster: Cluster;
let repository: Repository;
const [source, root] = [paths.source('mono', 'gitops'), paths.root('everything', 'gitops')];

beforeAll(async () => {
  [cluster, repository] = await Promise.all([scene.lab.cluster(), scene.repository({ 'prod/shop.yaml': workload() })]);
  const caFile = join(scene.lab.dir, 'ca.pem');
  await writeFile(caFile, scene.server.ca);
  const { status, stderr } = await cli([
    ...['bootstrap', 'git', '--url', repository.url, '--path=prod', '--ca-file', caFile, '--token-auth'],
    ...['-u', login.username, '-p', login.password, '-n', 'gitops', '--interval=1h'],
    ...['--git-repository-name=mono', '--kustomization-name=everything'],
    '--components=source-controller,kustomize-controller,helm-controller',
  ]);
  expect(status, stderr).toBe(0);
});

const cli = (args: string[], env = {}) => runCli(scene.lab, args, { env: { KUBECONFIG: cluster.kubeconfig, ...env } });

async function status(...args: string[]) {
  const before = await cluster.writes();
  const run = await cli(['status', '-n', 'gitops', '--json', ...args]);
  expect(await cluster.writes()).toEqual(before);
  return { exit: run.status, ...JSON.parse(run.stdout) };
}

test('no Flux, no cluster and no rights are three results', async () => {
  const port = await reservePort();
  onTestFinished(port.release);
  const [absent, unreachable, forbidden, mistyped] = await Promise.all([
    status('-n', 'flux-system'),
    status('--server', `https://127.0.0.1:${port.number}`),
    status('--token', cluster.nobodyToken),
    status('--no-such-flag'),
  ]);
  expect(absent).toMatchObject({ exit: 3, ok: false, result: 'absent', source: null, root: null, errors: [] });
  expect(absent.problems).toEqual(['There is no Flux in the namespace flux-system. Flux runs in: gitops.']);
  expect(unreachable).toMatchObject({ exit: 1, result: 'unreachable', errors: [{ code: 'cluster-unreachable' }] });
  expect(forbidden).toMatchObject({ exit: 1, result: 'failed', errors: [{ detail: expect.stringContaining('403') }] });
  expect(mistyped).toMatchObject({ exit: 1, result: 'failed', errors: [{ code: 'invalid-input' }] });
  expect(Object.keys(unreachable)).toEqual(Object.keys(absent));
});

const step = story('status follows an install from healthy to broken');

step('a healthy install is shown under the names that it has, with no look at Git', async () => {
  const revision = `main@sha1:${await repository.head()}`;
  scene.server.requests.length = 0;
  const part = { namespace: 'gitops', ready: true, message: expect.any(String) };
  expect(await status()).toEqual({
    exit: 0,
    failing: [],
    attention: [],
    held: [],
    approved: [],
    tree: [
      {
        ...part,
        kind: 'Kustomization',
        name: 'everything',
        state: 'ready',
        children: [{ ...part, kind: 'GitRepository', name: 'mono', state: 'ready', children: [] }],
      },
    ],
    format_version: 1,
    command: 'status',
    ok: true,
    result: 'healthy',
    server: cluster.url,
    namespace: 'gitops',
    version: 'v2.8.8',
    controllers: ['helm-controller', 'kustomize-controller', 'source-controller'].map((name) => ({
      ...part,
      kind: 'Deployment',
      name,
      image: expect.stringContaining(`/${name}:v`),
    })),
    source: {
      ...part,
      kind: 'GitRepository',
      name: 'mono',
      url: repository.url,
      ref: 'refs/heads/main',
      revision,
      suspended: false,
    },
    root: {
      ...part,
      kind: 'Kustomization',
      name: 'everything',
      path: './prod',
      revision,
      suspended: false,
      held: false,
    },
    problems: [],
    warnings: [],
    errors: [],
  });

  const { stdout } = await cli(['status', '-n', 'gitops']);
  expect(stdout).toContain(`Flux v2.8.8 in gitops on ${cluster.url} is healthy`);
  expect(stdout).toContain(`✔ Kustomization gitops/everything\n    path     ./prod\n    applied  ${revision}`);
  expect((await cli(['status', '-n', 'gitops'], { FORCE_COLOR: '1' })).stdout).toContain('\x1b[32mhealthy');
  expect(scene.server.requests.filter(({ isFromCluster }) => !isFromCluster)).toEqual([]);
});

step('a suspended root is told from one that a run holds', async () => {
  await expectReady(cluster, root);
  await cluster.patch(root, { spec: { suspend: true } });
  expect(await status()).toMatchObject({
    exit: 2,
    result: 'unhealthy',
    root: { ready: false, suspended: true, held: false },
  });
  await cluster.patch(root, { metadata: { annotations: { 'fluxstrap/held': 'true' } } });
  expect(await status()).toMatchObject({
    exit: 2,
    root: { suspended: false, held: true },
    problems: [expect.stringContaining('An unfinished run holds it')],
  });
  // It stays suspended, so that it undoes nothing of what the next steps break.
  await cluster.patch(root, { metadata: { annotations: { 'fluxstrap/held': null } } });
});

step('a failing source is shown without the login in its URL', async () => {
  const url = `${scene.server.url}/missing.git`;
  await cluster.patch(source, { spec: { url: url.replace('://', '://someone:marked-secret@') } });
  await eventually(async () =>
    (await cluster.get(source))?.status.conditions.some(
      ({ type, status }: Record<string, string>) => type === 'Ready' && status === 'False',
    ),
  );
  const found = await status();
  expect(found).toMatchObject({ exit: 2, source: { ready: false, url } });
  const { stdout, stderr } = await cli(['status', '-n', 'gitops', '--verbose']);
  expect(stdout).toContain('✗ GitRepository gitops/mono');
  expect(JSON.stringify(found) + stdout + stderr).not.toMatch(/marked-secret|someone/);
});

step('controllers that are gone, scaled to zero or stuck are named', async () => {
  const deployment = (name: string) => paths.deployment(`${name}-controller`, 'gitops');
  await cluster.delete(deployment('helm'));
  await cluster.patch(deployment('kustomize'), { spec: { replicas: 0 } });
  await cluster.patch(deployment('source'), [
    { op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'registry.invalid/unpullable:v1' },
  ]);
  await eventually(async () =>
    JSON.stringify(await cluster.list('/api/v1/namespaces/gitops/pods')).includes('ImagePullBackOff'),
  );
  expect((await status()).controllers).toMatchObject([
    { name: 'kustomize-controller', ready: false, message: 'It is scaled to zero.' },
    { name: 'source-controller', ready: false, message: expect.stringContaining('ImagePullBackOff') },
    { name: 'helm-controller', ready: false, message: 'It does not exist.', image: null },
  ]);
});

step('a renamed root that has never synced is found', async () => {
  await cluster.stopControllers();
  await cluster.patch(`${root}/status`, { status: { inventory: null, lastAppliedRevision: null } });
  expect((await status()).root).toMatchObject({ name: 'everything', revision: null });
});
