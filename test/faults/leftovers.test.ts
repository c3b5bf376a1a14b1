import { randomBytes } from 'node:crypto';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../lab/lab.js';
import { listenOnLoopback } from '../lab/ports.js';
import { startProgram } from '../lab/processes.js';
import { createSshClient, type SshClient } from '../lab/ssh-client.js';
import { createSshKey, type SshKey } from '../lab/ssh-keys.js';
import { cliCommand } from '../support/product.js';
import { type Site, useSites } from './network-scene.js';

const scene = useSites();
let key: SshKey;
let client: SshClient;
let silent: Awaited<ReturnType<typeof listenOnLoopback>>;
let overSilentSsh: string[];
beforeAll(async () => {
  [key, client, silent] = await Promise.all([
    createSshKey(scene.lab.dir, 'ed25519'),
    createSshClient(scene.lab.dir),
    listenOnLoopback(createServer((socket) => socket.on('error', () => {}))),
  ]);
  // Longer than any wait here, so that an ssh which is gone was ended.
  await client.configure('ConnectTimeout 600');
  const knownHosts = join(scene.lab.dir, 'known_hosts');
  await writeFile(knownHosts, `[127.0.0.1]:${silent.port} ${key.publicLine}\n`);
  const url = `ssh://git@127.0.0.1:${silent.port}/fleet.git`;
  overSilentSsh = [`--url=${url}`, `--private-key-file=${key.path}`, `--ssh-known-hosts=${knownHosts}`];
});
afterAll(() => silent.close());

const untilRunning = (site: Site, program: RegExp) =>
  eventually(async () => (await site.processes()).some(({ command }) => program.test(command)));
const keyFiles = async ({ temporary }: Site) =>
  (await readdir(temporary, { recursive: true })).filter((path) => path.endsWith('ssh-identity'));

/** A run whose ssh waits for a server, with the private key on disk. */
async function startHanging(site: Site) {
  const running = await site.start(overSilentSsh, { PATH: client.onPath(site.env.PATH) });
  await untilRunning(site, /\/ssh .*git-upload-pack/);
  expect(await keyFiles(site)).not.toEqual([]);
  return running;
}

describe('no process, key file or folder is left', () => {
  test.each([
    ['SIGINT', 1],
    ['SIGTERM', 1],
    ['SIGHUP', 1],
    ['SIGKILL', -1],
  ] as const)('after %s while ssh hangs', async (signal, status) => {
    const site = await scene.site('signals');
    const running = await startHanging(site);
    running.signal(signal);
    await site.end(running, status);
  });

  test('after a second signal, which ends the process at once', async () => {
    const site = await scene.site('impatient');
    const running = await startHanging(site);
    // Stopped, so that it finds both waiting.
    for (const signal of ['SIGSTOP', 'SIGINT', 'SIGTERM', 'SIGCONT'] as const) running.signal(signal);
    await site.end(running, 1);
  });

  test("after the deadline, while git and an exec plugin's helper hang", async () => {
    const site = await scene.site('deadline');
    site.server.intercept(() => 'stall');
    const kubeconfig = join(scene.lab.dir, 'hanging-plugin.json');
    const started = join(scene.lab.dir, 'plugin-started');
    const args = ['-c', 'sleep 600 & : > "$0"; wait', started];
    const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'sh', args };
    const contents = {
      clusters: [{ name: 'lab', cluster: { server: site.front.url } }],
      users: [{ name: 'lab', user: { exec } }],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
      'current-context': 'lab',
    };
    await writeFile(kubeconfig, JSON.stringify(contents));
    const output = await site.end(site.start([...site.overHttp(), '--timeout=12s'], { KUBECONFIG: kubeconfig }), 1);
    expect(output).toContain('Timed out after 12s');
    expect(await readFile(started, 'utf8')).toBe('');
  });

  test('after SIGKILL while kustomize clones a remote base', async () => {
    const site = await scene.site('kustomize');
    const base = `${site.server.url}/base.git//app?timeout=600`;
    site.server.intercept(({ path }) => (path === '/base.git/info/refs' ? 'stall' : undefined));
    const kustomization = `resources: [gotk-components.yaml, gotk-sync.yaml, "${base}"]\n`;
    await site.repository.commit({ 'clusters/kustomize/kustomize/kustomization.yaml': kustomization });
    const running = await site.start();
    await untilRunning(site, /git-remote-http .*\/base\.git/);
    await running.kill();
    await site.expectNothingLeft();
  });
});

test("what a power cut leaves is swept by the next run, which spares a live run's folder", async () => {
  const site = await scene.site('swept');
  const dead = await startHanging(site);
  const processes = await site.processes();
  // All are stopped first, or the watchdog would clean up.
  for (const signal of ['SIGSTOP', 'SIGKILL']) for (const { pid } of processes) process.kill(pid, signal);
  await dead.finished;
  const [left] = await readdir(site.temporary);
  expect(await keyFiles(site)).toHaveLength(1);

  const live = await startHanging(site);
  await eventually(async () => expect(await readdir(site.temporary)).not.toContain(left));
  live.signal('SIGSTOP');
  const kept = await keyFiles(site);
  site.server.intercept(() => ({ status: 401 }));
  expect((await (await site.start()).finished).stderr).toContain('denied read access');
  expect([kept.length, await keyFiles(site)]).toEqual([1, kept]);
  await live.kill();
  await site.expectNothingLeft();
});

describe('a temporary folder that takes no more is named, and not retried', () => {
  /** A limit on the size of files, in blocks of 512 bytes, stands for a full disk: any user may set one. */
  async function failWithin(site: Site, blocks: number) {
    const args = ['-c', `ulimit -f ${blocks}; exec "$@"`, 'sh', ...cliCommand, ...site.common];
    const output = await site.end(
      startProgram('/bin/sh', [...args, ...site.overHttp(), '--timeout=1m'], { env: site.env }),
      1,
    );
    expect(output).toContain(`Cannot write to the temporary folder ${site.temporary}`);
    expect(output).toContain('set TMPDIR');
    expect(output).not.toContain('Retrying');
    expect(site.front.requests.filter(({ isWrite, path }) => isWrite && !path.includes('/leases'))).toEqual([]);
    expect(await site.repository.files()).not.toContainEqual(expect.stringContaining('gotk'));
    return output;
  }

  test('when git stores what it fetched', async () => {
    const site = await scene.site('full-fetch');
    const names = Array.from({ length: 1000 }, () => randomBytes(20).toString('hex'));
    await site.repository.commit(Object.fromEntries(names.map((name) => [name, ''])));
    expect(await failWithin(site, 8)).toContain('EFBIG');
  });

  test('when the commit is written', async () => {
    expect(await failWithin(await scene.site('full-commit'), 16)).toContain('EFBIG');
  });

  test('when it does not exist', async () => {
    const site = await scene.site('missing');
    const TMPDIR = join(site.temporary, 'missing');
    expect(await site.end(site.start(undefined, { TMPDIR }), 1)).toContain(`the temporary folder ${TMPDIR}`);
  });
});
