import { readdir, readFile, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { ApiRequest } from '../lab/api-front.js';
import type { Fault } from '../lab/faults.js';
import type { GitRequest } from '../lab/git-server.js';
import { eventually } from '../lab/lab.js';
import { listenOnLoopback } from '../lab/ports.js';
import { createSshClient } from '../lab/ssh-client.js';
import { createSshKey } from '../lab/ssh-keys.js';
import { login, paths, secretData } from '../support/flux.js';
import { archivePath, startReleaseServer } from '../support/release-server.js';
import { plant, useSites } from './network-scene.js';

const scene = useSites();

const isFetch = ({ service, isFromCluster }: GitRequest) => service === 'git-upload-pack' && !isFromCluster;
const isPack = (request: GitRequest) => isFetch(request) && request.method === 'POST';
const isPush = (request: GitRequest) => request.isPush;
const reads = (part: string) => (request: ApiRequest) =>
  request.method === 'GET' && !request.isWatch && request.path.includes(part);
const writes = (part: string) => (request: ApiRequest) => request.isWrite && request.path.includes(part);
const watches = (part: string) => (request: ApiRequest) => request.isWatch && request.path.includes(part);
const createsSecret = (request: ApiRequest) => request.method === 'POST' && request.path.endsWith('/secrets');
const status = (code: number, message: string) => ({ kind: 'Status', apiVersion: 'v1', code, message });
const apiReply = (code: number, message: string, headers = {}) => ({
  status: code,
  headers: { 'content-type': 'application/json', ...headers },
  body: JSON.stringify(status(code, message)),
});

/** Holds requests back until two have come. */
function meeting() {
  let arrived = 0;
  return async () => {
    arrived++;
    await eventually(() => arrived >= 2);
  };
}

// The stalls take time but no processor, so the others run beside them.
describe.concurrent('a first install', () => {
  test('gives up stalled requests, and repeats them', async () => {
    const site = await scene.site('stalls', { tls: true });
    const { port: serverPort } = new URL(site.server.url);
    let connections = 0;
    const relay = await listenOnLoopback(
      createServer((socket) => {
        socket.on('error', () => {});
        if (++connections === 1) return;
        const onward = connect(Number(serverPort), '127.0.0.1').on('error', () => socket.destroy());
        socket.pipe(onward).pipe(socket);
      }),
    );
    const caFile = join(scene.lab.dir, 'stalls.pem');
    await writeFile(caFile, site.server.ca);
    const git = plant(site.server, { fetch: [isPack, 'stall'] });
    const api = plant(site.front, { read: [reads('/deployments'), 'stall'] });

    const args = [...site.overHttp(site.repository.url.replace(serverPort, `${relay.port}`)), `--ca-file=${caFile}`];
    const output = await site.end(site.start([...args, '--verbose'], { GIT_HTTP_LOW_SPEED_TIME: '3' }), 0);
    expect([...git(), ...api()]).toEqual([]);
    for (const words of ['stalled while it was being set up', 'Operation too slow', 'Nothing was received for 15s']) {
      expect(output).toContain(words);
    }
    await site.expectInstalled();
    await relay.close();
  });

  test('outlasts resets, dropped replies, throttling, server faults and expired watches', async () => {
    const site = await scene.site('rough');
    const throttled = { 'retry-after': '1' };
    const expired = `${JSON.stringify({ type: 'ERROR', object: status(410, 'too old resource version') })}\n`;
    const git = plant(site.server, {
      'reset of a fetch': [isFetch, 'reset'],
      '503 to a fetch': [isFetch, { status: 503 }],
      'dropped reply to a fetch': [isPack, 'drop-reply'],
      '429 to a push': [isPush, { status: 429, headers: throttled }],
      '502 to a push': [isPush, { status: 502 }],
      'dropped reply to a push': [isPush, 'drop-reply'],
    });
    const api = plant(site.front, {
      'reset of a read': [reads('/namespaces/rough'), 'reset'],
      '503 to a read': [reads('/deployments'), apiReply(503, 'etcd has no leader')],
      'dropped reply to an apply': [writes('/namespaces/rough'), 'drop-reply'],
      'dropped reply to a create': [createsSecret, 'drop-reply'],
      '429 to a write': [writes('/serviceaccounts'), apiReply(429, 'Slow down', throttled)],
      "a balancer's 502 to a write": [writes('/networkpolicies'), { status: 502, body: '<html>' }],
      'reset of a write': [writes('/deployments'), 'reset'],
      '504 after a write': [writes('/gitrepositories'), { after: () => apiReply(504, 'Timeout') }],
      '410 to a watch': [watches('/kustomizations'), apiReply(410, 'too old resource version')],
      '410 within a watch': [watches('/kustomizations'), { status: 200, body: expired }],
      'reset of a watch': [watches('/kustomizations'), 'drop-reply'],
    });
    // Until the watches have met their faults, no list shows the root as ready.
    site.front.intercept((request): Fault | undefined => {
      const isWaiting = reads('/kustomizations')(request) && request.query.has('fieldSelector') && api().length > 0;
      const list = { kind: 'KustomizationList', metadata: { resourceVersion: '1' }, items: [] };
      return isWaiting ? { status: 200, body: JSON.stringify(list) } : undefined;
    });

    const output = await site.end(site.start(), 0);
    expect([...git(), ...api()]).toEqual([]);
    expect(output).toContain(`Pushed ${(await site.repository.head())?.slice(0, 7)}`);
    expect(await secretData(scene.cluster, paths.secret('rough', 'rough'))).toEqual(login);
    await site.expectInstalled();
  });
});

test('an API server that restarts in the middle of the writes is waited for', async () => {
  const site = await scene.site('restart');
  let restart: Promise<void> | undefined;
  site.front.intercept(async (request) => {
    if (restart || !writes('/deployments')(request)) return;
    await new Promise<void>((isDown) => {
      const seen = site.front.requests.length;
      restart = scene.cluster.restart(() => {
        isDown();
        return eventually(() => site.front.requests.length > seen + 1);
      });
    });
  });
  await site.end(site.start(), 0);
  expect(restart).toBeDefined();
  await restart;
  await site.expectInstalled();
});

test('a force push before ours is followed, and one that takes ours away fails the run', async () => {
  const site = await scene.site('forced');
  const { repository } = site;
  const start = (await repository.head()) ?? '';
  await repository.commit({ 'leaked.txt': 'to be removed' });
  let forced = 0;
  const force = async () => void (await repository.git('update-ref', 'refs/heads/main', start));
  const stop = site.server.intercept(async ({ isPush }) => {
    if (!isPush) return;
    return ++forced === 1 ? force() : { after: force };
  });
  await repository.setHook('post-receive', 'git update-ref refs/heads/landed main');

  expect(await site.end(site.start(), 1)).toMatch(/The change in \w{7} is no longer on main/);
  expect(await repository.files('landed')).not.toContain('leaked.txt');
  expect(await repository.log('landed')).toHaveLength(2);
  stop();
  await site.end(site.start(), 0);
  await site.expectInstalled();
});

describe('two runs for one cluster at once, by a user who may not take the lease', () => {
  const withoutLease = ({ path }: { path: string }) => (path.includes('/leases') ? { status: 403 } : undefined);

  test('make one commit and one install', async () => {
    const site = await scene.site('twins');
    site.front.intercept(withoutLease);
    const [atPush, atSecret] = [meeting(), meeting()];
    site.server.intercept((request) => (request.isPush ? atPush() : undefined));
    site.front.intercept((request) => (createsSecret(request) ? atSecret() : undefined));
    const runs = await Promise.all([site.start(), site.start()]);
    await Promise.all(runs.map(({ finished }) => finished));
    for (const run of runs) await site.end(run, 0);
    expect(await secretData(scene.cluster, paths.secret('twins', 'twins'))).toEqual(login);
    await site.expectInstalled();
  });

  test.each(['before', 'after'])('show one generated key, if it is stored %s the other plans', async (moment) => {
    const name = `keys-${moment}`;
    const { lab, cluster } = scene;
    const [site, server, key, client] = await Promise.all([
      scene.site(name),
      lab.sshServer({ hostKeyTypes: ['ed25519'] }),
      createSshKey(lab.dir, 'ed25519'),
      createSshClient(lab.dir),
    ]);
    await Promise.all([server.authorize(key.publicLine), client.configure(`IdentityFile "${key.path}"`)]);
    const repository = await server.createRepository(name, { files: site.files });
    const held = async () => (await secretData(cluster, paths.secret(name, name)))['identity.pub']?.trim();

    // Both have seen that there is no key, and then the second is held up until the first has stored its own.
    const slowFront = await lab.apiFront(cluster);
    for (const front of [site.front, slowFront]) front.intercept(withoutLease);
    const isLate = moment === 'after' ? createsSecret : reads('/deployments');
    let surveys = 0;
    let isHeldUp = false;
    slowFront.intercept(async (request) => {
      // The first survey belongs to the search for a key.
      if (!isLate(request) || (moment === 'before' && ++surveys !== 2)) return;
      isHeldUp = true;
      await eventually(async () => (await held()) !== undefined);
    });
    const start = (more = {}) =>
      site.start([`--url=${repository.url}`, '--silent'], { PATH: client.onPath(site.env.PATH), ...more });
    const second = await start({ KUBECONFIG: slowFront.kubeconfig });
    await eventually(() => isHeldUp);
    const first = await start();
    const shown = await eventually(() => /ecdsa-sha2-nistp384 \S+/.exec(first.output())?.[0] ?? false);
    await server.authorize(`${shown}`, { readOnly: true });
    await first.finished;

    expect((await second.finished).stdout).not.toContain('ecdsa-sha2');
    // One that learns of the key in time plans again, and keeps it.
    expect(await site.end(second, moment === 'after' ? 1 : 0)).toContain(
      moment === 'after' ? 'Another run has just put its own SSH key' : 'is up to date',
    );
    await site.end(first, 0);
    expect(await held()).toBe(shown);
    await site.expectInstalled({ from: repository });
  });
});

test('a corrupt cache is replaced, and one that cannot be written only costs a download', async () => {
  const [site, releases] = await Promise.all([scene.site('cache'), startReleaseServer()]);
  await releases.add('v2.8.8');
  const cache = join(scene.lab.dir, 'cache');
  const run = (FLUXSTRAP_CACHE_DIR: string) =>
    site.end(
      site.start([...site.overHttp(), '--version=v2.8.8'], {
        FLUXSTRAP_CACHE_DIR,
        FLUXSTRAP_RELEASE_MIRROR: releases.url,
      }),
      0,
    );
  await run(cache);
  const [name = ''] = await readdir(join(cache, 'releases'));
  const entry = join(cache, 'releases', name);
  const whole = await readFile(entry);
  await writeFile(entry, whole.subarray(0, 5000));
  await writeFile(`${entry}.fluxstrap-draft-of-a-killed-run`, whole.subarray(0, 100));

  await run(cache);
  expect(await readdir(join(cache, 'releases'))).toEqual([name]);
  expect((await readFile(entry)).equals(whole)).toBe(true);
  await run(join(entry, 'under-a-file'));
  expect(releases.requests.filter(({ path }) => path === archivePath('v2.8.8'))).toHaveLength(3);
  await site.expectInstalled();
  await releases.stop();
});
