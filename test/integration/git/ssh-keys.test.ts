import { createPrivateKey, createPublicKey, sign, verify } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { generateKey } from '../../../src/git/ssh/generate.js';
import { loadPrivateKey, plainText } from '../../../src/git/ssh/keys.js';
import { fingerprintOf } from '../../../src/git/ssh/public-key.js';
import { startLab } from '../../lab/lab.js';
import { outputOf } from '../../lab/processes.js';
import { createSshKey } from '../../lab/ssh-keys.js';

const lab = await startLab();
afterAll(() => lab.stop());
const load = (text: string, passphrase?: string) => loadPrivateKey(text, passphrase, 'key', 'passphrase');
const secret = 'sésame ouvre-toi';

/** ssh-keygen's own reading of a plain key. */
async function publicLineIn(text: string) {
  const path = join(lab.dir, 'plain');
  await writeFile(path, text, { mode: 0o600 });
  return (await outputOf('ssh-keygen', ['-y', '-f', path])).trim();
}

describe.each([
  ['ed25519', []],
  ['rsa', []],
  ['rsa', ['-m', 'PEM']],
  ['rsa', ['-m', 'PKCS8']],
  ['ecdsa', ['-b', '256']],
  ['ecdsa', ['-b', '521']],
  ['ecdsa', ['-b', '384', '-m', 'PEM']],
  ['ecdsa', ['-m', 'PKCS8']],
])('%s %j', (type, args) => {
  test('a plain key is read however it was saved', async () => {
    const { text, publicLine, fingerprint } = await createSshKey(lab.dir, type, '', ...args);
    for (const saved of [text, `\uFEFF${text.replaceAll('\n', '\r\n')}`, text.trim(), text.replace(/^/gm, '  ')]) {
      expect(await load(saved, 'not needed')).toMatchObject({
        publicLine,
        forFlux: { identity: text, passphrase: undefined },
      });
    }
    const { key } = await load(text);
    const [digest, data] = [type === 'ed25519' ? null : 'sha256', Buffer.from('data')];
    expect(verify(digest, data, createPublicKey(key), sign(digest, data, key))).toBe(true);
    expect(await publicLineIn(plainText(key))).toBe(publicLine);
    expect(fingerprintOf(publicLine)).toContain(fingerprint);
  });

  test('an encrypted key needs its passphrase, and reaches Flux in a form that it reads', async () => {
    const { text, publicLine } = await createSshKey(lab.dir, type, secret, ...args);
    await expect(load(text)).rejects.toThrow('`key` is encrypted, and has no passphrase\nSet `passphrase`');
    await expect(load(text, 'wrong')).rejects.toThrow('the passphrase is wrong');
    const { forFlux, ...loaded } = await load(text, secret);
    expect(loaded.publicLine).toBe(publicLine);
    if (args.includes('PKCS8'))
      expect([await publicLineIn(forFlux.identity), forFlux.passphrase]).toEqual([publicLine, undefined]);
    else expect(forFlux).toEqual({ identity: text, passphrase: secret });
  });
});

test.each(['aes128-ctr', 'aes256-gcm@openssh.com', 'chacha20-poly1305@openssh.com'])(
  'a key under %s, which Flux cannot open, is converted the same way every time',
  async (cipher) => {
    const { text, publicLine } = await createSshKey(lab.dir, 'ed25519', secret, '-Z', cipher);
    const { forFlux } = await load(text, secret);
    expect(await publicLineIn(forFlux.identity)).toBe(publicLine);
    expect((await load(text, secret)).forFlux).toEqual({ identity: forFlux.identity });
  },
);

test('an Ed25519 key as PKCS#8 is handed to ssh in its own format', async () => {
  const { key, publicLine } = await generateKey({ algorithm: 'ed25519' });
  const loaded = await load(key.export({ format: 'pem', type: 'pkcs8' }).toString());
  expect(await publicLineIn(plainText(loaded.key))).toBe(publicLine);
});

test.each([
  [{}, { namedCurve: 'secp384r1' }],
  [{ curve: 'p521' }, { namedCurve: 'secp521r1' }],
  [{ algorithm: 'rsa', bits: 1024 }, { modulusLength: 1024 }],
] as const)('a key generated for %j', async (recipe, details) => {
  const { forFlux, publicLine } = await generateKey(recipe);
  expect(createPrivateKey(forFlux.identity).asymmetricKeyDetails).toMatchObject(details);
  expect(await publicLineIn(forFlux.identity)).toBe(publicLine);
});

test('a public, cut or oversized key is refused without being quoted', async () => {
  const { text, publicLine } = await createSshKey(lab.dir);
  const lines = text.trim().split('\n');
  const cut = (kept: number) => [...lines.slice(0, kept), lines.at(-1)].join('\n');
  for (const bad of [publicLine, text + 'x'.repeat(70_000), cut(1), cut(2), cut(3), cut(4)]) {
    const { message } = await load(bad).then(
      () => expect.unreachable(),
      (error) => error,
    );
    expect(message).toContain('`key` is not a usable private key');
    expect(message).not.toContain(lines[3]);
  }
});
