import { mkdtemp, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type Cluster, eventually, type Repository } from '../lab/lab.js';
import { reservePort } from '../lab/ports.js';
import { outputOf } from '../lab/processes.js';
import { pathWith } from '../lab/programs.js';
import { startProxy } from '../lab/proxy.js';
import { createSshClient } from '../lab/ssh-client.js';
import { createSshKey, type SshKey, startSshAgent } from '../lab/ssh-keys.js';
import type { SshServer } from '../lab/ssh-server.js';
import { twoControllers } from '../support/components.js';
import { login, patched, setting, workload } from '../support/flux.js';
import { runCli, startCli } from '../support/product.js';
import { useScene } from './scene.js';

const scene = useScene({ hasRealRelease: true });
const files = { 'prod/shop.yaml': workload() };
let cluster: Cluster;
let sshd: SshServer;
let key: SshKey;
let overHttps: Repository;
let overSsh: Repository;
let https: string[];
let ssh: string[];
let PATH: string;
let closedPort: number;
let refs: string[];

beforeAll(async () => {
  const { lab } = scene;
  [cluster, sshd, key, overHttps] = await Promise.all([
    lab.cluster({ controllers: false }),
    lab.sshServer({ hostKeyTypes: ['ed25519'] }),
    createSshKey(lab.dir),
    scene.repository(files),
  ]);
  overSsh = await sshd.createRepository('fleet', { files });
  await sshd.authorize(key.publicLine);
  PATH = (await createSshClient(lab.dir)).onPath(await pathWith(['kustomize']));
  const common = ['--path=prod', `--components=${twoControllers}`];
  https = [
    ...common,
    '--url',
    overHttps.url,
    '--token-auth',
    '-u',
    login.username,
    '--ca-file',
    await file(scene.server.ca),
  ];
  ssh = [
    ...common,
    '--url',
    overSsh.url,
    '--private-key-file',
    key.path,
    '--ssh-known-hosts',
    await file(sshd.knownHosts()),
  ];
  refs = await allRefs();
  const port = await reservePort();
  closedPort = port.number;
  return port.release;
});

afterEach(async () => {
  expect(await cluster.writes()).toEqual([]);
  expect(await allRefs()).toEqual(refs);
  expect(scene.server.requests.filter(({ isPush }) => isPush)).toEqual([]);
});

const allRefs = () => Promise.all([overHttps, overSsh].map((repository) => repository.git('for-each-ref')));

async function file(text: string) {
  const path = join(await mkdtemp(join(scene.lab.dir, 'file-')), 'file');
  await writeFile(path, text);
  return path;
}

/** A PATH with nothing but these programs. */
async function only(...programs: string[]) {
  const folder = await mkdtemp(join(scene.lab.dir, 'bin-'));
  for (const name of programs)
    await symlink((await outputOf('/bin/sh', ['-c', `command -v ${name}`])).trim(), join(folder, name));
  return folder;
}

const cli = (args: string[], env: NodeJS.ProcessEnv = {}) =>
  runCli(scene.lab, args, { env: { PATH, KUBECONFIG: cluster.kubeconfig, GIT_PASSWORD: login.password, ...env } });

async function doctor(args: string[], env?: NodeJS.ProcessEnv) {
  const { status, stdout, stderr } = await cli(['doctor', '--json', ...args], env);
  expect(stdout + stderr).not.toContain(login.password);
  const document = JSON.parse(stdout);
  expect([status, document.ok]).toEqual(document.errors.length > 0 ? [1, false] : [0, true]);
  const checks: { name: string; result: string; summary: string; detail: string; remedy: string }[] = document.checks;
  const named = (wanted: string) => checks.filter(({ result }) => result === wanted).map(({ name }) => name);
  for (const { result, name, remedy } of checks) if (result === 'failed') expect(remedy, name).toBeTruthy();
  return {
    document,
    passed: named('passed'),
    failed: named('failed'),
    skipped: named('skipped'),
    words: (name: string) => Object.values(checks.find((check) => check.name === name) ?? {}).join('\n'),
  };
}

