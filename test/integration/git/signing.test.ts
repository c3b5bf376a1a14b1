import { readFile, rm } from 'node:fs/promises';
import { basename } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, test, vi } from 'vitest';
import { committer } from '../../../src/install/bootstrap/execute/deliver.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { useSigningKeys } from '../../support/signing-keys.js';
import { control, failureOf, isPush, useGitServer, write } from './fixture.js';

const setUp = useGitServer();
const keys = useSigningKeys();
const passphrase = 'correct hörse';
const idOf = (fingerprint = '') => fingerprint.slice(-16);

async function committerFor(git: object) {
  const spec = resolveSpec({
    kubernetes: {},
    git: { url: 'https://git.example.com/fleet', authorName: 'Flüx', ...git },
  });
  return committer({ spec, operation: control() });
}

/** Pushes a commit with these options, and gives the fingerprint that git finds on it. */
async function signerWith(git: object) {
  const { branch, repository, operation } = await setUp();
  const prepare = async () => ({ files: new Map([['a', '1']]), message: 'Änderung \r\n\n-----BEGIN x\n\ngpgsig y' });
  await branch.publish({ ...(await committerFor(git)), prepare }, operation);
  await repository.git('fsck', '--strict');
  return keys.signerOf(repository);
}

const refusalOf = (git: object) => failureOf(committerFor(git));

describe('GPG', () => {
  test.each(['rsa2048', 'ed25519', 'nistp256'])('signs with a locked %s key', async (algorithm) => {
    const key = await keys.gpgKey({ algorithm, passphrase });
    expect(await signerWith({ gpgKeyRing: await key.binary(), gpgPassphrase: `${passphrase}\n` })).toBe(
      key.fingerprint,
    );
  });

  test('takes a ring as people save it', async () => {
    const key = await keys.gpgKey();
    const text = await key.armoured();
    const windows = `\uFEFF${text.replaceAll('\n', '\r\n')}`;
    vi.stubEnv('HOME', keys.home());
    const rings = [
      text,
      windows,
      text.replace(/^/gm, '    '),
      await keys.file(text),
      await keys.file(windows),
      await keys.file(Buffer.from(windows, 'utf16le')),
      `~/${basename(await key.binary())}\n`,
    ];
    for (const gpgKeyRing of rings) expect(await signerWith({ gpgKeyRing })).toBe(key.fingerprint);
  });

  test.each(['--export-secret-keys', '--export-secret-subkeys'])(
    'a certify-only key from %s signs with its locked subkey',
    async (flag) => {
      const key = await keys.gpgKey({ usage: 'cert', passphrase, subkeys: ['sign', 'encr'] });
      const git = { gpgKeyRing: await key.save(flag), gpgPassphrase: passphrase };
      expect(await signerWith(git)).toBe(key.subkeys[0]);
      expect(await signerWith({ ...git, gpgKeyId: idOf(key.fingerprint) })).toBe(key.subkeys[0]);
    },
  );

  test('an id names a key or a subkey; without one the first usable key signs', async () => {
    const expired = await keys.gpgKey({ expired: true });
    const first = await keys.gpgKey();
    const second = await keys.gpgKey({ subkeys: ['sign', 'sign', 'expired'] });
    const [older = '', newer, lapsed] = second.subkeys;
    const gpgKeyRing = (await expired.armoured()) + (await first.armoured()) + (await second.armoured());
    expect(await signerWith({ gpgKeyRing })).toBe(first.fingerprint);
    expect(await signerWith({ gpgKeyRing, gpgKeyId: second.fingerprint })).toBe(newer);
    for (const gpgKeyId of [`0x${idOf(older).toLowerCase()}`, older.replace(/.{4}/g, '$& ')]) {
      expect(await signerWith({ gpgKeyRing, gpgKeyId })).toBe(older);
    }
    expect((await refusalOf({ gpgKeyRing, gpgKeyId: lapsed })).detail).toBe(`${idOf(lapsed)} has expired.`);
    const unknown = await refusalOf({ gpgKeyRing, gpgKeyId: '0123456789abcdef' });
    expect(unknown.field).toBe('git.gpgKeyId');
    for (const present of [first.fingerprint, older]) expect(unknown.detail).toContain(idOf(present));
  });

  test('says why a key cannot sign', async () => {
    const [expired, revoked] = [await keys.gpgKey({ expired: true }), await keys.gpgKey()];
    const certifier = await keys.gpgKey({ usage: 'cert' });
    const offline = await keys.gpgKey({ subkeys: ['encr'] });
    const weak = await keys.gpgKey({ algorithm: 'rsa1024' });
    await revoked.revoke();
    const cases = [
      [await expired.binary(), `${idOf(expired.fingerprint)} has expired`],
      [await revoked.binary(), `${idOf(revoked.fingerprint)} is revoked`],
      [await certifier.binary(), `${idOf(certifier.fingerprint)} is not meant for signing`],
      [await offline.save('--export-secret-subkeys'), `${idOf(offline.fingerprint)} is a stub`],
      [await offline.save('--export'), 'holds only public keys'],
      [await weak.binary(), 'too weak'],
    ];
    for (const [gpgKeyRing, reason] of cases) expect((await refusalOf({ gpgKeyRing })).message).toContain(reason);
  });

  test('tells a missing passphrase from a wrong one', async () => {
    const gpgKeyRing = await (await keys.gpgKey({ passphrase })).binary();
    expect((await refusalOf({ gpgKeyRing })).message).toMatch(/has a passphrase\nSet `git.gpgPassphrase`/);
    expect((await refusalOf({ gpgKeyRing, gpgPassphrase: 'wrong' })).summary).toContain('does not unlock');
  });

  test('never quotes a ring that it cannot read', async () => {
    const key = await keys.gpgKey();
    const text = await key.armoured();
    const line = text.split('\n')[3] ?? '';
    const cases = [
      [btoa(text), 'names no file'],
      [line, 'names no file'],
      [keys.home(), 'EISDIR'],
      [text.replaceAll('\n', '\\n'), 'is damaged'],
      [text.slice(0, 200), 'is damaged'],
      [await keys.file(''), 'is damaged'],
      [await keys.file((await readFile(await key.binary())).subarray(0, 60)), 'is damaged'],
      [await keys.file(Buffer.alloc(4 * 2 ** 20 + 1)), 'larger than 4 MiB'],
    ] as const;
    for (const [gpgKeyRing, reason] of cases) {
      const error = await refusalOf({ gpgKeyRing });
      expect(error.summary).toContain(reason);
      for (const secret of [line, gpgKeyRing.slice(0, 60)]) expect(inspect(error)).not.toContain(secret);
    }
  });
});

