import { readdir, readFile, writeFile } from 'node:fs/promises';
import { createServer, connect as dial } from 'node:net';
import { basename, join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { GitRemotes } from '../../../src/git/remotes.js';
import { keysFor } from '../../../src/git/ssh/known-hosts.js';
import type { HostTrust } from '../../../src/git/types.js';
import type { SshLogin } from '../../../src/spec/git-access.js';
import { startLab } from '../../lab/lab.js';
import { listenOnLoopback, reservePort } from '../../lab/ports.js';
import { outputOf } from '../../lab/processes.js';
import { startProxy } from '../../lab/proxy.js';
import { createSshClient } from '../../lab/ssh-client.js';
import { createSshKey, type SshKey, startSshAgent } from '../../lab/ssh-keys.js';
import { control, failureOf, write } from './fixture.js';

const lab = await startLab();
const [server, client, key] = await Promise.all([lab.sshServer(), createSshClient(lab.dir), createSshKey(lab.dir)]);
await server.authorize(key.publicLine);
afterAll(() => lab.stop());
beforeEach(async () => {
  for (const name of ['SSH_AUTH_SOCK', 'ALL_PROXY', 'all_proxy', 'NO_PROXY', 'no_proxy']) vi.stubEnv(name, undefined);
  vi.stubEnv('PATH', client.onPath());
  await Promise.all([client.configure(), writeFile(client.knownHosts, '')]);
});
afterEach(() => void vi.unstubAllEnvs());

let count = 0;
const loginWith = ({ text }: SshKey, passphrase?: string) => ({ key: { text, passphrase, group: 'git.ssh' } });
const pinned = (...keys: readonly SshKey[]): HostTrust => ({
  keys: keys.map(({ publicLine }) => ({ publicLine })),
  origin: 'pin',
});

async function setUp(at = server) {
  const repository = await at.createRepository(`repository-${count++}`, { files: { 'README.md': 'hello\n' } });
  const remotes = new GitRemotes();
  onTestFinished(() => remotes.close());
  const operation = control();
  const retry = { maxBackoff: 50, maxAttempts: 4 };
  const connect = (
    login: Partial<SshLogin> = loginWith(key),
    hostTrust = pinned(...at.hostKeys()),
    url = repository.url,
  ) => remotes.branch({ url, branch: 'main', login: { kind: 'ssh', ...login }, hostTrust }, retry);
  const scan = ({ url = repository.url, algorithms = undefined as string[] | undefined, asksUser = false } = {}) =>
    remotes.hostKeys({ url, algorithms, asksUser }, retry, operation);
  const expectPush = async (branch = connect()) => {
    const text = `${count++}\n`;
    await branch.publish(
      write({ 'a.txt': text }, (snapshot) => snapshot.read(['README.md'])),
      operation,
    );
    expect(await repository.read('a.txt')).toBe(text);
  };
  const start = (await at.log()).length;
  return { repository, operation, connect, scan, expectPush, log: async () => (await at.log()).slice(start) };
}

describe('logins', () => {
  test.each([
    ['rsa', 'open sesame', ['-m', 'PEM']],
    ['ecdsa', 'open sesame', ['-m', 'PKCS8']],
    ['ed25519', 'open sesame', []],
  ])('an encrypted %s key fetches and pushes', async (type, passphrase, args) => {
    const { connect, expectPush } = await setUp();
    const own = await createSshKey(lab.dir, type, passphrase, ...args);
    await server.authorize(own.publicLine);
    await expectPush(connect(loginWith(own, passphrase)));
  });

  test('a configured key is the only one offered, and its failure says who tried what', async () => {
    const { connect, operation, repository, log } = await setUp();
    const [stranger, agent] = await Promise.all([createSshKey(lab.dir), startSshAgent(lab.dir, key)]);
    onTestFinished(agent.stop);
    vi.stubEnv('SSH_AUTH_SOCK', agent.socket);
    await client.configure(`IdentityFile ${key.path}`);
    const { code, message } = await failureOf(connect(loginWith(stranger)).snapshot(operation));
    expect(code).toBe('git-login');
    for (const part of [repository.url, `"${server.user}"`, stranger.fingerprint, 'Permission denied', 'deploy key']) {
      expect(message).toContain(part);
    }
    expect(await log()).toContain(stranger.fingerprint);
    expect(await log()).not.toContain(key.fingerprint);
  });

  test("without a key, the agent or the user's key file logs in", async () => {
    const agent = await startSshAgent(lab.dir, key);
    onTestFinished(agent.stop);
    vi.stubEnv('SSH_AUTH_SOCK', agent.socket);
    const first = await setUp();
    await first.expectPush(first.connect({}));

    vi.stubEnv('SSH_AUTH_SOCK', undefined);
    await client.configure(`IdentityFile ${key.path}`);
    const second = await setUp();
    await second.expectPush(second.connect({}));
  });

  test('no credential at all is called that', async () => {
    const { connect, operation } = await setUp();
    expect((await failureOf(connect({}).snapshot(operation))).remedy).toContain('There is no SSH credential');
  });

  test('a read-only key fails at its first push, in the words of the server', async () => {
    const { connect, operation } = await setUp();
    const reader = await createSshKey(lab.dir);
    await server.authorize(reader.publicLine, { readOnly: true });
    const { message } = await failureOf(connect(loginWith(reader)).publish(write({ a: 'a' }), operation));
    expect(message).toMatch(/denied write access[\s\S]*This deploy key may only read/);
    expect(
      operation.events.filter((event) => event.type === 'debug' && event.message.startsWith('git push')),
    ).toHaveLength(1);
  });

  test('a missing repository, a refusing hook and a closed port are told apart', async () => {
    const { connect, operation, repository, scan } = await setUp();
    const missing = connect(undefined, undefined, `${repository.url}x`);
    expect((await failureOf(missing.snapshot(operation))).summary).toContain('No repository was found');
    await repository.setHook('pre-receive', 'echo "Connection closed: tickets only"; exit 1');
    expect((await failureOf(connect().publish(write({ a: 'a' }), operation))).code).toBe('git-rejected');
    const closed = await reservePort();
    onTestFinished(closed.release);
    const url = `ssh://git@127.0.0.1:${closed.number}/x`;
    expect((await failureOf(scan({ url }))).message).toMatch(/Could not get the host keys[\s\S]*refused/);
  });

  test('the key file is private, and gone when the command ends', async () => {
    const scratch = await outputOf('mktemp', ['-d', join(lab.dir, "it's 100% mine XXXX")]).then((path) => path.trim());
    vi.stubEnv('TMPDIR', scratch);
    const { repository, expectPush } = await setUp();
    const seen = join(lab.dir, 'seen');
    await repository.setHook('pre-receive', `find "${scratch}" -name ssh-identity -perm 600 > ${seen}`);
    await expectPush();
    expect(await readFile(seen, 'utf8')).toContain('ssh-identity');
    expect((await readdir(scratch, { recursive: true })).map((path) => basename(path))).not.toContain('ssh-identity');
  });

  test('a server that allows only rsa-sha2 needs no option', async () => {
    const settings = 'HostKeyAlgorithms rsa-sha2-512,rsa-sha2-256\nPubkeyAcceptedAlgorithms rsa-sha2-512,rsa-sha2-256';
    const [strict, rsa] = await Promise.all([
      lab.sshServer({ hostKeyTypes: ['rsa'], settings }),
      createSshKey(lab.dir, 'rsa'),
    ]);
    await strict.authorize(rsa.publicLine);
    const { connect, scan, expectPush, operation } = await setUp(strict);
    await expectPush(connect(loginWith(rsa), await scan()));
    const sha1 = connect({ ...loginWith(rsa), hostKeyAlgorithms: ['ssh-rsa'] });
    expect((await failureOf(sha1.snapshot(operation))).message).toContain('no matching host key type');
    expect((await failureOf(scan({ algorithms: ['ssh-ed25519'] }))).message).toContain('rsa-sha2-512');
  });
});

describe('host keys', () => {
  const linesOf = (keys: readonly { publicLine: string }[]) => keys.map(({ publicLine }) => publicLine);

  test('a scan finds every key, once, and offers no credential', async () => {
    await client.configure(`IdentityFile ${key.path}`);
    const { scan, log } = await setUp();
    const [first] = await Promise.all([scan(), scan()]);
    expect(linesOf(first.keys)).toEqual(linesOf(server.hostKeys()));
    await scan();
    expect((await log()).match(/Connection from/g)).toHaveLength(3);
    expect(await log()).not.toContain(key.fingerprint);
    expect(linesOf((await scan({ algorithms: ['rsa-sha2-256'] })).keys)).toEqual(linesOf(server.hostKeys().slice(2)));
  });

  test('any one trusted key is enough, whichever type the server prefers', async () => {
    const { connect, operation, repository } = await setUp();
    for (const hostKey of server.hostKeys()) {
      expect((await connect(undefined, pinned(hostKey)).snapshot(operation)).commit).toBe(await repository.head());
    }
  });

  test("another key stops the run before the login, whatever the user's configuration allows", async () => {
    await writeFile(client.knownHosts, server.knownHosts());
    const lax = `StrictHostKeyChecking no\nNoHostAuthenticationForLocalhost yes\nIdentityFile ${key.path}`;
    await client.configure(`${lax}\nKnownHostsCommand /bin/echo * ${server.hostKeys()[0]?.publicLine}`);
    const { connect, operation, log } = await setUp();
    const former = await createSshKey(lab.dir);
    for (const login of [loginWith(key), {}]) {
      const { message } = await failureOf(connect(login, pinned(former)).snapshot(operation));
      for (const part of [former.fingerprint, server.hostKeys()[0]?.fingerprint, '`git.ssh.knownHosts`'])
        expect(message).toContain(part);
    }
    expect(await log()).not.toContain(key.fingerprint);
  });

  test("the user's known_hosts is found under a home with a space", async () => {
    const path = `${client.knownHosts} of a user`;
    await Promise.all([
      writeFile(path, server.knownHosts()),
      client.configure(`UserKnownHostsFile "${path}2" "${path}"`),
    ]);
    const { scan } = await setUp();
    expect(await scan({ asksUser: true })).toMatchObject({ origin: 'user' });
  });

  test("the user's hashed known_hosts takes the place of a scan", async () => {
    await writeFile(client.knownHosts, server.knownHosts());
    await outputOf('ssh-keygen', ['-H', '-f', client.knownHosts]);
    const hashed = await readFile(client.knownHosts, 'utf8');
    expect(hashed).not.toContain('127.0.0.1');
    expect(keysFor(hashed, '127.0.0.1')).toEqual([]);
    const { scan, log } = await setUp();
    expect(linesOf((await scan({ asksUser: true })).keys)).toEqual(linesOf(server.hostKeys()));
    expect(await log()).not.toContain('Connection from');
  });
});

describe('scan and transfer share the route', () => {
  test("an alias in the user's configuration", async () => {
    await client.configure(`Host localhost\nHostName 127.0.0.1\nPort ${server.port}`);
    const { repository, scan, connect, expectPush } = await setUp();
    const url = repository.url.replace(`127.0.0.1:${server.port}`, 'localhost');
    await expectPush(connect(undefined, await scan({ url }), url));
  });

  test.each(['ProxyJump jump', 'ProxyCommand ssh -W %h:%p jump'])('%s', async (line) => {
    const jumper = await createSshKey(lab.dir);
    await Promise.all([server.authorize(jumper.publicLine), writeFile(client.knownHosts, server.knownHosts())]);
    await client.configure(
      `Host 127.0.0.1\n${line}\nHost jump\nHostName 127.0.0.1\nPort ${server.port}\nIdentityFile ${jumper.path}`,
    );
    const { scan, connect, operation, log } = await setUp();
    const jumps = async () =>
      (await log())
        .split('\n')
        .filter((entry) => entry.startsWith('Accepted publickey') && entry.includes(jumper.fingerprint));
    const trust = await scan();
    expect(await jumps()).toHaveLength(3);
    await connect(undefined, trust).snapshot(operation);
    expect(await jumps()).toHaveLength(4);
  });

  test('an HTTP proxy in ALL_PROXY, unless NO_PROXY exempts the host', async () => {
    const proxy = await startProxy();
    onTestFinished(proxy.stop);
    vi.stubEnv('ALL_PROXY', proxy.url.replace('//', '//me:hunter2@'));
    const { scan, connect, expectPush, log } = await setUp();
    await expectPush(connect(undefined, await scan()));
    expect(proxy.requests).toHaveLength((await log()).match(/Connection from/g)?.length ?? -1);
    expect(proxy.requests[0]?.authorization).toBe(`Basic ${btoa('me:hunter2')}`);

    await proxy.stop();
    const { message } = await failureOf((await setUp()).scan());
    expect(message).toContain(`proxy ${proxy.url}`);
    expect(message).not.toContain('hunter2');
    vi.stubEnv('NO_PROXY', '127.0.0.1');
    await (await setUp()).expectPush();
  });

  test('a SOCKS5 proxy in ALL_PROXY', async () => {
    let tunnels = 0;
    const socks = createServer((socket) => {
      socket
        .on('error', () => {})
        .once('data', () => {
          socket.write(Buffer.from([5, 0]));
          socket.once('data', () => {
            tunnels++;
            socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
            socket.pipe(dial(server.port, '127.0.0.1').on('error', () => socket.destroy())).pipe(socket);
          });
        });
    });
    const { port, close } = await listenOnLoopback(socks);
    onTestFinished(close);
    vi.stubEnv('ALL_PROXY', `socks5://127.0.0.1:${port}`);
    const { scan, connect, expectPush, log } = await setUp();
    await expectPush(connect(undefined, await scan()));
    expect((await log()).match(/Connection from/g)).toHaveLength(tunnels);
  });
});
