import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { eventually } from '../lab/lab.js';
import { containerOf, expectReady, identities, login, patched, paths, secretData, withProxy } from '../support/flux.js';
import { Expression, fluxModule, hcl } from '../support/hcl.js';
import { story } from '../support/story.js';
import { type Site, useScene } from './scene.js';

const scene = useScene();
let site: Site;
beforeAll(async () => {
  site = await scene.site();
});

test.each([
  [{}, 'lacks `git` and `kubernetes`'],
  [{ kubernetes: {}, git: { url: 'http://git.invalid/fleet' } }, '`git.http.allow_insecure_http`'],
])('the incomplete provider block %j gets a diagnostic', async (provider, message) => {
  await site.write(fluxModule(provider, {}));
  expect(await site.failure('plan')).toContain(message);
});

test.each([
  [{ url: 'https://git.invalid' }, '`git.url` must look like'],
  [
    { url: 'ssh://git.invalid/fleet', ssh: { username: 'git', private_key: 'dummy' } },
    '`git.ssh.private_key` must be PEM',
  ],
])('the placeholders %j are checked only once a resource needs them', async (git, message) => {
  await site.write(fluxModule({ kubernetes: {}, git }, { count: 0 }));
  await site.expectEmptyPlan();
  await site.write(fluxModule({ kubernetes: {}, git }, { count: 1 }));
  expect(await site.failure('plan')).toContain(message);
});

/** A module in which the cluster, the login and some settings are outputs of a resource, as a real cluster's are. */
async function writeDependentModule(generation: number) {
  const { kubernetes, git } = site.provider();
  const input = {
    kubernetes,
    password: login.password,
    interval: '2m',
    component: 'helm-controller',
    namespace: 'flux-system',
    format: 'digest',
  };
  const output = (name: string) => new Expression(`terraform_data.cluster.output.${name}`);
  const provider = {
    kubernetes: output('kubernetes'),
    git: { ...git, http: { ...git.http, password: output('password') } },
  };
  const resource = {
    path: 'clusters/prod',
    namespace: output('namespace'),
    interval: output('interval'),
    repository_files_format: output('format'),
    components: ['source-controller', 'kustomize-controller', output('component')],
  };
  const cluster = `resource "terraform_data" "cluster" ${hcl({ input, triggers_replace: generation })}`;
  await site.write(`${fluxModule(provider, resource)}${cluster}\n`);
}

const step = story("an install keeps to Terraform's rules from its creation to its destroy");

step('a cluster, its login and its Flux come from one apply', async () => {
  await writeDependentModule(1);
  await site.apply();
  expect((await site.cluster.get(paths.source()))?.spec.interval).toBe('2m0s');
  await site.expectEmptyPlan();
});

step('a cluster that is replaced in an apply gets Flux in that apply', async () => {
  await writeDependentModule(2);
  expect((await site.run(['plan', '-out=saved'])).status).toBe(0);
  await site.cluster.rebuild();
  await site.apply({ args: ['saved'] });
  await expectReady(site.cluster, paths.root());
  await site.expectEmptyPlan();
});

step('a saved plan applies although Git has moved, and keeps what the user committed meanwhile', async () => {
  const path = `${site.folder}/kustomization.yaml`;
  await site.configure({ log_level: 'debug' });
  expect((await site.run(['plan', '-out=saved'])).status).toBe(0);
  await site.repository.commit({ [path]: patched(withProxy), [`${site.folder}/gotk-sync.yaml`]: null });

  await site.apply({ args: ['saved'] });
  expect(await site.repository.read(path)).toBe(patched(withProxy));
  expect(await site.repository.read(`${site.folder}/gotk-sync.yaml`)).toContain('kind: GitRepository');
  await site.expectEmptyPlan();
});

step('a saved plan applies although the kubeconfig lies elsewhere by then', async () => {
  const moved = join(scene.lab.dir, 'moved.kubeconfig');
  await copyFile(site.cluster.kubeconfig, moved);
  const provider = { ...site.provider(), kubernetes: { config_path: new Expression('var.kubeconfig') } };
  const variable = 'variable "kubeconfig" {\n  ephemeral = true\n}\n';
  await site.write(fluxModule(provider, { path: 'clusters/prod', log_level: 'debug', interval: '3m' }) + variable);
  expect((await site.run(['plan', '-out=saved', `-var=kubeconfig=${site.cluster.kubeconfig}`])).status).toBe(0);
  await site.apply({ args: [`-var=kubeconfig=${moved}`, 'saved'] });
  expect((await site.cluster.get(paths.source()))?.spec.interval).toBe('3m0s');
  await site.configure({ log_level: 'debug', interval: '3m' });
});

step('-refresh-only records drift without repairing it, and -refresh=false acts on the record', async () => {
  await site.cluster.delete(paths.secret());
  await site.apply({ args: ['-refresh-only'] });
  expect((await site.attributes()).drift).toEqual(['Secret flux-system/flux-system is missing']);
  expect(await site.cluster.get(paths.secret())).toBeUndefined();

  await site.apply({ args: ['-refresh=false'] });
  expect(await secretData(site.cluster)).toMatchObject(login);
});

step('Ctrl-C keeps the prior state, the log shows progress and no password, and the next apply finishes', async () => {
  await site.configure({ log_level: 'error' });
  let stalled = false;
  const stop = scene.server.intercept(({ isPush }) => {
    stalled ||= isPush;
    return isPush ? 'stall' : undefined;
  });
  const run = site.start(['apply', '-auto-approve'], { env: { TF_LOG_PROVIDER: 'debug' } });
  await eventually(() => stalled);
  run.signal('SIGINT');
  const { status, stderr } = await run.finished.finally(stop);
  expect(status).toBe(1);
  expect(stderr).toMatch(/\[INFO\].*clusters\/prod: Pushing to main/);
  expect(stderr).not.toContain(login.password);
  expect((await site.attributes()).log_level).toBe('debug');

  await site.apply();
  expect((await containerOf(site.cluster, 'source-controller')).args).toContain('--log-level=error');
});

step('secret_name, branch and URL change in place, and path only as a move', async () => {
  const { cluster, repository } = site;
  const watched = [paths.workload(), paths.namespace(), paths.root()];
  const before = await identities(cluster, watched);
  const moved = await scene.repository();
  await moved.git('fetch', repository.dir, 'main:refs/heads/next');

  const git = { url: moved.url, branch: 'next' };
  await site.configure({ secret_name: 'git-login' }, git);
  await site.apply();
  const spec = { url: moved.url, ref: { branch: 'next' }, secretRef: { name: 'git-login' } };
  expect((await cluster.get(paths.source()))?.spec).toMatchObject(spec);
  expect((await cluster.get(paths.root()))?.status.lastAppliedRevision).toBe(`next@sha1:${await moved.head('next')}`);
  expect(await identities(cluster, watched)).toEqual(before);
  await site.expectEmptyPlan();

  await site.configure({ secret_name: 'git-login', path: 'clusters/other' }, git);
  expect(await site.failure('plan')).toMatch(/`path` cannot change.*set `move_from`/);
});

step('with destroy_without_cluster, a cluster that is gone costs only its files', async () => {
  await site.configure();
  await site.cluster.stop();
  await site.write(fluxModule({ ...site.provider(), destroy_without_cluster: true }, { path: 'clusters/prod' }));
  expect(await site.destroy()).toContain('Warning');
  expect(await site.repository.files()).toEqual([`${site.folder}/kustomization.yaml`, 'clusters/prod/shop.yaml']);
});
