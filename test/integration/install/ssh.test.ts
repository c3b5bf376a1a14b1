import { beforeAll, expect, vi } from 'vitest';
import { bootstrap, findDrift } from '../../../src/index.js';
import type { Repository } from '../../lab/lab.js';
import { createSshClient } from '../../lab/ssh-client.js';
import { createSshKey, type SshKey } from '../../lab/ssh-keys.js';
import type { SshServer } from '../../lab/ssh-server.js';
import { twoControllers } from '../../support/components.js';
import { expectReady, login, paths, secretData, syncNow, workload } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { dryRun } from './dry-run.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const passphrase = 'open sesame';
let server: SshServer;
let key: SshKey;
let overHttp: Repository;
beforeAll(async () => {
  const { lab } = scene;
  const client = await createSshClient(lab.dir);
  vi.stubEnv('PATH', client.onPath());
  for (const name of ['SSH_AUTH_SOCK', 'ALL_PROXY', 'all_proxy']) vi.stubEnv(name, undefined);
  [server, key] = await Promise.all([lab.sshServer(), createSshKey(lab.dir, 'ed25519', passphrase)]);
  await server.authorize(key.publicLine);
  overHttp = scene.repository;
  scene.repository = await server.createRepository('fleet', { files: { 'clusters/prod/shop.yaml': workload() } });
});

const withSsh = (ssh: object = {}, git: object = {}) => ({
  git: { http: undefined, ssh: { privateKey: key.text, password: passphrase, ...ssh }, ...git },
});
const generating = (git: object = {}) => withSsh({}, { cluster: { generateKey: { algorithm: 'ed25519' } }, ...git });
const setSecret = (data: Record<string, string | null>) =>
  scene.cluster.patch(paths.secret(), {
    data: Object.fromEntries(Object.entries(data).map(([name, value]) => [name, value && btoa(value)])),
  });
async function expectSettled(changes: object) {
  const before = await scene.cluster.writes();
  expect(await findDrift(scene.options({ ...changes }))).toEqual([]);
  expect(await scene.bootstrap(changes)).toMatchObject({ pushed: false, applied: [] });
  expect(await scene.cluster.writes()).toEqual(before);
}

const step = story('an install over SSH goes through changes of its keys');

step('a bad passphrase, or a pin for another host, is refused before the server hears of us', async () => {
  expect(await scene.refusal(withSsh({ password: 'wrong' }))).toContain('Correct `git.ssh.password`');
  expect(await scene.refusal(withSsh({ password: undefined }))).toContain('Set `git.ssh.password`');
  expect(await scene.refusal(withSsh({ knownHosts: `other ${key.publicLine}` }))).toContain(
    `no key for ${server.name}`,
  );
  expect(await server.log()).not.toContain('Connection from');
});

step('no key is generated when nobody would see it', async () => {
  expect(await scene.refusal(generating())).toContain('nobody to show');
  await expect(dryRun(scene, generating())).rejects.toThrow('nobody to show');
});

step('Flux syncs with the key and every host key, and a second run writes nothing', async () => {
  await scene.bootstrap(withSsh());
  expect(await secretData(scene.cluster)).toEqual({
    identity: key.text,
    'identity.pub': `${key.publicLine}\n`,
    password: passphrase,
    known_hosts: server.knownHosts(),
  });
  expect((await scene.cluster.get(paths.source()))?.spec.url).toBe(scene.repository.url);
  expect(await scene.cluster.get(paths.workload())).toBeDefined();
  await expectSettled(withSsh());
});

step("the flux CLI's Secret is no drift", async () => {
  const identity = key.text.trim();
  await setSecret({ identity, known_hosts: `${server.name} ${server.hostKeys()[1]?.publicLine}` });
  await expectSettled(withSsh({ privateKey: identity }));
});

step('a changed host key is refused, under a new Secret name too, until it is pinned', async () => {
  const former = server.hostKeys()[1]?.fingerprint;
  await server.changeHostKeys();
  for (const secretName of ['flux-system', 'renamed']) {
    const message = await scene.refusal({ ...withSsh(), secretName });
    for (const part of [former, server.hostKeys()[1]?.fingerprint, '`git.ssh.knownHosts`'])
      expect(message).toContain(part);
  }
  expect(await server.log()).not.toContain('Accepted');

  const line = `${server.name} ${server.hostKeys()[2]?.publicLine}\n`;
  const pinned = withSsh({ knownHosts: `\uFEFF# ours\r\nother ${key.publicLine}\r\n${line.trim()}` });
  expect(await findDrift(scene.options(pinned))).toEqual([expect.stringContaining('Secret flux-system/flux-system')]);
  await scene.bootstrap(pinned);
  expect((await secretData(scene.cluster)).known_hosts).toBe(line);
  await expectSettled(pinned);
});

step.each([
  ['encrypted PKCS#1', 'rsa', 'PEM', passphrase],
  ['encrypted PKCS#8', 'ecdsa', 'PKCS8', undefined],
])('the cluster gets a read-only %s key of its own', async (_, type, format, stored) => {
  const own = await createSshKey(scene.lab.dir, type, passphrase, '-m', format);
  await server.authorize(own.publicLine, { readOnly: true });
  const changes = withSsh({}, { cluster: { ssh: { privateKey: own.text, password: passphrase } } });
  await scene.bootstrap(changes);
  const data = await secretData(scene.cluster);
  expect([data['identity.pub'], data.password]).toEqual([`${own.publicLine}\n`, stored]);
  expect(await server.log()).toContain(own.fingerprint);
  await expectSettled(changes);
});

step('a generated key outlives a run that dies, is shown until it works, and is then no drift', async () => {
  await setSecret({ identity: null });
  await syncNow(scene.cluster);
  const shown: string[] = [];
  const run = (then: (publicKey: string) => Promise<void>) =>
    bootstrap(scene.options(generating()), {
      onDeployKey: ({ publicKey }) => then(shown[shown.push(publicKey) - 1] ?? ''),
    });
  await expect(run(() => Promise.reject(new Error('Gone')))).rejects.toThrow('Gone');
  await run((publicKey) => server.authorize(publicKey, { readOnly: true, only: scene.repository }));
  const publicKey = (await secretData(scene.cluster))['identity.pub']?.trim();
  expect(shown).toEqual([publicKey, publicKey]);
  expect(publicKey).toMatch(/^ssh-ed25519 /);
  await expectSettled(generating());
});

step('a move to a repository that the kept key cannot read is refused', async () => {
  const other = await server.createRepository('other', { files: { 'clusters/prod/shop.yaml': workload() } });
  const head = await other.head();
  const message = await scene.refusal(generating({ url: other.url }));
  expect(message).toContain(`cannot read ${other.url}`);
  expect(message).toContain('Repository not found');
  expect(message).toContain((await secretData(scene.cluster))['identity.pub']);
  expect(await other.head()).toBe(head);
});

step('the cluster may fetch over HTTP what is pushed over SSH', async () => {
  await scene.repository.setHook('post-receive', `git push --quiet --force '${overHttp.dir}' main`);
  await overHttp.git('config', 'receive.denyNonFastForwards', 'false');
  const changes = withSsh({}, { cluster: { url: overHttp.url, http: { ...login, allowInsecureHttp: true } } });
  await scene.bootstrap(changes);
  expect(await secretData(scene.cluster)).toEqual(login);
  expect(await scene.repository.read(`${scene.folder}/gotk-sync.yaml`)).toContain(`url: ${overHttp.url}\n`);
  await expectReady(scene.cluster, paths.source());
});
