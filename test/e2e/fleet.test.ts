import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, test } from 'vitest';
import { type Cluster, eventually } from '../lab/lab.js';
import { reservePort } from '../lab/ports.js';
import { twoControllers } from '../support/components.js';
import { expectReady, fluxFiles, login, paths, workload } from '../support/flux.js';
import { asYaml, child } from '../support/layout.js';
import { fromVariables } from '../support/objects.js';
import { runCli, startCli } from '../support/product.js';
import { useScene } from './scene.js';

// Each "cluster" of these fleets is an install in its own namespace of one API server.
const scene = useScene();
const env = { GIT_PASSWORD: login.password };
let cluster: Cluster;
beforeAll(async () => {
  cluster = await scene.lab.cluster();
  await writeFile(join(scene.lab.dir, 'ca.pem'), scene.server.ca);
});

interface Entry {
  readonly name: string;
  readonly [attribute: string]: unknown;
}

async function fleetOf(clusters: readonly Entry[], waves?: string[]) {
  const repository = await scene.repository({ 'README.md': 'A fleet\n' });
  const file = join(scene.lab.dir, `${clusters[0]?.name}.yaml`);
  const http = {
    username: login.username,
    password: { env: 'GIT_PASSWORD' },
    certificate_authority: { file: 'ca.pem' },
  };
  const defaults = {
    components: twoControllers,
    watch_all_namespaces: false,
    interval: '1h',
    kubernetes: { config_path: cluster.kubeconfig, config_context: 'lab' },
  };
  const entries = clusters.map((entry) => ({ namespace: entry.name, ...entry }));
  await writeFile(file, JSON.stringify({ git: { url: repository.url, http }, defaults, waves, clusters: entries }));
  const run = (action: string, ...flags: string[]) => runCli(scene.lab, ['fleet', action, file, ...flags], { env });
  return {
    repository,
    file,
    run,
    inGit: async () => [...new Set((await repository.files()).flatMap((path) => path.split('/')[1] ?? []))],
    async json(action: string, ...flags: string[]) {
      const { status, stdout, stderr } = await run(action, '--json', ...flags);
      const document = JSON.parse(stdout);
      const byName = Object.fromEntries(document.clusters.map((entry: Entry) => [entry.name, entry]));
      const results = Object.fromEntries(document.clusters.map(({ name, result }: Entry) => [name, result]));
      return { status, stderr, document, byName, results };
    },
  };
}

const all = (names: readonly string[], result: string) => Object.fromEntries(names.map((name) => [name, result]));

test('six clusters make at most three pushes, and plan, status and a second apply write nothing', async () => {
  const names = [1, 2, 3, 4, 5, 6].map((number) => `edge-${number}`);
  const fleet = await fleetOf(names.map((name) => ({ name })));
  scene.server.requests.length = 0;
  const pushes = () => scene.server.requests.filter(({ isPush }) => isPush).length;
  const state = async () => [await fleet.repository.head(), await cluster.writes(), pushes()];

  const empty = await state();
  const plan = await fleet.json('plan', '--detailed-exitcode');
  expect(plan, plan.stderr).toMatchObject({ status: 2, results: all(names, 'would-change') });
  expect(plan.byName['edge-1'].files.toSorted()).toEqual(fluxFiles('clusters/edge-1/edge-1'));
  expect((await fleet.run('plan', '--only', 'edge-1')).status).toBe(0);
  expect(await fleet.json('status')).toMatchObject({ status: 1, results: all(names, 'absent') });
  expect(await state()).toEqual(empty);

  const { status, stdout, stderr } = await fleet.run('apply', '--concurrency=2', '--verbose');
  expect(status, stderr.slice(-3000)).toBe(0);
  expect(pushes()).toBeLessThanOrEqual(3);
  expect(await fleet.repository.log()).toHaveLength(7);
  expect(stdout).toMatch(/^edge-6 +changed +v2\.8\.8 +pushed [\da-f]{7}, \d+ objects$/m);
  expect(stdout).toContain('6 clusters: 6 changed');
  expect(stderr).toContain('✔ edge-3: Flux is running');
  expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
  expect(stdout + stderr).not.toContain(login.password);
  for (const name of names) await expectReady(cluster, paths.root(name, name));

  const installed = await state();
  const settled = await fleet.json('plan', '--detailed-exitcode');
  expect(settled, JSON.stringify(settled.byName)).toMatchObject({ status: 0, results: all(names, 'unchanged') });
  const fetches = () => scene.server.requests.filter((each) => each.method === 'GET' && !each.isFromCluster).length;
  const earlier = fetches();
  expect(await fleet.json('status', '--concurrency=1')).toMatchObject({ status: 0, results: all(names, 'healthy') });
  // The tip once, and then each cluster's own files.
  expect(fetches() - earlier).toBeLessThanOrEqual(1 + names.length);
  expect(await fleet.json('apply')).toMatchObject({ status: 0, results: all(names, 'unchanged') });
  expect(await state()).toEqual(installed);
});

