import { expect } from 'vitest';
import { destroy, findDrift } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { json } from '../../lab/host-front.js';
import { createSshKey } from '../../lab/ssh-keys.js';
import { paths, secretData, workload } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useHostedScene } from './hosted-scene.js';

const scene = useHostedScene((lab) => lab.gitea());
const title = 'flux-system-main-flux-system-./clusters/prod';
const keysPath = () => `/repos/${scene.repository.name}/keys`;

/** The host must list the cluster's key and no other. */
async function onlyKey(readOnly = true) {
  const data = await secretData(scene.cluster);
  const key = data['identity.pub']?.trim();
  expect(await scene.repository.deployKeys()).toEqual([{ title, key, readOnly }]);
  expect(JSON.stringify(data)).not.toContain(scene.host.token);
  return key;
}

const step = story("a cluster's deploy key and pull requests on Gitea, from the first run to the destroy");

step('a token that cannot manage keys, or a cluster with no login, is found before anything is written', async () => {
  const http = { password: scene.host.token };
  const weak = scene.withDeployKey({ token: scene.host.readToken, http });
  expect(await scene.refusal(weak)).toMatch(/cannot manage the deploy keys.*write:repository/s);
  expect(await scene.refusal({ ...scene.withDeployKey(), cluster: undefined })).toContain('never reaches the cluster');
  expect(await scene.refusal({ http, cluster: { provider: 'generic' } })).toContain('would have no login');
});

step('a cluster that holds the push key gets one of its own, and a rerun changes nothing', async () => {
  const { text, publicLine } = await createSshKey(scene.lab.dir);
  await scene.host.call('POST', '/user/keys', { title: 'laptop', key: publicLine });
  const { type, token, apiUrl } = scene.host;
  const push = { url: scene.repository.sshUrl, ssh: { privateKey: text }, host: { type, token, apiUrl } };
  await scene.bootstrap(push);

  expect(await scene.bootstrap(scene.withDeployKey(push))).toMatchObject({ pushed: false });
  expect(await onlyKey()).not.toBe(publicLine);
  await scene.expectSync();

  const before = await scene.state();
  scene.host.requests.length = 0;
  expect(await scene.bootstrap(scene.withDeployKey())).toMatchObject({ pushed: false, applied: [] });
  expect(scene.host.requests.filter(({ isWrite }) => isWrite)).toEqual([]);
  expect(await scene.state()).toEqual(before);
});

step('a key that the host has lost is drift, and is registered again', async () => {
  const key = await onlyKey();
  const [{ id }] = await scene.host.call('GET', keysPath());
  await scene.host.call('DELETE', `${keysPath()}/${id}`);
  const options = scene.options(scene.withDeployKey());

  scene.host.requests.length = 0;
  expect(await findDrift(options)).toEqual([`The deploy key ${title} is missing at the host`]);
  const review = await withEngine((engine) => engine.dryRun(resolveSpec(options), { timeout: 60_000 }));
  expect(review.objects).toEqual([`Deploy key ${title}`]);
  expect(scene.host.requests.filter(({ isWrite }) => isWrite)).toEqual([]);

  await scene.bootstrap(scene.withDeployKey());
  expect(await onlyKey()).toBe(key);
});

step('other rights get another key', async () => {
  const old = await onlyKey();
  await scene.bootstrap(scene.withDeployKey({ deployKey: 'read-write' }));
  expect(await onlyKey(false)).not.toBe(old);
});

step('a rebuilt cluster gets a new key, though runs die on the way', async () => {
  const old = await onlyKey(false);
  await scene.cluster.rebuild();
  for (const step of [/^DELETE .*\/keys\/[1-9]/, /^POST .*\/keys$/]) {
    const stop = scene.host.intercept(({ method, path }) =>
      step.test(`${method} ${path}`) ? json(403, { message: 'Not now' }) : undefined,
    );
    await expect(scene.bootstrap(scene.withDeployKey()).finally(stop)).rejects.toThrow('Not now');
    expect((await scene.repository.deployKeys()).length).toBeLessThan(2);
  }
  const { identity } = await secretData(scene.cluster);
  await scene.bootstrap(scene.withDeployKey());
  expect(await onlyKey()).not.toBe(old);
  expect(await secretData(scene.cluster)).toMatchObject({ identity });
  expect(await scene.cluster.get(paths.workload())).toBeDefined();
});

step("destroy removes the cluster's key, and not one that has its title", async () => {
  const [{ id, key }] = await scene.host.call('GET', keysPath());
  const successor = (await createSshKey(scene.lab.dir)).publicLine;
  await scene.host.call('DELETE', `${keysPath()}/${id}`);
  await scene.host.call('POST', keysPath(), { title: 'flux-system-old-flux-system', key, read_only: true });
  await scene.host.call('POST', keysPath(), { title, key: successor, read_only: true });
  await destroy(scene.options(scene.withDeployKey()));
  expect(await scene.repository.deployKeys()).toEqual([{ title, key: successor, readOnly: true }]);
});

step('without the cluster, destroy goes by the title', async () => {
  await scene.cluster.restart(() => destroy(scene.options(scene.withDeployKey(), { destroyWithoutCluster: true })));
  expect(await scene.repository.deployKeys()).toEqual([]);
});

step(
  'on a protected branch one pull request is opened, updated, merged, and closed when it is not needed',
  async () => {
    await scene.cluster.rebuild();
    scene.repository = await scene.host.createRepository('guarded', {
      files: { 'clusters/prod/shop.yaml': workload() },
    });
    const { repository } = scene;
    await repository.protectBranch();
    await expect(scene.bootstrap(scene.withDeployKey())).rejects.toThrow('set `git.push` to review');

    const git = scene.withDeployKey({ push: 'review' });
    const { review } = await scene.bootstrap(git, { interval: '2m' });
    expect(await scene.bootstrap(git)).toMatchObject({ review });
    const [request, ...others] = await repository.pullRequests();
    expect([request, others]).toEqual([expect.objectContaining({ url: review, state: 'open', base: 'main' }), []]);

    await repository.merge(request?.number ?? 0);
    expect(await scene.bootstrap(git)).toMatchObject({ review: undefined });
    expect((await scene.cluster.get(paths.source()))?.spec.interval).toBe('1m0s');

    await scene.bootstrap(git, { logLevel: 'debug' });
    await scene.bootstrap(git);
    expect((await repository.pullRequests()).map(({ state }) => state)).toEqual(['merged', 'closed']);
  },
);

step('a destroy before the first merge closes the pull request, and its plan says so', async () => {
  await scene.cluster.rebuild();
  scene.repository = await scene.host.createRepository('unmerged', { files: { 'README.md': 'Clusters\n' } });
  const git = scene.withDeployKey({ push: 'review' });
  await scene.bootstrap(git);
  const spec = resolveSpec(scene.options(git, { force: true }));
  const controls = { timeout: 60_000 };
  const planned = await withEngine((engine) => engine.planDestroy(spec, controls));
  expect(planned.steps.map(({ action }) => action)).toContain('close-pull-request');
  expect(await withEngine((engine) => engine.destroy(spec, controls))).toEqual(planned);
  expect((await scene.repository.pullRequests()).map(({ state }) => state)).toEqual(['closed']);
});
