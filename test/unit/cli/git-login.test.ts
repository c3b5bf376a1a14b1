import { generateKeyPairSync } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import type { FlagValues } from '../../../src/cli/command.js';
import { addLogin, loginFlags } from '../../../src/cli/flags/git-login.js';
import { optionsFrom } from '../../../src/cli/flags/options.js';
import { Terminal } from '../../../src/cli/output/terminal.js';
import { setOption } from '../../../src/spec/field.js';
import { resolveSpec } from '../../../src/spec/spec.js';

vi.stubEnv('GIT_PASSWORD', undefined);
const { privateKey } = generateKeyPairSync('ed25519');
const keys = {
  plain: privateKey.export({ format: 'pem', type: 'pkcs8' }),
  encrypted: privateKey.export({ format: 'pem', type: 'pkcs8', cipher: 'aes-256-cbc', passphrase: 'p' }),
};
const [https, ssh] = ['https://host:8443/org/fleet', 'ssh://host:2222/org/fleet'];

async function gitSpecOf(flags: FlagValues) {
  const options = await optionsFrom(loginFlags, { ...flags, 'private-key-file': undefined });
  setOption(options, 'git.url', flags.url);
  setOption(options, 'git.ssh.privateKey', keys[flags['private-key-file'] as keyof typeof keys]);
  const terminal = new Terminal({ verbose: false, reword: String });
  await addLogin(options, { flags: { ...flags, silent: true }, terminal, signal: new AbortController().signal });
  return resolveSpec({ ...options, kubernetes: {} }).git;
}

test.each([
  [{ url: https }, https, 'ssh://git@host/org/fleet'],
  [{ url: 'https://bot@host/fleet', username: 'git' }, 'https://host/fleet', 'ssh://bot@host/fleet'],
  [{ url: https, username: 'me', 'ssh-hostname': 'inner:22' }, https, 'ssh://me@inner:22/org/fleet'],
  [{ url: https, 'token-auth': true, password: 'p' }, https, https],
  [
    { url: ssh, 'token-auth': true, password: 'p', username: 'me' },
    'ssh://git@host:2222/org/fleet',
    'https://host/org/fleet',
  ],
  [{ url: 'bot@host:fleet', username: 'git' }, 'ssh://bot@host/fleet', 'ssh://bot@host/fleet'],
  [{ url: 'bot@host:fleet', username: 'me' }, 'ssh://me@host/fleet', 'ssh://me@host/fleet'],
  [{ url: 'bot@host:fleet', 'ssh-hostname': 'inner' }, 'ssh://bot@host/fleet', 'ssh://bot@inner/fleet'],
])('%j pushes to %s and syncs %s', async (flags, push, cluster) => {
  expect(await gitSpecOf(flags)).toMatchObject({ access: { url: push }, clusterAccess: { url: cluster } });
});

test('the password reaches the cluster only as its token, or as the passphrase of an encrypted key', async () => {
  for (const key of [undefined, 'plain']) {
    const { access, clusterAccess } = await gitSpecOf({ url: https, password: 'hunter2', 'private-key-file': key });
    expect(access.login).toEqual({ kind: 'basic', username: 'git', password: 'hunter2' });
    expect(JSON.stringify(clusterAccess)).not.toContain('hunter2');
  }
  const encrypted = await gitSpecOf({ url: ssh, password: 'p', 'private-key-file': 'encrypted' });
  expect(encrypted.clusterAccess.login).toMatchObject({ key: { passphrase: 'p' } });
  const token = await gitSpecOf({
    url: ssh,
    'token-auth': true,
    username: 'me',
    password: 'p',
    'private-key-file': 'plain',
  });
  expect(token.clusterAccess.login).toEqual({ kind: 'basic', username: 'me', password: 'p' });
});

test.each([
  [{ url: https, 'token-auth': true, 'private-key-file': 'plain' }, '--private-key-file cannot apply'],
  [{ url: ssh, 'token-auth': true, 'ssh-hostname': 'inner' }, '--ssh-hostname cannot apply'],
  [{ url: ssh, 'private-key-file': 'plain', 'ssh-key-algorithm': 'rsa' }, '--ssh-key-algorithm cannot apply'],
  [{ url: ssh, 'private-key-file': 'plain', password: 'p' }, '--password cannot apply'],
  [{ url: ssh, 'allow-insecure-http': true }, '--allow-insecure-http cannot apply'],
  [{ url: ssh, 'ssh-rsa-bits': 4096 }, 'to be rsa'],
  [{ url: ssh, 'ssh-hostname': 'me@inner' }, 'must look like host or host:port'],
  [{ url: ssh, 'ssh-hostkey-algos': ['rsa'] }, 'must be one of'],
  [{ url: ssh, username: '-oProxyCommand=x' }, 'must start with a letter'],
  [{ url: 'ssh://a%3Bb@host/fleet' }, 'has a user name that'],
])('%j is refused', async (flags, reason) => {
  await expect(gitSpecOf(flags)).rejects.toThrow(reason);
});

test.each([
  [{ 'deploy-key': 'read-only', 'host-type': 'gitea' }, 'ssh://git@host/org/fleet', { kind: 'ssh' }],
  [{ 'cluster-username': 'r', 'cluster-password': 'own' }, https, { username: 'r', password: 'own' }],
  [{ 'cluster-bearer-token': 'own', 'cluster-url': 'https://inner/fleet' }, 'https://inner/fleet', { token: 'own' }],
  [{ 'cluster-provider': 'azure' }, https, { kind: 'none' }],
  [{ 'cluster-url': ssh, 'cluster-username': 'r' }, 'ssh://r@host:2222/org/fleet', { kind: 'ssh' }],
])('%j gives the cluster a login of its own', async (flags, url, login) => {
  const { access, clusterAccess } = await gitSpecOf({ url: https, password: 'hunter2', ...flags });
  expect(access.login).toMatchObject({ password: 'hunter2' });
  expect(clusterAccess).toMatchObject({ url, login });
  expect(JSON.stringify(clusterAccess)).not.toContain('hunter2');
});