const gitLinks = ['git-connection', 'git-trust', 'git-login', 'git-read', 'git-write'];

/** Git's links hold up to `link`, the later ones are skipped, and the cluster's are checked all the same. */
async function expectBroken(link: string, words: RegExp, args: string[], env?: NodeJS.ProcessEnv) {
  const found = await doctor(args, env);
  expect(found.failed, JSON.stringify(found.document.errors)).toEqual([link]);
  expect(found.words(link)).toMatch(words);
  const index = gitLinks.indexOf(link);
  expect(found.passed).toEqual(expect.arrayContaining([...gitLinks.slice(0, index), 'flux-release', 'cluster-rights']));
  expect(found.skipped).toEqual(expect.arrayContaining([...gitLinks.slice(index + 1), 'plan']));
}

test('with every link sound, it says so, and takes bootstrap git with one word swapped', async () => {
  const url = overHttps.url.replace('127.0.0.1', 'localhost');
  const { status, stdout } = await cli(['doctor', 'git', ...https, '--url', url]);
  expect(status, stdout).toBe(0);
  expect(stdout).toMatch(/^✔ git +git 2\.\d+/);
  expect(stdout).toMatch(/✔ git-name +localhost is found/);
  expect(stdout).toMatch(/✔ git-write +The login may push\n +Hooks and branch protection/);
  expect(stdout).toContain('16 passed, 0 failed, 2 skipped');
});

test('without --url it checks the rest, and it never asks', async () => {
  const [rest, unasked] = await Promise.all([doctor([]), doctor(https, { GIT_PASSWORD: '' })]);
  expect(rest.failed).toEqual([]);
  expect(rest.skipped).toEqual(['ssh', 'git-name', ...gitLinks, 'plan', 'sync-login']);
  expect(rest.words('git-read')).toContain('`--url`');
  expect(unasked.document).toMatchObject({
    checks: [],
    errors: [{ summary: '--token-auth needs a password or token' }],
  });
});

test('doctor install takes the flags of install, and plans that', async () => {
  const sync = ['--url', overHttps.url, '--tag=v1', '--ca-file', await file(scene.server.ca)];
  const found = await doctor(['install', `--components=${twoControllers}`, ...sync]);
  expect(found).toMatchObject({ failed: [], skipped: ['ssh', 'git-name', ...gitLinks, 'sync-login'] });
  expect(found.words('plan')).toContain('A run would make changes');
});

describe.concurrent('programs', () => {
  test('a git that is too old, and no ssh', async () => {
    const folder = await only();
    await writeFile(join(folder, 'git'), '#!/bin/sh\necho git version 2.33.8\n', { mode: 0o755 });
    const found = await doctor(ssh, { PATH: folder });
    expect(found.failed).toEqual(['git', 'ssh']);
    expect(found.words('git')).toMatch(/2\.33\.8.*Install Git 2\.34/s);
    expect(found.skipped).toEqual(expect.arrayContaining(gitLinks));
  });

  test('kustomize is missed only with patches', async () => {
    const env = { PATH: await only('git') };
    const override = ['--kustomization-override', await file(patched(setting('GitRepository', '/spec/timeout', '2m')))];
    const [plain, patches] = await Promise.all([doctor(https, env), doctor([...https, ...override], env)]);
    // The standalone build carries its own.
    const missed = process.env.FLUXSTRAP_LAB_STANDALONE ? [] : ['kustomize'];
    expect(plain).toMatchObject({ failed: [], skipped: ['ssh', ...missed, 'git-name', 'sync-login'] });
    expect(patches.failed).toEqual(missed);
  });
});

