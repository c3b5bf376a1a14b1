import { beforeAll, expect, vi } from 'vitest';
import { bootstrap, findDrift } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import type { FakeApp } from '../../lab/fake-github-apps.js';
import type { Cluster } from '../../lab/lab.js';
import { paths, secretData } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useHostedScene } from './hosted-scene.js';

const scene = useHostedScene((lab) => lab.github());
const controls = { timeout: 90_000 };
let pusher: FakeApp;
let second: Cluster;
beforeAll(async () => {
  pusher = scene.host.createApp();
  second = await scene.lab.cluster({ controllers: false });
});

const loginOf = ({ appId, privateKey }: FakeApp) => ({ appId: Number(appId), privateKey });
const onSecond = (path: string) => ({ kubernetes: { configPath: second.kubeconfig }, healthCheck: 'skip', path });
const mints = () =>
  scene.host.requests.filter(
    ({ path, headers }) => path.endsWith('/access_tokens') && headers['user-agent'] !== 'stand-in',
  );

const step = story('clusters go through each kind of login to GitHub');

step("installs on one engine share an App's token, and their clusters log in as the App", async () => {
  const git = { githubApp: loginOf(pusher) };
  const specs = [scene.options(git), scene.options(git, onSecond('clusters/test'))].map(resolveSpec);
  await withEngine((engine) => Promise.all(specs.map((spec) => engine.converge(spec, controls))));
  expect(mints()).toHaveLength(1);
  expect((await scene.cluster.get(paths.source()))?.spec.provider).toBe('github');
  expect(await secretData(scene.cluster)).toEqual({
    githubAppID: pusher.appId,
    githubAppInstallationOwner: scene.host.organisation,
    githubAppPrivateKey: pusher.privateKey,
    githubAppBaseURL: scene.host.apiUrl,
    'ca.crt': scene.host.ca,
  });
  expect(await scene.cluster.get(paths.workload())).toBeDefined();
});

step('a token is renewed before it expires', async () => {
  const spec = resolveSpec(scene.options({ githubApp: loginOf(pusher) }));
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  scene.host.requests.length = 0;
  await withEngine(async (engine) => {
    for (const [minutes, minted] of [
      [0, 1],
      [30, 1],
      [20, 2],
    ] as const) {
      vi.setSystemTime(Date.now() + minutes * 60_000);
      await engine.status(spec, controls);
      expect(mints()).toHaveLength(minted);
    }
  }).finally(vi.useRealTimers);
});

step('each kind of login leaves nothing of the one before', async () => {
  const reader = scene.host.createApp({ readOnly: true });
  const { installationId } = reader;
  const appKeys = ['githubAppBaseURL', 'githubAppID', 'githubAppInstallationID', 'githubAppPrivateKey'];
  for (const [cluster, keys] of [
    [{ githubApp: { ...loginOf(reader), installationId: Number(installationId) } }, ['ca.crt', ...appKeys]],
    [{ http: { password: scene.host.readToken } }, ['ca.crt', 'password', 'username']],
    [scene.withDeployKey().cluster, ['identity', 'identity.pub', 'known_hosts']],
  ] as const) {
    const git = { githubApp: loginOf(pusher), cluster };
    await scene.bootstrap(git);
    const data = await secretData(scene.cluster);
    expect(Object.keys(data)).toEqual(keys);
    expect(Object.values(data)).not.toContain(pusher.privateKey);
    await scene.expectSync();
    expect(await findDrift(scene.options(git))).toEqual([]);
  }
});

step('a key that is dropped leaves the host, and a token stays until a key works', async () => {
  const { host, repository, cluster } = scene;
  const withToken = { githubApp: loginOf(pusher), cluster: { http: { password: host.readToken } } };
  const withKey = { ...withToken, cluster: scene.withDeployKey().cluster };
  await scene.bootstrap(withToken);
  expect(await repository.deployKeys()).toEqual([]);

  const head = await repository.head();
  const disabled = { status: 422, body: JSON.stringify({ message: 'Deploy keys are disabled for this repository' }) };
  const stop = host.intercept(({ method, path }) =>
    method === 'POST' && path.endsWith('/keys') ? disabled : undefined,
  );
  await expect(scene.bootstrap(withKey).finally(stop)).rejects.toThrow('Deploy keys are disabled');
  expect(await repository.head()).toBe(head);
  expect((await secretData(cluster)).password).toBe(host.readToken);
  await scene.expectSync();

  await scene.bootstrap(withKey);
  expect(Object.keys(await secretData(cluster))).toEqual(['identity', 'identity.pub', 'known_hosts']);
  await scene.expectSync();
});

step('clusters that share a path keep their keys', async () => {
  const [first] = await scene.repository.deployKeys();
  await second.rebuild();
  const follower = onSecond('clusters/prod');
  await withEngine(async (engine) => {
    const converge = (install = {}) =>
      engine.converge(resolveSpec(scene.options(scene.withDeployKey(), install)), controls);
    await converge();
    await expect(converge(follower)).rejects.toThrow('Two clusters want the deploy key');
  });
  await scene.bootstrap(scene.withDeployKey({ push: 'never' }), follower);
  const key = (await secretData(second))['identity.pub']?.trim();
  expect(await scene.repository.deployKeys()).toEqual([first, expect.objectContaining({ key })]);
});

step('after a move, a key that the host allows on one repository is replaced', async () => {
  const { identity } = await secretData(scene.cluster);
  const shop = (await scene.repository.read('clusters/prod/shop.yaml')) ?? '';
  scene.repository = await scene.host.createRepository('moved', { files: { 'clusters/prod/shop.yaml': shop } });
  // No dry run can know that the host will refuse the key, so this run has one step more.
  await bootstrap(scene.options(scene.withDeployKey()));
  const data = await secretData(scene.cluster);
  expect(data.identity).not.toBe(identity);
  expect(await scene.repository.deployKeys()).toMatchObject([{ key: data['identity.pub']?.trim() }]);
});

step('workload identity gets no Secret and no secretRef', async () => {
  await second.rebuild();
  const server = await scene.lab.gitServer({ login: { bearerToken: 'short-lived' } });
  const { url } = await server.createRepository('azure');
  const http = { bearerToken: 'short-lived', allowInsecureHttp: true, certificateAuthority: undefined };
  const git = { url, http, cluster: { provider: 'azure' } };
  await scene.bootstrap(git, onSecond('clusters/aks'));
  const { spec } = (await second.get(paths.source())) ?? {};
  expect([spec.provider, spec.secretRef, await second.get(paths.secret())]).toEqual(['azure', undefined, undefined]);
  expect(await findDrift(scene.options(git, onSecond('clusters/aks')))).toEqual([]);
});