describe('SSH', () => {
  test.each([
    '-t ed25519',
    '-t ecdsa -b 256',
    '-t ecdsa -b 384 -m PEM',
    '-t ecdsa -b 521',
    '-t rsa -b 2048',
    '-t rsa -b 2048 -m PKCS8',
  ])('signs with a locked key from ssh-keygen %s', async (flags) => {
    const { text, fingerprint } = await keys.sshKey([...flags.split(' '), '-a', '2'], passphrase);
    expect(await signerWith({ sshSigningKey: text, sshSigningPassword: passphrase })).toBe(fingerprint);
  });

  test('reuses the key that logs in', async () => {
    const { text, fingerprint } = await keys.sshKey(['-t', 'ed25519', '-a', '2'], passphrase);
    const git = { url: 'ssh://git@git.example.com/fleet', sshSigningReusePrivateKey: true };
    expect(await signerWith({ ...git, ssh: { privateKey: text, password: passphrase } })).toBe(fingerprint);
    expect((await refusalOf({ ...git, ssh: { privateKey: text } })).message).toContain('`git.ssh.password`');
  });

  test('refuses a short RSA key and a wrong passphrase', async () => {
    const short = await keys.sshKey(['-t', 'rsa', '-b', '1024']);
    expect((await refusalOf({ sshSigningKey: short.text })).message).toMatch(/`git.sshSigningKey`.*1024 bits/);
    const locked = await keys.sshKey(['-t', 'ed25519', '-a', '2'], passphrase);
    const error = await refusalOf({ sshSigningKey: locked.text, sshSigningPassword: 'wrong' });
    expect(error.message).toContain('`git.sshSigningPassword`');
  });
});

test('each commit of a batch keeps its own signer through a lost race, with no second look at the key', async () => {
  const { branch, repository, when, rival, pushes, operation } = await setUp();
  const [gpg, ssh] = [await keys.gpgKey({ passphrase }), await keys.sshKey(['-t', 'ed25519'])];
  const gpgKeyRing = await gpg.binary();
  const committers = await Promise.all(
    [{ gpgKeyRing, gpgPassphrase: passphrase }, { sshSigningKey: ssh.text }, {}].map(committerFor),
  );
  await rm(gpgKeyRing);
  when(isPush, rival({ theirs: '' }));
  const [byGpg, bySsh, unsigned] = await Promise.all(
    committers.map((who, index) => branch.publish({ ...write({ [`file-${index}`]: '' }), ...who }, operation)),
  );
  expect(pushes()).toBeGreaterThan(1);
  expect(await repository.files()).toEqual(['README.md', 'file-0', 'file-1', 'file-2', 'theirs']);
  expect(await keys.signerOf(repository, byGpg?.commit)).toBe(gpg.fingerprint);
  expect(await keys.signerOf(repository, bySsh?.commit)).toBe(ssh.fingerprint);
  expect(await repository.git('cat-file', 'commit', `${unsigned?.commit}`)).not.toContain('gpgsig');
});