describe('over HTTPS', () => {
  test('connection', () =>
    expectBroken('git-connection', /connect/, [...https, `--url=https://127.0.0.1:${closedPort}/fleet.git`]));

  test('a name is left to the proxy', async () => {
    const proxy = await startProxy();
    onTestFinished(proxy.stop);
    const found = await doctor([...https, '--url=https://git.invalid/fleet.git'], { HTTPS_PROXY: proxy.url });
    expect(found).toMatchObject({ failed: ['git-connection'], skipped: expect.arrayContaining(['git-name']) });
    expect(found.words('git-connection')).toContain('login of your proxy');
    expect(proxy.requests).toMatchObject([{ target: 'git.invalid:443' }]);
  });

  test('a server that fails is not waited for', async () => {
    onTestFinished(scene.server.intercept(() => ({ status: 503 })));
    await expectBroken('git-connection', /HTTP 503/, https);
  });

  test('a server that hangs costs the later checks no time, and Ctrl-C ends the wait', async () => {
    onTestFinished(scene.server.intercept(() => 'stall'));
    scene.server.requests.length = 0;
    const interrupted = await startCli(scene.lab, ['doctor', '--json', ...https], {
      env: { GIT_PASSWORD: login.password },
    });
    await eventually(() => scene.server.requests.length > 0);
    interrupted.signal('SIGINT');
    expect(JSON.parse((await interrupted.finished).stdout)).toMatchObject({
      checks: [],
      errors: [{ code: 'interrupted' }],
    });

    const found = await doctor([...https, '--timeout=12s']);
    expect(found.words('git-connection')).toContain('Fetching from Git was not done after 12s');
    expect(found.passed).toContain('flux-release');
  });

  test('certificate', async () =>
    expectBroken('git-trust', /`--ca-file`/, [...https, '--ca-file', await file(cluster.ca)]));
  test('login', () => expectBroken('git-login', /HTTP 401.*`--password`/s, https, { GIT_PASSWORD: 'outdated' }));
  test('branch', () => expectBroken('git-read', /It has: main/, [...https, '--branch=master']));

  test('write access, which push = never does not need', async () => {
    scene.server.readOnlyLogin = { username: login.username, password: 'read-only' };
    const env = { GIT_PASSWORD: 'read-only' };
    await expectBroken('git-write', /denied write access/, https, env);
    const never = await doctor([...https, '--push=never'], env);
    expect(never.skipped).toContain('git-write');
    expect(never.failed).toEqual(['plan']);
    expect(never.words('plan')).toContain('somebody else must commit first');
  });

  test('an empty repository stays empty', async () => {
    const empty = await scene.repository();
    expect((await doctor([...https, '--url', empty.url])).passed).toEqual(
      expect.arrayContaining(['git-write', 'plan']),
    );
    expect(await empty.git('for-each-ref')).toBe('');
  });
});

describe.concurrent('over SSH', () => {
  const otherKey = () => createSshKey(scene.lab.dir);

  test('sound, with a scanned host key and a key to generate for the cluster', async (context) => {
    const agent = await startSshAgent(scene.lab.dir, key);
    context.onTestFinished(agent.stop);
    const found = await doctor(['--path=prod', '--url', overSsh.url], { SSH_AUTH_SOCK: agent.socket });
    expect(found).toMatchObject({ failed: [], skipped: ['git-name', 'sync-login'] });
    expect(found.words('git-trust')).toContain(sshd.hostKeys()[0]?.fingerprint);
  });

  test('connection', () =>
    expectBroken('git-connection', /refused/, [
      ...ssh,
      '--ssh-known-hosts=',
      `--url=ssh://git@127.0.0.1:${closedPort}/fleet.git`,
    ]));

  test('host key', async () => {
    const pin = await file(`${sshd.name} ${(await otherKey()).publicLine}\n`);
    await expectBroken('git-trust', /now shows.*`--ssh-known-hosts`/s, [...ssh, '--ssh-known-hosts', pin]);
  });

  test('login', async () =>
    expectBroken('git-login', /Permission denied/, [...ssh, '--private-key-file', (await otherKey()).path]));

  test("the host key in the cluster's Secret counts, as it does in a run", async () => {
    const stringData = { known_hosts: `${sshd.name} ${(await otherKey()).publicLine}\n` };
    await cluster.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'flux-system', namespace: 'default' },
      stringData,
    });
    await expectBroken('git-trust', /In the cluster's Secret/, [...ssh, '--ssh-known-hosts=', '-n', 'default']);
  });

  test('a key that cannot be read proves nothing of the server', async () => {
    const locked = await createSshKey(scene.lab.dir, 'ed25519', 'open sesame');
    const found = await doctor([...ssh, '--private-key-file', locked.path]);
    expect(found).toMatchObject({
      failed: ['git-login'],
      skipped: expect.arrayContaining(['git-connection', 'git-trust']),
    });
  });

  test('repository', () =>
    expectBroken('git-read', /No repository/, [...ssh, '--url', overSsh.url.replace('fleet.git', 'other.git')]));

  test('write access', async () => {
    const reader = await otherKey();
    await sshd.authorize(reader.publicLine, { readOnly: true });
    await expectBroken('git-write', /may only read/, [...ssh, '--private-key-file', reader.path]);
  });
});

