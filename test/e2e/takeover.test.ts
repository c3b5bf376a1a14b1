import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { outputOf } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { twoControllers } from '../support/components.js';
import { fluxFiles, login, patched, paths, renamingSource, syncNow } from '../support/flux.js';
import { runCli } from '../support/product.js';
import { story } from '../support/story.js';
import { type Site, useScene } from './scene.js';

const scene = useScene({ hasRealRelease: true });
const settings = {
  namespace: 'gitops',
  components: twoControllers,
  components_extra: ['image-reflector-controller'],
  registry: 'registry.invalid:5000/mirror/fluxcd',
  image_pull_secret: 'pull',
  cluster_domain: 'k8s.corp.example',
  toleration_keys: ['b', 'a'],
  log_level: 'debug',
  network_policy: false,
  recurse_submodules: true,
  secret_name: 'git-login',
  interval: '90s',
};
const folder = 'clusters/prod/gitops';
let site: Site;
let flagsFor: (url: string) => string[];

beforeAll(async () => {
  site = await scene.site();
  const caFile = join(scene.lab.dir, 'ca.pem');
  await writeFile(caFile, scene.server.ca);
  flagsFor = (url) => [
    ...['bootstrap', 'git', '--silent', '--token-auth', `--url=${url}`, '--path=clusters/prod', `--ca-file=${caFile}`],
    ...[`--username=${login.username}`, `--password=${login.password}`, `--kubeconfig=${site.cluster.kubeconfig}`],
    ...Object.entries(settings).map(([name, value]) => `--${name.replaceAll('_', '-')}=${value}`),
  ];
  await outputOf(await program('flux'), flagsFor(site.repository.url), { env: { HOME: scene.lab.dir } });
});

async function expectNoWrites(action: () => Promise<unknown>) {
  const state = () => Promise.all([site.repository.head(), site.cluster.writes()]);
  const before = await state();
  await action();
  expect(await state()).toEqual(before);
}

const step = story("the CLI and Terraform take over the flux CLI's install");

step("our CLI, with the flux CLI's flags, finds nothing to change in its install", async () => {
  await expectNoWrites(async () => {
    expect(await runCli(scene.lab, flagsFor(site.repository.url))).toMatchObject({ status: 0 });
  });
});

step("our CLI writes the flux CLI's three files byte for byte", async () => {
  const files = fluxFiles(folder);
  const read = () => Promise.all(files.map((path) => site.repository.read(path)));
  const theirs = await read();
  await site.repository.commit({ [folder]: null });
  expect(await runCli(scene.lab, flagsFor(site.repository.url))).toMatchObject({ status: 0 });
  expect(await read()).toEqual(theirs);
});

step('an import with a wrong ID lists the right ones', async () => {
  await site.configure(settings);
  expect(await site.failure('import', 'flux_bootstrap_git.this', 'flux-system')).toContain('Flux runs in: gitops');
});

step('an import recovers every setting, so the next plan is empty', async () => {
  await site.configure({ ...settings, path: './clusters/prod', embedded_manifests: true });
  await expectNoWrites(async () => {
    expect(await site.run(['import', 'flux_bootstrap_git.this', 'gitops'])).toMatchObject({ status: 0 });
    await site.expectEmptyPlan();
  });
});

step.each([
  [
    'fluxcd/flux 1.0',
    ['manifests_path', 'delete_git_manifests', 'embedded_manifests', 'keep_namespace', 'registry_credentials'],
  ],
  ['fluxcd/flux 1.8', []],
])('a state of %s with a blanked gotk-sync.yaml opens to an empty plan', async (_release, absent) => {
  const files = await Promise.all(fluxFiles(folder).map(async (path) => [path, await site.repository.read(path)]));
  const attributes = {
    ...settings,
    ...{ id: 'gitops', path: 'clusters/prod', version: 'v2.8.8', watch_all_namespaces: true, timeouts: null },
    ...{ delete_git_manifests: true, embedded_manifests: false, keep_namespace: false, manifests_path: null },
    ...{ registry_credentials: null, disable_secret_creation: null, kustomization_override: null },
    repository_files: { ...Object.fromEntries(files), [`${folder}/gotk-sync.yaml`]: '' },
    ...Object.fromEntries(absent.map((name) => [name, undefined])),
  };
  const resource = {
    ...{ mode: 'managed', type: 'flux_bootstrap_git', name: 'this' },
    provider: 'provider["registry.terraform.io/fluxcd/flux"]',
    instances: [{ schema_version: 0, attributes, sensitive_attributes: [] }],
  };
  await site.configure(settings);
  await site.write(
    JSON.stringify({ version: 4, serial: 1, lineage: 'old', resources: [resource] }),
    'terraform.tfstate',
  );
  const replaced = await site.run(['state', 'replace-provider', '-auto-approve', 'fluxcd/flux', 'fluxstrap/flux']);
  expect(replaced).toMatchObject({ status: 0 });
  await site.expectEmptyPlan();
});

step.each([true, false])('an import block follows renamed objects (override configured: %s)', async (isOverride) => {
  const kustomization = patched(...renamingSource('mono'));
  await site.repository.commit({ [`${folder}/kustomization.yaml`]: kustomization });
  expect(await runCli(scene.lab, flagsFor(site.repository.url))).toMatchObject({ status: 0 });
  await syncNow(site.cluster, paths.source('mono', 'gitops'), paths.root('gitops', 'gitops'));

  await site.forgetState();
  await site.configure({ ...settings, kustomization_override: isOverride ? kustomization : undefined });
  await site.write('import {\n  to = flux_bootstrap_git.this\n  id = "gitops"\n}\n', 'import.tf');
  await expectNoWrites(async () => expect(await site.apply()).toContain('1 imported, 0 added, 0 changed'));
});

step("an imported kustomization.yaml stays the user's through later changes", async () => {
  await site.configure({ ...settings, log_level: 'info' });
  await site.apply();
  expect(await site.repository.read(`${folder}/kustomization.yaml`)).toBe(patched(...renamingSource('mono')));
  await site.expectEmptyPlan();
});
