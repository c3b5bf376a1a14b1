import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { connect } from '../../src/cluster/client.js';
import { GitRemotes } from '../../src/git/remotes.js';
import { openHost } from '../../src/hosts/host.js';
import { machineAuthorities } from '../../src/support/authorities.js';
import { runOperation } from '../../src/support/operation.js';
import { createAuthority } from '../lab/certificates.js';
import { startLab } from '../lab/lab.js';
import { listenOnLoopback } from '../lab/ports.js';

const authority = createAuthority({ isIntermediate: true });
const lab = await startLab();
const git = await lab.gitServer({ tls: true, authority });
const repository = await git.createRepository('fleet', { files: { 'README.md': 'Fleet' } });
const answer = { kind: 'Namespace', metadata: { name: 'default' }, login: 'robot', id: 1 };
const listener = await listenOnLoopback(
  createServer(authority.serverCertificate(), (_, reply) => reply.end(JSON.stringify(answer))),
);
const url = `https://127.0.0.1:${listener.port}`;
const folder = join(lab.dir, 'authorities');

beforeAll(async () => {
  await mkdir(folder);
  await writeFile(join(folder, 'ca.pem'), authority.ca.replaceAll('\n', '\r\n'));
});
afterEach(() => void vi.unstubAllEnvs());
afterAll(() => Promise.all([lab.stop(), listener.close()]));

const clients = {
  Kubernetes: async (ca, operation) =>
    (await connect({ host: url, token: 'token', clusterCaCertificate: ca }, operation)).get({
      apiVersion: 'v1',
      ...answer,
    }),
  'a host API': (ca, operation) =>
    openHost(
      { type: 'gitea', apiUrl: url, token: 'token', repository: 'a/b', certificateAuthority: ca },
      operation,
    ).user(),
  async Git(ca, operation) {
    const remotes = new GitRemotes();
    const remote = { url: repository.url, branch: 'main', login: { kind: 'none' }, certificateAuthority: ca };
    return remotes
      .branch(remote, { maxAttempts: 1 })
      .snapshot(operation)
      .finally(() => remotes.close());
  },
};

describe.each(Object.entries(clients))('%s', (_, client) => {
  const ask = (ca?: string) => runOperation({ timeout: 60_000 }, (operation) => client(ca, operation));

  test('trusts an intermediate certificate that it is given, and no other', async () => {
    expect(await ask(authority.ca)).toBeDefined();
    await expect(ask(createAuthority({ isIntermediate: true }).ca)).rejects.toThrow(/certificate/i);
  });

  test.each([
    ['SSL_CERT_FILE', join(folder, 'ca.pem')],
    ['SSL_CERT_DIR', folder],
  ])('reads %s', async (name, value) => {
    vi.stubEnv('GIT_SSL_CAINFO', undefined);
    await expect(ask()).rejects.toThrow(/certificate/i);
    vi.stubEnv(name, value);
    expect(await ask()).toBeDefined();
  });
});

test('an authority counts once, however its file is wrapped', async () => {
  const rewrapped = authority.ca.replace(/^[\w+/]{32}/gm, '$&\n');
  expect(rewrapped).not.toBe(authority.ca);
  vi.stubEnv('SSL_CERT_DIR', folder);
  const once = machineAuthorities().length;
  await writeFile(join(lab.dir, 'rewrapped.pem'), rewrapped);
  vi.stubEnv('SSL_CERT_DIR', [folder, lab.dir].join(delimiter));
  expect(machineAuthorities()).toHaveLength(once);
});
