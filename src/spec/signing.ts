import type { Explanation } from '../support/errors.js';
import { pemText, secretLine, tidyLine, tidyLines } from './checks.js';
import type { Fields, Filled } from './field.js';
import type { Logins } from './git-access.js';
import { problem } from './problems.js';

export const signingFields = {
  gpgKeyRing: {
    type: 'string',
    sensitive: true,
    tidy: (text) => tidyLine(tidyLines(text)),
    doc: 'The GPG key to sign commits with: the path of a binary or armoured export, or the armoured text itself.',
  },
  gpgPassphrase: { ...secretLine, doc: 'The passphrase of the GPG key.' },
  gpgKeyId: {
    type: 'string',
    // gpg prints fingerprints in groups of four.
    tidy: (text) => text.replace(/\s/g, ''),
    // Not checkText, which would quote a key or passphrase that was put here by mistake.
    check: (text) =>
      /^(0x)?([\da-f]{16}|[\da-f]{40}|[\da-f]{64})$/i.test(text)
        ? undefined
        : 'must be 16 hexadecimal digits or a whole fingerprint, as gpg --list-secret-keys --keyid-format long shows',
    doc: 'The id or fingerprint of the key or subkey to sign with. If unset, the first key that can sign.',
  },
  sshSigningKey: { ...pemText, sensitive: true, doc: 'The SSH private key to sign commits with.' },
  sshSigningPassword: { ...secretLine, doc: 'The passphrase of the SSH signing key.' },
  sshSigningReusePrivateKey: { type: 'bool', doc: 'Sign commits with `git.ssh.privateKey`.' },
} as const satisfies Fields;

type SigningOptions = Filled<typeof signingFields> & Pick<Logins, 'ssh'>;

export type Signing = GpgSigning | SshSigning;

export interface GpgSigning {
  readonly kind: 'gpg';
  /** A path, or armoured text. */
  readonly keyRing: string;
  /** In upper case, without `0x`. */
  readonly keyId: string | undefined;
  readonly passphrase: string | undefined;
}

export interface SshSigning {
  readonly kind: 'ssh';
  readonly privateKey: string;
  readonly passphrase: string | undefined;
  /** The names of the options for the key and its passphrase, for errors. */
  readonly fields: { readonly key: string; readonly passphrase: string };
}

/** Incomplete signing options are refused, since the commits would go out unsigned. */
export function signingConflicts(options: SigningOptions): Explanation[] {
  const given = (name: keyof typeof signingFields): boolean => Boolean(options[name]);
  const needs = (name: keyof typeof signingFields, other: string, isThere: boolean): Explanation[] =>
    given(name) && !isThere ? [problem(`git.${name}`, `needs \`git.${other}\``, 'Set both, or neither.')] : [];
  const [chosen, ...surplus] = (['gpgKeyRing', 'sshSigningKey', 'sshSigningReusePrivateKey'] as const).filter(given);
  return [
    ...surplus.map((name) => problem(`git.${name}`, `cannot be used with \`git.${chosen}\``, 'Set one of them.')),
    ...needs('gpgKeyId', 'gpgKeyRing', given('gpgKeyRing')),
    ...needs('gpgPassphrase', 'gpgKeyRing', given('gpgKeyRing')),
    ...needs('sshSigningPassword', 'sshSigningKey', given('sshSigningKey')),
    ...needs('sshSigningReusePrivateKey', 'ssh.privateKey', options.ssh?.privateKey !== undefined),
  ];
}

export function resolveSigning(options: SigningOptions): Signing | undefined {
  const { gpgKeyRing, gpgKeyId, gpgPassphrase, sshSigningKey, sshSigningPassword, ssh } = options;
  if (gpgKeyRing !== undefined) {
    const keyId = gpgKeyId?.replace(/^0x/i, '').toUpperCase();
    return { kind: 'gpg', keyRing: gpgKeyRing, keyId, passphrase: gpgPassphrase };
  }
  if (sshSigningKey !== undefined) {
    const fields = { key: 'git.sshSigningKey', passphrase: 'git.sshSigningPassword' };
    return { kind: 'ssh', privateKey: sshSigningKey, passphrase: sshSigningPassword, fields };
  }
  if (options.sshSigningReusePrivateKey && ssh?.privateKey !== undefined) {
    const fields = { key: 'git.ssh.privateKey', passphrase: 'git.ssh.password' };
    return { kind: 'ssh', privateKey: ssh.privateKey, passphrase: ssh.password, fields };
  }
  return undefined;
}
