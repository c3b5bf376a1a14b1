import { beforeAll, expect } from 'vitest';
import type { Cluster } from '../lab/lab.js';
import { twoControllers } from '../support/components.js';
import { expectReady, paths } from '../support/flux.js';
import { Expression, fluxModule, hcl } from '../support/hcl.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene();
const names = ['a', 'b', 'c', 'd', 'e', 'f'];
let site: Site;
let clusters: Cluster[];
beforeAll(async () => {
  clusters = await Promise.all([scene.lab.cluster(), scene.lab.cluster()]);
  site = await scene.site({ cli: 'terraform-1.15', cluster: clusters[0] });
});

const clusterOf = (name: string) => clusters[names.indexOf(name) % 2] as Cluster;
const connectionOf = (name: string, token = clusterOf(name).token) => ({
  host: clusterOf(name).url,
  cluster_ca_certificate: clusterOf(name).ca,
  token,
});

/** Six installs in the namespaces of two clusters, with no `kubernetes` in the provider block. */
function configure(changes: Record<string, object> = {}) {
  const fleet = names.map((name) => [
    name,
    {
      path: `clusters/${name}`,
      namespace: name,
      kubernetes: connectionOf(name),
      log_level: 'info',
      branch: null,
      ...changes[name],
    },
  ]);
  const each = ['path', 'namespace', 'kubernetes', 'log_level', 'branch'].map((name) => [
    name,
    new Expression(`each.value.${name}`),
  ]);
  const resource = {
    for_each: Object.fromEntries(fleet),
    components: twoControllers,
    watch_all_namespaces: false,
    ...Object.fromEntries(each),
  };
  return site.write(fluxModule({ git: site.provider().git }, resource));
}

const requests = () => scene.server.requests.splice(0).filter(({ isFromCluster }) => !isFromCluster);

const step = story('one resource with for_each manages six installs');

step('two resources that claim one path with different content fail the plan', async () => {
  await configure({ b: { path: 'clusters/a', namespace: 'a', log_level: 'debug' } });
  expect(await site.failure('plan')).toContain('clusters/a/a is also claimed by another flux_bootstrap_git');
});

step('six installs are created with at most three pushes, and a refused one fails alone', async () => {
  await configure();
  requests();
  await site.apply();
  expect(requests().filter(({ isPush }) => isPush).length).toBeLessThanOrEqual(3);
  expect(await site.repository.log()).toHaveLength(1 + names.length);
  for (const name of names) await expectReady(clusterOf(name), paths.root(name, name));

  const hook =
    'read old new ref; if git diff --name-only $old $new | grep -q ^clusters/c/; then echo "c is frozen"; exit 1; fi';
  await site.repository.setHook('pre-receive', hook);
  await configure({ b: { log_level: 'debug' }, c: { log_level: 'debug' }, d: { log_level: 'debug' } });
  expect(await site.failure()).toContain('c is frozen');
  const isDebug = async (name: string) =>
    (await site.repository.read(`clusters/${name}/${name}/gotk-components.yaml`))?.includes('--log-level=debug');
  expect(await Promise.all(['b', 'c', 'd'].map(isDebug))).toEqual([true, false, true]);
});

const settled = { b: { log_level: 'debug' }, d: { log_level: 'debug' } };

step('a plan fetches the branch once for all', async () => {
  await configure(settled);
  requests();
  await site.expectEmptyPlan();
  expect(requests().filter(({ method }) => method === 'GET')).toHaveLength(1);
});

step('a credential that was rotated away does not lock its resource out', async () => {
  const stored = await site.state();
  stored.resources[0].instances[0].attributes.kubernetes.token = 'revoked-token';
  await site.write(JSON.stringify(stored), 'terraform.tfstate');

  await configure({ ...settled, a: { kubernetes: connectionOf('a', 'revoked-token') } });
  expect(await site.failure('plan')).toMatch(/The cluster cannot be read.*401/);

  await configure(settled);
  const output = oneLine(await site.apply());
  expect(output).toContain('no longer works');
  expect(output).not.toContain(clusterOf('a').token);
  expect(await site.expectEmptyPlan()).not.toContain('Warning');
});

step('an import names its cluster', async () => {
  const address = 'flux_bootstrap_git.this["b"]';
  expect(await site.run(['state', 'rm', address])).toMatchObject({ status: 0 });
  const id = JSON.stringify({ namespace: 'b', kubernetes: connectionOf('b') });
  await site.write(`import ${hcl({ to: new Expression(address), id })}\n`, 'import.tf');
  expect(await site.apply()).toContain('1 imported, 0 added, 0 changed');
});

step('one of them follows a branch of its own, and an import names that too', async () => {
  const address = 'flux_bootstrap_git.this["e"]';
  const [main, only] = [await site.repository.head(), { args: [`-target=${address}`] }];
  await site.repository.createBranch('release');
  await configure({ ...settled, e: { branch: 'release' } });
  await site.apply(only);
  expect(await site.repository.head()).toBe(main);
  expect(await site.repository.read('clusters/e/e/gotk-sync.yaml', 'release')).toContain('branch: release');
  expect((await clusterOf('e').get(paths.source('e', 'e'))).spec.ref).toEqual({ branch: 'release' });

  expect(await site.run(['state', 'rm', address])).toMatchObject({ status: 0 });
  const id = JSON.stringify({ namespace: 'e', branch: 'release', kubernetes: connectionOf('e') });
  await site.write(`import ${hcl({ to: new Expression(address), id })}\n`, 'import.tf');
  expect(await site.apply(only)).toContain('1 imported, 0 added, 0 changed');
});

step('an identity names it with no JSON, and only what was imported so keeps one', async () => {
  const address = 'flux_bootstrap_git.this["d"]';
  const kubernetes = { config_path: clusterOf('d').kubeconfig, config_context: 'lab' };
  expect(await site.run(['state', 'rm', address])).toMatchObject({ status: 0 });
  await configure({ d: { kubernetes, log_level: 'debug' } });
  const blocks = [
    `import ${hcl({ to: new Expression(address), identity: { namespace: 'd', ...kubernetes } })}`,
    ...['d', 'e'].map((namespace) => `data "flux_status" "${namespace}" ${hcl({ namespace, kubernetes })}`),
  ];
  await site.write(`${blocks.join('\n')}\n`, 'import.tf');
  const targets = [address, 'data.flux_status.d', 'data.flux_status.e'].map((target) => `-target=${target}`);
  expect(await site.apply({ args: targets })).toContain('1 imported, 0 added, 0 changed');

  const [present, absent, installs] = (await site.state()).resources;
  expect(installs.instances.flatMap(({ identity }: { identity?: object }) => identity ?? [])).toMatchObject([
    { namespace: 'd', ...kubernetes },
  ]);
  expect(present.instances[0].attributes).toMatchObject({
    health: 'healthy',
    problems: [],
    images: { 'source-controller': expect.stringContaining('ghcr.io/fluxcd/source-controller:') },
    source: { kind: 'GitRepository', name: 'd', ready: true, url: site.repository.url },
    root: { path: './clusters/d', ready: true, revision: expect.stringMatching(/^main@sha1:/) },
  });
  expect(absent.instances[0].attributes).toMatchObject({ health: 'absent', version: null, source: null, root: null });
});
