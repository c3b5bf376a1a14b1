import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { bootstrap } from '../../src/index.js';
import { reservePort } from '../lab/ports.js';
import { twoControllers } from '../support/components.js';
import { identities, login, paths, workload } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { runCli } from '../support/product.js';
import { story } from '../support/story.js';
import { oneLine, useScene } from './scene.js';

const scene = useScene({ components: twoControllers });

test('Terraform keeps hand edits, moves the folder, follows a move made in Git, and lists the workloads that a destroy takes', async () => {
  const site = await scene.site();
  const { cluster, repository } = site;
  const settings = { version: '>=2.8.8 <2.10', repository_files_format: 'digest', on_destroy: 'remove-workloads' };
  await site.configure(settings);
  await site.apply();
  const before = await identities(cluster, [paths.workload(), paths.root()]);

  const sync = `${site.folder}/gotk-sync.yaml`;
  await repository.commit({
    [sync]: `${await repository.read(sync)}  decryption: { provider: sops }\n---\n${workload('extra')}`,
  });
  await site.configure({ ...settings, hand_edits: 'keep' });
  await site.apply();
  await site.configure({ ...settings, path: 'eu/prod', move_from: 'clusters/prod' });
  await site.apply();
  await site.expectEmptyPlan();
  expect((await cluster.get(paths.root()))?.spec).toMatchObject({
    path: './eu/prod',
    decryption: { provider: 'sops' },
  });

  const moved = await Promise.all(
    (await repository.files()).map(async (path) => [path.replace(/^eu/, 'us'), await repository.read(path)]),
  );
  await repository.commit({ eu: null, ...Object.fromEntries(moved) });
  await site.configure({ ...settings, path: 'us/prod' });
  await site.apply();
  expect((await cluster.get(paths.root()))?.spec.path).toBe('./us/prod');
  expect(await identities(cluster, [paths.workload(), paths.root()])).toEqual(before);

  expect(oneLine((await site.run(['plan', '-destroy', '-out=saved'])).stdout)).toMatch(
    /also deletes its workloads.*ConfigMap default\/shop/,
  );
  await site.apply({ args: ['saved'] });
  expect(await cluster.get(paths.workload())).toBeUndefined();

  // One resource's cluster is gone for good.
  const closed = await reservePort();
  const own = { path: 'us/prod', components: twoControllers };
  const write = (resource: object) => site.write(fluxModule({ git: site.provider().git }, { ...own, ...resource }));
  const configPath = join(site.dir, 'kubeconfig');
  await writeFile(configPath, await readFile(cluster.kubeconfig));
  await repository.commit({ 'us/prod/flux-system': null });
  await write({ kubernetes: { config_path: configPath } });
  await site.apply();
  await writeFile(
    configPath,
    (await readFile(configPath, 'utf8')).replace(cluster.url, `https://127.0.0.1:${closed.number}`),
  );
  expect(await site.failure('plan')).toContain('set `destroy_without_cluster`');
  await write({ kubernetes: { config_path: configPath }, destroy_without_cluster: true });
  await site.apply();
  await site.destroy();
  expect(await repository.files()).toEqual(['us/prod/shop.yaml']);
}, 600_000);

const env = { GIT_PASSWORD: login.password };
const names = ['a', 'b', 'c'];
const real = {
  a: { registry: 'mirror.invalid/flux', tolerationKeys: ['spot'] },
  b: { registry: 'mirror.invalid/flux', tolerationKeys: ['spot'], interval: '5m', variables: { region: 'eu' } },
  c: { path: 'old/c', kustomizationName: 'root', git: { branch: 'stable' } },
};
let cluster: Awaited<ReturnType<typeof scene.lab.cluster>>;
let repository: Awaited<ReturnType<typeof scene.repository>>;
const file = () => join(scene.lab.dir, 'fleet.yaml');
const fleet = (action: string, ...flags: string[]) => runCli(scene.lab, ['fleet', action, file(), ...flags], { env });

const step = story('a fleet that others have installed');

