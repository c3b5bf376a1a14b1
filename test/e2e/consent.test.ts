// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { settle } from '../faults/crash-settle.js';
import { twoControllers } from '../support/components.js';
import { identities, login, paths, syncNow, workload } from '../support/flux.js';
import { Expression, fluxModule } from '../support/hcl.js';
import { child } from '../support/layout.js';
import { filesOf } from '../support/objects.js';
import { runCli } from '../support/product.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const removing = { on_destroy: 'remove-workloads' };
let site: Site;
beforeAll(async () => {
  site = await scene.site();
});

const step = story("Terraform's plan binds what its apply deletes");

step('a plan hides what may hold a secret', async () => {
  const exec = {
    api_version: 'client.authentication.k8s.io/v1',
    command: 'login',
    args: ['SECRET'],
    env: { KEY: 'SECRET' },
  };
  const kubernetes = { host: 'https://127.0.0.1:1', proxy_url: 'http://me:SECRET@127.0.0.1:1', exec };
  await site.configure({ kubernetes, release_mirror: 'http://me:SECRET@127.0.0.1:1', embedded_manifests: true });
  const { output } = await site.plan();
  expect(output).toMatch(/release_mirror += \(sensitive value\)/);
  expect(output).not.toContain('SECRET');
});

step('a refused run lists all its deletions in its JSON', async () => {
  const { repository, cluster } = site;
  const names = Array.from({ length: 35 }, (_, index) => `many-${index}`);
  await repository.createBranch('empty');
  await repository.commit({ 'clusters/prod/many.yaml': names.map((name) => workload(name)).join('---\n') });
  await site.configure(removing);
  await site.apply();
  const flags = [
    `--url=${repository.url}`,
    '--token-auth',
    '-u',
    login.username,
    '-p',
    login.password,
    '--path=clusters/prod',
  ];
  const { stdout } = await runCli(
    scene.lab,
    [
      'bootstrap',
      'git',
      ...flags,
      `--components=${twoControllers}`,
      '--branch=empty',
      '--dry-run',
      '--json',
      `--ca-file=${await caFile()}`,
    ],
    { env: { KUBECONFIG: cluster.kubeconfig } },
  );
  expect(JSON.parse(stdout)).toMatchObject({
    ok: false,
    deletions: names.map((name) => `ConfigMap default/${name}`).sort(),
  });
});

step('a replacement lists no workload, and removes none', async () => {
  const before = await identities(site.cluster, [paths.workload()]);
  expect(oneLine(await site.apply({ args: ['-replace=flux_bootstrap_git.this'] }))).toContain(
    'keep running, since the plan listed none',
  );
  expect(await identities(site.cluster, [paths.workload()])).toEqual(before);
});

step('a saved plan does not delete a workload that came after it', async () => {
  const { file } = await site.plan({ args: ['-destroy'] });
  await site.repository.commit({ 'clusters/prod/late.yaml': workload('late') });
  await syncNow(site.cluster);
  expect(await site.failure('apply', file)).toContain('did not list');
  await identities(site.cluster, [paths.workload(), paths.workload('late')]);
  expect(await site.destroy()).toContain('ConfigMap default/late');
  expect(await site.cluster.get(paths.workload('late'))).toBeUndefined();
});

test('a commit that one of the clusters on its path refuses fails the whole plan', async () => {
  const repository = await scene.repository(
    filesOf({
      'clusters/prod/apps.yaml': child('apps', './sites/${site}'),
      ...{
        'sites/one/web.yaml': workload('web'),
        'sites/two/web.yaml': workload('web'),
        'sites/two/db.yaml': workload('db'),
      },
    }),
  );
  const [shared, other] = await Promise.all([scene.site({ repository }), scene.lab.cluster()]);
  const configure = (more = {}) =>
    shared.write(
      fluxModule(shared.provider(), {
        for_each: { one: shared.cluster.kubeconfig, two: other.kubeconfig },
        kubernetes: { config_path: new Expression('each.value') },
        variables: { site: new Expression('each.key') },
        ...{ path: 'clusters/prod', components: twoControllers, ...more },
      }),
    );
  await configure();
  await shared.apply();
  await Promise.all([shared.cluster, other].map(settle));
  const head = await repository.head();
  await configure({ sparse_checkout: ['clusters', 'sites/one', 'sites/two/web.yaml'] });
  expect(await shared.failure()).toMatch(/refused for one of the clusters that sync it.*ConfigMap default\/db/);
  expect(await repository.head()).toBe(head);
});

test('a token in place of a user name is in no error', async () => {
  const url = site.repository.url.replace('://', '://SECRET-TOKEN:x-oauth-basic@');
  const args = ['bootstrap', 'git', `--url=${url}`, `--ca-file=${await caFile()}`, '--dry-run', '--verbose', '--json'];
  const { stdout, stderr } = await runCli(scene.lab, args, { env: { KUBECONFIG: site.cluster.kubeconfig } });
  expect(stdout).toContain('denied read access');
  expect(stdout + stderr).not.toContain('SECRET');
});

async function caFile() {
  const path = join(scene.lab.dir, 'ca.pem');
  await writeFile(path, scene.server.ca);
  return path;
}
