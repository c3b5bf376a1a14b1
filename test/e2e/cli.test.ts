import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { type Cluster, eventually, type Repository } from '../lab/lab.js';
import { twoControllers } from '../support/components.js';
import { containerOf, expectReady, expectUninstalled, fluxFiles, login, paths, workload } from '../support/flux.js';
import { answerCli, runCli, startCli } from '../support/product.js';
import { story } from '../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ hasRealRelease: true });
let cluster: Cluster;
let repository: Repository;
let bootstrap: string[];
let env: NodeJS.ProcessEnv;
beforeAll(async () => {
  [cluster, repository] = await Promise.all([
    scene.lab.cluster(),
    scene.repository({ 'clusters/prod/shop.yaml': workload() }),
  ]);
  const caFile = join(scene.lab.dir, 'ca.pem');
  await writeFile(caFile, `\uFEFF${scene.server.ca.replaceAll('\n', '\r\n')}`);
  bootstrap = [
    'bootstrap',
    'git',
    `--url=${repository.url}`,
    '--path',
    './clusters/prod/',
    '--token-auth',
    '-u',
    login.username,
    '--ca-file',
    caFile,
  ];
  env = { KUBECONFIG: cluster.kubeconfig, GIT_PASSWORD: `${login.password}\n` };
});

test('bad flags are all named at once, as flags, and nothing is touched', async () => {
  const before = await cluster.writes();
  const { status, stderr } = await runCli(
    scene.lab,
    [...bootstrap, '--log-level=loud', '--interval=soon', '-n', 'Flux'],
    { env },
  );
  expect(status).toBe(1);
  for (const flag of ['--log-level', '--interval', '--namespace']) expect(stderr).toContain(`\`${flag}\``);
  expect(await cluster.writes()).toEqual(before);
});

test('Ctrl-C ends a run with exit code 1', async () => {
  const stop = scene.server.intercept(() => 'stall');
  scene.server.requests.length = 0;
  const run = await startCli(scene.lab, bootstrap, { env });
  await eventually(() => scene.server.requests.some(({ isFromCluster }) => !isFromCluster));
  run.signal('SIGINT');
  expect(await run.finished.finally(stop)).toMatchObject({ status: 1, stderr: expect.stringContaining('Interrupted') });
});

const step = story('the CLI installs and uninstalls');

step('bootstrap git installs, in plain lines, and a second run writes nothing', async () => {
  const flags = [
    ...bootstrap,
    '--network-policy=false',
    `--components=${twoControllers}`,
    '--git-repository-name=mono',
    '--log-level=debug',
  ];
  const first = await runCli(scene.lab, [...flags, '--verbose'], { env });
  expect(first, first.stderr).toMatchObject({
    status: 0,
    stdout: '',
    stderr: expect.stringContaining('✔ Flux is running'),
  });
  expect(first.stderr).not.toMatch(/[^\P{Cc}\n]/u);
  expect(first.stderr).not.toContain(login.password);
  expect(await repository.files()).toEqual(expect.arrayContaining(fluxFiles('clusters/prod/flux-system')));
  await expectReady(cluster, paths.source('mono'));
  expect((await cluster.get(paths.root()))?.spec.path).toBe('./clusters/prod');
  expect((await containerOf(cluster, 'source-controller')).args).toContain('--log-level=debug');
  expect(await cluster.list('/apis/networking.k8s.io/v1/networkpolicies')).toEqual([]);

  const state = () => Promise.all([repository.head(), cluster.writes()]);
  const before = await state();
  expect((await runCli(scene.lab, flags, { env })).status).toBe(0);
  expect(await state()).toEqual(before);
});

step('uninstall asks first, keeps the workloads and leaves Git alone', async () => {
  const head = await repository.head();
  const unanswered = await runCli(scene.lab, ['uninstall'], { env });
  expect(unanswered).toMatchObject({ status: 1, stderr: expect.stringContaining('--silent') });
  expect((await runCli(scene.lab, ['uninstall', '--dry-run'], { env })).stdout).toContain(
    'GitRepository flux-system/mono',
  );
  expect(await cluster.get(paths.deployment('source-controller'))).toBeDefined();

  await answerCli(scene.lab, ['--kubeconfig', cluster.kubeconfig, 'uninstall'], 'y\n');
  await expectUninstalled(cluster);
  expect(await cluster.get(paths.workload())).toBeDefined();
  expect(await repository.head()).toBe(head);
  expect((await runCli(scene.lab, ['uninstall', '-s'], { env })).status).toBe(0);
});