test('an unreachable cluster and a refused path fail only themselves', async () => {
  const port = await reservePort();
  const fleet = await fleetOf([
    { name: 'fine' },
    { name: 'frozen' },
    { name: 'gone', kubernetes: { host: `https://127.0.0.1:${port.number}` } },
  ]);
  await fleet.repository.setHook(
    'pre-receive',
    'read old new ref; if git diff --name-only $old $new | grep -q ^clusters/frozen/; then echo "frozen until Monday" >&2; exit 1; fi',
  );
  const apply = await fleet.json('apply').finally(port.release);
  expect(apply, apply.stderr).toMatchObject({
    status: 1,
    document: { ok: false },
    byName: {
      fine: { result: 'changed', healthy: true, pushed: true, error: null },
      frozen: { result: 'failed', error: { code: 'git-rejected', detail: expect.stringContaining('until Monday') } },
      gone: { result: 'failed', error: { code: 'cluster-unreachable' } },
    },
  });
  expect(await fleet.inGit()).toEqual(['fine']);
  expect(await cluster.get(paths.namespace('frozen'))).toBeUndefined();
});

test("an unhealthy canary keeps the next wave's commits out of Git, in its own shard and in another", async () => {
  const canary = { name: 'bird', wave: 'canary', registry: 'registry.example.com/unpullable', health_check: 'skip' };
  const fleet = await fleetOf([{ name: 'mine' }, canary], ['canary', 'rest']);
  const whole = await fleet.json('apply', '--timeout=45s');
  expect(whole, whole.stderr).toMatchObject({
    status: 1,
    byName: {
      bird: { result: 'changed', healthy: false, warnings: [{ summary: expect.stringContaining('Timed out') }] },
      mine: { result: 'skipped', error: { summary: 'Wave canary is not healthy: bird' } },
    },
  });
  const shard = await fleet.json('apply', '--shard=2/2', '--timeout=25s');
  expect(shard, shard.stderr).toMatchObject({ status: 1, results: { mine: 'skipped' } });
  expect(shard.byName.mine.error.detail).toBe('bird: It is not healthy');
  expect(await fleet.inGit()).toEqual(['bird']);

  expect(await fleet.json('apply', '--only=rest')).toMatchObject({ status: 0, results: { mine: 'changed' } });
  expect(await fleet.json('status')).toMatchObject({ status: 1, results: { bird: 'unhealthy', mine: 'healthy' } });
});

