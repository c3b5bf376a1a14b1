import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { settleAll } from '../faults/model-settle.js';
import type { Cluster, Repository } from '../lab/lab.js';
import { pathWith } from '../lab/programs.js';
import { chartYaml, prefixed, shopChart } from '../support/charts.js';
import { type Checkout, createCheckout, readerOf } from '../support/checkout.js';
import { login, workload } from '../support/flux.js';
import { child } from '../support/layout.js';
import { claim, claimsOf, filesOf, namespace, release, withHelm } from '../support/objects.js';
import { runCli } from '../support/product.js';
import { story } from '../support/story.js';
import { useScene } from './scene.js';

const scene = useScene();
const step = story("a reader's role is enough to check a request, and to plan a fleet");
let [cluster, repository, checkout, reader] = [] as unknown as [Cluster, Repository, Checkout, string];
const harmful = { 'apps/team.yaml': null, 'apps/shop.yaml': release('shop', { values: { persistence: false } }) };
const lost = ['Namespace team', 'PersistentVolumeClaim default/shop-data', 'PersistentVolumeClaim team/by-hand'];

const run = async (args: string[], env = {}) =>
  runCli(scene.lab, args, { cwd: checkout.directory, env: { PATH: await pathWith(['kustomize', 'helm']), ...env } });
const diff = async (files, ...flags: string[]) =>
  run(['diff', '--base=origin/main', `--head=${(await checkout.request(files)).head}`, ...flags]);

async function fleetFile(kubeconfig: string, more = {}) {
  const file = join(scene.lab.dir, 'fleet.yaml');
  await writeFile(join(scene.lab.dir, 'password'), login.password);
  const http = { ...login, password: { file: 'password' }, certificate_authority: scene.server.ca };
  const git = { url: repository.url, http };
  const prod = { name: 'prod', components: withHelm, kubernetes: { config_path: kubeconfig, config_context: 'lab' } };
  await writeFile(file, JSON.stringify({ git, clusters: [{ ...prod, ...more }] }));
  return file;
}

step('a cluster syncs the repository', async () => {
  cluster = await scene.lab.cluster();
  repository = await scene.repository(
    filesOf({
      'clusters/prod/apps.yaml': child('apps', './apps'),
      'apps/team.yaml': namespace('team'),
      'apps/web.yaml': workload('web'),
      'apps/shop.yaml': release('shop'),
      ...prefixed('chart', shopChart()),
    }),
  );
  const applied = await runCli(scene.lab, ['fleet', 'apply', await fleetFile(cluster.kubeconfig)]);
  expect(applied.status, applied.stderr).toBe(0);
  await settleAll(cluster);
  await cluster.apply(claim('by-hand', { namespace: 'team' }));
  [checkout, reader] = [await createCheckout(scene.lab.dir, repository), await readerOf(cluster)];
});

step('the default kubeconfig is not used unasked', async () => {
  const { head } = await checkout.request(harmful);
  const { status, stdout } = await run(['diff', '--base=main', `--head=${head}`, '--json'], { KUBECONFIG: reader });
  expect(status).toBe(1);
  expect(JSON.parse(stdout).clusters).toMatchObject([
    { path: 'clusters/prod', live: false, deletions: lost.slice(0, 2) },
  ]);
});

step('the cluster adds what only it knows, and nothing is written', async () => {
  const writes = await cluster.writes();
  const { head } = await checkout.request(harmful);
  for (const command of [
    ['diff', `--kubeconfig=${reader}`],
    ['fleet', 'diff', await fleetFile(reader)],
  ]) {
    const { status, stdout, stderr } = await run([...command, '--base=main', `--head=${head}`, '--json']);
    expect(status, stderr).toBe(1);
    const [result] = JSON.parse(stdout).clusters;
    expect({ ...result, deletions: result.deletions.toSorted() }).toMatchObject({
      ...{ live: true, ok: false, deletions: lost, unknown: [], broken: [] },
    });
  }
  expect(await cluster.writes()).toEqual(writes);
});

