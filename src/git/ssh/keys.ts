import { createPrivateKey, type KeyObject } from 'node:crypto';
import type { SshLogin } from '../../spec/git-access.js';
import { invalidOption } from '../../spec/problems.js';
import { FluxstrapError, messageOf } from '../../support/errors.js';
import { formatEd25519, openOpensshFile, readOpensshFile } from './openssh-key.js';
import { publicLineOf } from './public-key.js';

export interface PrivateKey {
  readonly key: KeyObject;
  /** `type base64`, as in authorized_keys. */
  readonly publicLine: string;
  /** The key for Flux: the given text if Flux can read that format, or else an unencrypted copy. */
  readonly forFlux: { readonly identity: string; readonly passphrase?: string | undefined };
}

interface KeyFile {
  readonly isEncrypted: boolean;
  readonly fluxReadsIt: boolean;
  /** Undefined when the passphrase is wrong. */
  open(passphrase: string): Promise<KeyObject | undefined>;
}

/** An 8192-bit RSA key takes 7 KiB. */
const maxKeyLength = 64 * 1024;
/** The identifier that marks a curve given by its numbers and not by its name, as LibreSSL writes it. */
const explicitCurveOid = Buffer.from('06072a8648ce3d0101', 'hex');

/** Reads an RSA, ECDSA or Ed25519 key as OpenSSH, PKCS#1, PKCS#8 or SEC1. The fields name the options, for errors. */
export async function loadPrivateKey(
  text: string,
  passphrase: string | undefined,
  field: string,
  passphraseField?: string,
): Promise<PrivateKey> {
  const passphraseName = passphraseField ? `\`${passphraseField}\`` : 'its passphrase';
  try {
    const pem = privateBlockOf(text);
    const { isEncrypted, fluxReadsIt, open } = parseKeyFile(pem);
    if (isEncrypted && !passphrase)
      throw invalidOption(field, 'is encrypted, and has no passphrase', `Set ${passphraseName}.`);
    const opened = await open(passphrase ?? '');
    if (!opened) throw invalidOption(field, 'does not open: the passphrase is wrong', `Correct ${passphraseName}.`);
    const key = createPrivateKey({ format: 'jwk', key: opened.export({ format: 'jwk' }) });
    const asGiven = fluxReadsIt && !opened.export({ format: 'der', type: 'pkcs8' }).includes(explicitCurveOid);
    const given = { identity: pem, passphrase: isEncrypted ? passphrase : undefined };
    return { key, publicLine: publicLineOf(key), forFlux: asGiven ? given : { identity: plainText(key) } };
  } catch (error) {
    if (error instanceof FluxstrapError) throw error;
    const remedy = 'Give the whole of an RSA, ECDSA or Ed25519 private key, as OpenSSH, PKCS#1, PKCS#8 or SEC1.';
    throw invalidOption(field, 'is not a usable private key', remedy, messageOf(error));
  }
}

export function loadLoginKey({ text, passphrase, group }: NonNullable<SshLogin['key']>): Promise<PrivateKey> {
  return loadPrivateKey(text, passphrase, `${group}.privateKey`, `${group}.password`);
}

/** Also false if the text is not a key. */
export function isEncryptedKey(text: string): boolean {
  try {
    return parseKeyFile(privateBlockOf(text)).isEncrypted;
  } catch {
    return false;
  }
}

/** The key, unencrypted, as both OpenSSH and Flux read it. OpenSSH before 9.6 cannot read Ed25519 as PKCS#8. */
export function plainText(key: KeyObject): string {
  return key.asymmetricKeyType === 'ed25519'
    ? formatEd25519(key)
    : key.export({ format: 'pem', type: 'pkcs8' }).toString();
}

/** The key's PEM block, without any byte order mark, indentation, curve parameters or a certificate. */
function privateBlockOf(text: string): string {
  if (text.length > maxKeyLength) throw new Error('It is larger than 64 KiB');
  const lines = text.split('\n').map((line) => line.trim());
  const markAt = (word: string): number =>
    lines.findIndex((line) => line.startsWith(`-----${word} `) && line.endsWith(' PRIVATE KEY-----'));
  const [begin, end] = [markAt('BEGIN'), markAt('END')];
  if (begin < 0 || end < begin) throw new Error('It lacks the BEGIN and END lines of a private key');
  return `${lines.slice(begin, end + 1).join('\n')}\n`;
}

function parseKeyFile(pem: string): KeyFile {
  if (pem.startsWith('-----BEGIN OPENSSH ')) {
    const file = readOpensshFile(Buffer.from(pem.replace(/^-----.*$/gm, ''), 'base64'));
    const isEncrypted = file.cipher !== 'none';
    return {
      isEncrypted,
      fluxReadsIt: ['none', 'aes256-ctr', 'aes256-cbc'].includes(file.cipher),
      async open(passphrase) {
        const key = await openOpensshFile(file, passphrase);
        if (!key && !isEncrypted) throw new Error('It is damaged');
        return key;
      },
    };
  }
  const isSealedPkcs8 = pem.startsWith('-----BEGIN ENCRYPTED ');
  const cipher = /^DEK-Info: ([\w-]+)/m.exec(pem)?.[1];
  const isEncrypted = isSealedPkcs8 || cipher !== undefined;
  return {
    isEncrypted,
    fluxReadsIt: !isSealedPkcs8 && (cipher === undefined || /^(AES-\d+|DES|DES-EDE3)-CBC$/.test(cipher)),
    async open(passphrase) {
      try {
        return createPrivateKey({ key: pem, passphrase });
      } catch (error) {
        // A wrong passphrase mostly shows as bad padding, but now and then as any other damage.
        if (isEncrypted) return undefined;
        throw error;
      }
    },
  };
}