test('a variable that breaks a child of the canary never reaches the next wave', async () => {
  const names = ['scout', 'flock'];
  const settings = { variables: { GREETING: 'hello' }, allow_prune: ['*/*/*'] };
  const entries = names.map((name) => ({ name, wave: name, wait_for: [`Kustomization/${name}/*`], ...settings }));
  const fleet = await fleetOf(entries, names);
  const apps = (namespace: string) => ({
    ...child('apps', './apps', {
      sourceRef: { kind: 'GitRepository', name: namespace },
      targetNamespace: namespace,
      ...fromVariables,
    }),
    metadata: { name: 'apps', namespace },
  });
  await fleet.repository.commit({
    'apps/shop.yaml': workload().replace('"always"', `a \${GREETING}`),
    ...Object.fromEntries(names.map((name) => [`clusters/${name}/apps.yaml`, asYaml(apps(name))])),
  });
  const first = await fleet.json('apply');
  expect(first, first.stderr).toMatchObject({ status: 0, results: all(names, 'changed') });

  const flockFiles = () => fleet.repository.git('rev-parse', 'main:clusters/flock');
  const before = await flockFiles();
  await writeFile(fleet.file, (await readFile(fleet.file, 'utf8')).replaceAll('hello', 'a: [b'));
  const second = await fleet.json('apply');
  expect(second, second.stderr).toMatchObject({ status: 1, results: { scout: 'failed', flock: 'skipped' } });
  expect(second.byName.scout.error.detail).toContain('Kustomization scout/apps: BuildFailed');
  expect(await flockFiles()).toBe(before);
  expect((await cluster.get('/api/v1/namespaces/flock/configmaps/flux-variables'))?.data).toEqual({
    GREETING: 'hello',
  });
});

test("shards cover the fleet once, and wait for each other's waves", async () => {
  const fleet = await fleetOf([{ name: 'north' }, { name: 'south' }, { name: 'west', wave: 'one' }], ['one', 'two']);
  const second = await startCli(scene.lab, ['fleet', 'apply', fleet.file, '--shard=2/2', '--json'], { env });
  const fetches = () =>
    scene.server.requests.filter(({ path }) => fleet.repository.url.endsWith(path.replace('/info/refs', '')));
  await eventually(() => fetches().length >= 2);
  expect(await fleet.inGit()).toEqual([]);

  const first = await fleet.json('apply', '--shard=1/2');
  expect(first.results, first.stderr).toEqual({ west: 'changed', south: 'changed' });
  const { status, stdout, stderr } = await second.finished;
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout).clusters).toMatchObject([{ name: 'north', result: 'changed' }]);
  expect(stderr).toContain('Waiting for wave one of other shards: west');
  const log = await fleet.repository.log();
  expect(log).toHaveLength(4);
  expect(await fleet.repository.files(log[2]?.sha)).toEqual(['README.md', ...fluxFiles('clusters/west/west')]);
});

test('Ctrl-C ends with the table', async () => {
  const fleet = await fleetOf([{ name: 'early', wave: 'one' }, { name: 'late' }], ['one', 'two']);
  let isStalled = false;
  const stop = scene.server.intercept(({ isFromCluster }) => {
    isStalled ||= !isFromCluster;
    return isFromCluster ? undefined : 'stall';
  });
  const run = await startCli(scene.lab, ['fleet', 'apply', fleet.file], { env });
  await eventually(() => isStalled);
  run.signal('SIGINT');
  const { status, stdout } = await run.finished.finally(stop);
  expect(status).toBe(1);
  expect(stdout).toMatch(/^early +one +failed +- +Interrupted.*\nlate +two +skipped +- +Interrupted$/m);
});

test('a bad file or flag gives a JSON document too, and no cluster is touched', async () => {
  const fleet = await fleetOf([{ name: 'good' }, { name: 'bad', log_level: 'loud' }]);
  const { status, stderr, document } = await fleet.json('apply', '--only=good');
  expect(status).toBe(1);
  expect(stderr).toMatch(/good\.yaml:1:\d+: `log_level` must be one of/);
  expect(document).toMatchObject({ ok: false, clusters: [], errors: [{ attribute: 'log_level', line: 1 }] });
  for (const flag of ['--shard=0/2', '--shard=3/2', '--only=', '--concurrency=0', '--timeout=soon', '--nope']) {
    const { errors } = (await fleet.json('apply', flag)).document;
    expect(errors).toMatchObject([{ summary: expect.stringContaining(flag.replace(/=.*/, '')), line: null }]);
  }
  expect((await runCli(scene.lab, ['fleet', 'apply'])).stderr).toContain('fleet apply needs a FILE');
  expect(await fleet.inGit()).toEqual([]);
});

test('the example Job passes a server-side dry run', async () => {
  const job = fileURLToPath(new URL('../../examples/fleet/indexed-job.yaml', import.meta.url));
  expect(await cluster.kubectl('create', '--dry-run=server', '--validate=strict', '-f', job)).toContain('created');
});