step('the text and the Markdown put the loss first', async () => {
  const files = { ...harmful, 'apps/web.yaml': null };
  expect((await diff(files)).stdout).toMatch(
    /^clusters\/prod\n {2}Loses data:\n.*shop-data, from HelmRelease default\/shop\n {2}Deletes:\n.*Fails on 1 cluster.*--allow-prune/s,
  );
  expect((await diff(files, '--markdown')).stdout).toMatch(/^<!-- fluxstrap diff -->\n### ❌.*\*\*Loses data\*\*/s);
});

step.each([
  [{ 'README.md': 'Hello' }, ['--detailed-exitcode'], 0],
  [{ 'apps/web.yaml': null }, [], 0],
  [{ 'apps/web.yaml': null }, ['--detailed-exitcode'], 2],
  [{ 'apps/web.yaml': null }, ['--fail-on=deletion'], 1],
  [{ 'apps/team.yaml': null }, ['--allow-prune=Namespace/*/team'], 0],
])('%j with %j exits with %i', async (files, flags, status) => {
  expect(await diff(files, ...flags)).toMatchObject({ status });
});

step("a field that the cluster's CRD lacks is named", async () => {
  const { status, stdout } = await diff(
    { 'clusters/prod/apps.yaml': child('apps', './apps', { prunes: true }) },
    `--kubeconfig=${reader}`,
  );
  expect([status, stdout]).toEqual([1, expect.stringContaining('spec.prunes is not a known field')]);
});

step('plans and status work too, and say what they leave out', async () => {
  const file = await fleetFile(reader);
  for (const command of [
    ['plan', file, '--detailed-exitcode'],
    ['status', file],
  ]) {
    const { status, stdout, stderr } = await run(['fleet', ...command]);
    expect(status, stdout + stderr).toBe(0);
    expect(stdout + stderr).toContain('Secrets are not checked');
  }
  const changed = await run([
    'fleet',
    'plan',
    await fleetFile(reader, { log_level: 'debug', variables: { a: 'b' } }),
    '--detailed-exitcode',
  ]);
  expect(changed.status, changed.stdout + changed.stderr).toBe(2);
  expect(changed.stdout + changed.stderr).toContain('The writes are not checked');

  await writeFile(join(scene.lab.dir, 'ca.pem'), scene.server.ca);
  const flags = [
    `--url=${repository.url}`,
    `--username=${login.username}`,
    `--ca-file=${join(scene.lab.dir, 'ca.pem')}`,
  ];
  const dryRun = await run(
    ['bootstrap', 'git', ...flags, '--token-auth', '--path=clusters/prod', `--kubeconfig=${reader}`, '--dry-run'],
    { GIT_PASSWORD: login.password },
  );
  expect(dryRun.status, dryRun.stderr).toBe(0);
  expect(dryRun.stdout).toContain('notification-controller');
});

step('a request cannot print a secret that Flux has copied into a live object', async () => {
  const metadata = { name: 'logins', namespace: 'flux-system' };
  await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata, stringData: { password: 'copied-secret' } });
  const postBuild = { substituteFrom: [{ kind: 'Secret', name: 'logins' }] };
  const shop = release('shop', { values: { greeting: `\${password}` } });
  const charts = {
    ...{ apiVersion: 'source.toolkit.fluxcd.io/v1', kind: 'HelmRepository' },
    metadata: { name: 'charts', namespace: 'default' },
    spec: { interval: '1h', suspend: true, url: `http://127.0.0.1:1/\${password}` },
  };
  const parent = child('apps', './apps', { postBuild });
  await repository.commit(
    filesOf({ 'clusters/prod/apps.yaml': parent, 'apps/shop.yaml': shop, 'apps/charts.yaml': charts }),
  );
  await settleAll(cluster);
  expect(await cluster.kubectl('get', 'helmrelease/shop', '--output=json')).toContain('copied-secret');
  await checkout.git('pull', '--quiet', repository.dir, 'main:refs/remotes/origin/main');

  const copy = workload('copy').replace('always', '{{ .Values.greeting }}');
  const chart = { 'chart/templates/copy.yaml': copy, 'chart/Chart.yaml': chartYaml('shop', '9.0.0') };
  for (const files of [chart, { 'apps/shop.yaml': release('shop') }]) {
    const { stdout } = await diff(files, `--kubeconfig=${reader}`);
    expect(stdout).toContain('(unknown)');
    expect(stdout).not.toContain('copied-secret');
  }
  const spec = { chart: 'shop', sourceRef: { kind: 'HelmRepository', name: 'charts' } };
  const { stdout } = await diff({ 'apps/shop.yaml': release('shop', { chart: { spec } }) }, `--kubeconfig=${reader}`);
  expect(stdout).toContain('spec.url of HelmRepository default/charts has a variable');
  expect(stdout).not.toContain('copied-secret');
});

step('once it is merged, the claims that it named go', async () => {
  expect(Object.keys(await claimsOf(cluster)).sort()).toEqual(['by-hand', 'shop-data']);
  await repository.commit(filesOf(harmful));
  await settleAll(cluster);
  expect(await claimsOf(cluster)).toEqual({});
});