step('a plan by name alone shows each change once, and after an import it changes no file', async () => {
  [cluster, repository] = await Promise.all([
    scene.lab.cluster(),
    scene.repository({ 'clusters/a/shop.yaml': workload() }),
  ]);
  await repository.createBranch('stable');
  const http = { ...login, certificateAuthority: scene.server.ca };
  for (const [name, { git, ...options }] of Object.entries(real)) {
    const common = {
      kubernetes: { configPath: cluster.kubeconfig },
      path: `clusters/${name}`,
      namespace: name,
      watchAllNamespaces: false,
    };
    await bootstrap({
      ...common,
      components: twoControllers,
      git: { url: repository.url, http, ...git },
      ...options,
    });
  }
  await writeFile(join(scene.lab.dir, 'ca.pem'), scene.server.ca);
  const lines = [
    `# Our fleet\ngit:\n  url: ${repository.url} # the one repository\n  http:\n    username: ${login.username}`,
    '    password: { env: GIT_PASSWORD }\n    certificate_authority: { file: ca.pem }',
    `x-lab: &lab\n  kubernetes: { config_path: ${cluster.kubeconfig}, config_context: lab }\ndefaults: *lab\nclusters:`,
    ...names.map((name) => `  # About ${name}\n  - name: ${name}\n    namespace: ${name}`),
  ];
  await writeFile(file(), `\uFEFF${lines.join('\n')}\n`.replaceAll('\n', '\r\n'));

  const { stdout } = await fleet('plan', '--only=a,b', '--diff');
  expect(stdout).toMatch(
    /^On all 2 clusters:\n(?: {2}.*\n)* {2}registry: mirror.invalid\/flux -> ghcr.io\/fluxcd\n {2}toleration_keys: spot -> none\n/m,
  );
  expect(stdout).toMatch(/^On b:\n {2}interval: 5m0s -> 1m0s$/m);
  expect(stdout).toMatch(/^=== a\n[\s\S]*^\+ +image: ghcr.io\/fluxcd\/source-controller/m);

  const state = () => Promise.all([repository.git('for-each-ref'), cluster.writes()]);
  const before = await state();
  const imported = await fleet('import');
  expect(imported.status, imported.stderr).toBe(0);
  expect(await state()).toEqual(before);
  const text = await readFile(file(), 'utf8');
  for (const kept of ['# Our fleet\r\n', '# the one repository', '# About b', '{ env: GIT_PASSWORD }'])
    expect(text).toContain(kept);
  expect(text).not.toContain(login.password);
  expect(load(text)).toMatchObject({
    defaults: {
      version: 'v2.8.8',
      components: twoControllers,
      registry: 'mirror.invalid/flux',
      watch_all_namespaces: false,
    },
    clusters: [
      {},
      { interval: '5m0s', variables: { region: 'eu' } },
      { path: 'old/c', registry: 'ghcr.io/fluxcd', git: { branch: 'stable' } },
    ],
  });
  expect(load(text).clusters[0]).toEqual({ name: 'a', namespace: 'a' });
  expect(await fleet('plan', '--detailed-exitcode')).toMatchObject({ status: 0 });
  await fleet('import');
  expect(await readFile(file(), 'utf8')).toBe(text);
});

step('a destroy needs names and a confirmation, and does what its dry run lists', async () => {
  const before = await Promise.all([repository.git('for-each-ref'), cluster.writes()]);
  expect(await fleet('destroy', '--silent')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('--only must name'),
  });
  expect(await fleet('destroy', '--only=b')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Nothing was destroyed'),
  });
  const flags = [
    `--url=${repository.url}`,
    `--ca-file=${join(scene.lab.dir, 'ca.pem')}`,
    '--token-auth',
    `--username=${login.username}`,
  ];
  const destroy = (...more: string[]) =>
    runCli(
      scene.lab,
      ['destroy', ...flags, `--kubeconfig=${cluster.kubeconfig}`, '--namespace=a', '--path=clusters/a', ...more],
      { env },
    );
  const asked = await destroy('--on-destroy=remove-workloads');
  expect(asked).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Workloads to delete:\n- ConfigMap default\/shop.*In Git:/s),
  });
  const planned = JSON.parse((await destroy('--dry-run', '--json')).stdout);
  expect(await Promise.all([repository.git('for-each-ref'), cluster.writes()])).toEqual(before);

  const [one, other] = await Promise.all([destroy('--silent', '--json'), fleet('destroy', '--only=b', '--silent')]);
  expect(JSON.parse(one.stdout)).toMatchObject({ ok: true, result: 'changed', steps: planned.steps });
  expect(other.status, other.stderr).toBe(0);
  expect(await repository.files()).toEqual(['clusters/a/shop.yaml']);
  expect(
    await Promise.all(names.map(async (name) => (await cluster.get(paths.namespace(name))) !== undefined)),
  ).toEqual([false, false, true]);
  await identities(cluster, [paths.workload()]);
});