describe.concurrent('the cluster and the release', () => {
  const links = ['config', 'connection', 'trust', 'login', 'version', 'rights'].map((name) => `cluster-${name}`);

  test.each([
    ['cluster-config', /elsewhere/, async () => ['--context=elsewhere']],
    ['cluster-connection', /ECONNREFUSED/, async () => [`--server=https://127.0.0.1:${closedPort}`]],
    [
      'cluster-trust',
      /`--certificate-authority`/,
      async () => ['--certificate-authority', await file(scene.server.ca)],
    ],
    ['cluster-login', /HTTP 401/, async () => ['--token=outdated']],
    [
      'cluster-login',
      /anonymous.*`--token`/s,
      async () => [
        '--kubeconfig',
        await file(''),
        '--server',
        cluster.url,
        '--certificate-authority',
        await file(cluster.ca),
      ],
    ],
    ['cluster-rights', /create.* CustomResourceDefinition/, async () => ['--token', cluster.nobodyToken]],
  ])('%s', async (link, words, flags) => {
    const found = await doctor(await flags());
    expect(found.failed).toEqual([link]);
    expect(found.words(link)).toMatch(words);
    expect(found.passed).toEqual(expect.arrayContaining(links.slice(0, links.indexOf(link))));
    expect(found.skipped).toEqual(expect.arrayContaining(links.slice(links.indexOf(link) + 1)));
  });

  test('a Kubernetes that is too old, unless that is allowed', async () => {
    const front = await scene.lab.apiFront(cluster);
    const body = JSON.stringify({ major: '1', minor: '29', gitVersion: 'v1.29.4' });
    front.intercept(({ path }) => (path === '/version' ? { status: 200, body } : undefined));
    const env = { KUBECONFIG: front.kubeconfig };
    const [refused, allowed] = await Promise.all([doctor([], env), doctor(['--allow-unsupported-kubernetes'], env)]);
    expect(refused.failed).toEqual(['cluster-version']);
    expect(refused.words('cluster-version')).toContain('`--allow-unsupported-kubernetes`');
    expect(allowed).toMatchObject({
      failed: [],
      document: { warnings: [{ summary: expect.stringContaining('v1.29.4') }] },
    });
  });

  test('Git is checked over SSH although the Secret may not be read', async () => {
    const found = await doctor([...ssh, '--token', cluster.nobodyToken]);
    expect(found).toMatchObject({ failed: ['cluster-rights'], passed: expect.arrayContaining(gitLinks) });
  });

  test('a release that the mirror lacks', async () => {
    const found = await doctor(['--version=v2.7.0', '--release-mirror', await only()]);
    expect(found.failed).toEqual(['flux-release']);
    expect(found.skipped).toEqual(expect.arrayContaining(['cluster-version', 'cluster-rights']));
  });
});
