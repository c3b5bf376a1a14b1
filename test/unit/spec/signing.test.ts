import { expect, test } from 'vitest';
import { resolveSpec } from '../../../src/spec/spec.js';

const resolve = (git: object) => resolveSpec({ kubernetes: {}, git: { url: 'https://git.example.com/fleet', ...git } });
const sshSigningKey = '-----BEGIN OPENSSH PRIVATE KEY-----';

test.each([
  [{ gpgKeyId: '0123456789ABCDEF' }, '`git.gpgKeyId` needs `git.gpgKeyRing`'],
  [{ gpgPassphrase: 'x', gpgKeyRing: '' }, '`git.gpgPassphrase` needs `git.gpgKeyRing`'],
  [{ sshSigningPassword: 'x' }, '`git.sshSigningPassword` needs `git.sshSigningKey`'],
  [{ sshSigningReusePrivateKey: true }, '`git.sshSigningReusePrivateKey` needs `git.ssh.privateKey`'],
  [{ gpgKeyRing: 'ring', sshSigningKey }, '`git.sshSigningKey` cannot be used with `git.gpgKeyRing`'],
  [{ sshSigningKey, sshSigningReusePrivateKey: true }, 'cannot be used with `git.sshSigningKey`'],
  [{ gpgKeyRing: 'ring', gpgKeyId: '89ABCDEF' }, '`git.gpgKeyId` must be 16 hexadecimal digits'],
])('refuses %j', (git, complaint) => {
  expect(() => resolve(git)).toThrow(complaint);
});

test('empty options mean no signing', () => {
  const git = { gpgKeyRing: '', gpgKeyId: '', gpgPassphrase: '', sshSigningKey: '', sshSigningReusePrivateKey: false };
  expect(resolve(git).git.signing).toBeUndefined();
});
