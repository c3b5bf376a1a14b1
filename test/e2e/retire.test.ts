import { expect, test } from 'vitest';
import { twoControllers } from '../support/components.js';
import { expectUninstalled, fluxFiles, login, paths, workload } from '../support/flux.js';
import { runCli } from '../support/product.js';
import { grantNobody } from '../support/roles.js';
import { useScene } from './scene.js';

const scene = useScene();

/** A cluster that syncs one workload, installed by `command`. */
async function installed(...command: string[]) {
  const [cluster, server] = await Promise.all([scene.lab.cluster(), scene.lab.gitServer({ login })]);
  const repository = await server.createRepository('fleet', { files: { 'clusters/prod/shop.yaml': workload() } });
  const run = (...args: string[]) => runCli(scene.lab, args, { env: { KUBECONFIG: cluster.kubeconfig } });
  const source = [`--url=${repository.url}`, '--path=clusters/prod', '-u', login.username, '-p', login.password];
  const { status, stderr } = await run(...command, ...source, `--components=${twoControllers}`);
  expect(status, stderr).toBe(0);
  return { cluster, repository, run, source };
}

test('destroy without --url retires a direct install, with its workloads', async () => {
  const { cluster, run } = await installed('install', '--insecure');
  const destroy = (...flags: string[]) => run('destroy', '--on-destroy=remove-workloads', ...flags);
  const writes = await cluster.writes();
  expect(await destroy('-s', '--path=clusters/test')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('syncs ./clusters/prod'),
  });
  expect(await destroy('-s', '--branch=main')).toMatchObject({ status: 1, stderr: expect.stringContaining('--url') });
  const planned = JSON.parse((await destroy('--dry-run', '--json')).stdout);
  expect(planned).toMatchObject({ result: 'would-change', deletions: ['ConfigMap default/shop'] });
  expect(await cluster.writes()).toEqual(writes);

  const done = JSON.parse((await destroy('-s', '--json', '--path=./clusters/prod/')).stdout);
  expect(done).toMatchObject({ result: 'changed', deletions: planned.deletions, steps: planned.steps });
  await expectUninstalled(cluster);
  expect(await cluster.get(paths.workload())).toBeUndefined();
  expect(JSON.parse((await destroy('-s', '--json')).stdout)).toMatchObject({ result: 'unchanged' });
});

test('a bootstrap is not destroyed without --url, or by a user who could delete only a part of it', async () => {
  const git = ['--token-auth', '--allow-insecure-http'];
  const { cluster, repository, run, source } = await installed('bootstrap', 'git', ...git);
  await grantNobody(cluster, 'partial', [
    { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch', 'patch', 'create'] },
    { apiGroups: ['apps', 'coordination.k8s.io'], resources: ['*'], verbs: ['delete'] },
  ]);
  const writes = await cluster.writes();
  expect(await run('destroy', '-s')).toMatchObject({ status: 1, stderr: expect.stringContaining('was bootstrapped') });

  const lacking = expect.stringMatching(/lacks rights.*delete CustomResourceDefinition/s);
  const token = `--token=${cluster.nobodyToken}`;
  for (const command of [['uninstall'], ['destroy', ...source, ...git]]) {
    expect(await run(...command, token, '-s')).toMatchObject({ status: 1, stderr: lacking });
    const listed = expect.stringContaining('Deployment flux-system/source-controller');
    expect(await run(...command, token, '--dry-run')).toMatchObject({ status: 0, stderr: lacking, stdout: listed });
  }
  expect(await cluster.writes()).toEqual(writes);
  expect(await repository.files()).toEqual(expect.arrayContaining(fluxFiles('clusters/prod/flux-system')));
});
