import { createDecipheriv, createPrivateKey, getCiphers, type JsonWebKey, type KeyObject } from 'node:crypto';
import { curves } from './public-key.js';
import { strings, uint32, WireReader, withoutLeadingZeros } from './wire.js';

/** OpenSSH's own format for private keys, which node:crypto does not know. */

export interface OpensshFile {
  /** `none` for a plain key. */
  readonly cipher: string;
  readonly kdfOptions: Buffer;
  readonly sealed: Buffer;
}

const magic = Buffer.from('openssh-key-v1\0');
/** ssh-keygen's default is 16 or 24, and each round takes about 20 ms. */
const maxRounds = 1024;

export function readOpensshFile(data: Buffer): OpensshFile {
  const reader = new WireReader(data);
  if (!reader.bytes(magic.length).equals(magic)) throw new Error('It does not start like an OpenSSH key');
  const [cipher, , kdfOptions] = [reader.text(), reader.text(), reader.string()];
  if (reader.uint32() !== 1) throw new Error('It does not hold exactly one key');
  reader.string();
  return { cipher, kdfOptions, sealed: reader.string() };
}

/** Undefined when the passphrase is wrong. */
export async function openOpensshFile(file: OpensshFile, passphrase: string): Promise<KeyObject | undefined> {
  const reader = new WireReader(file.cipher === 'none' ? file.sealed : await decrypt(file, passphrase));
  const [check, sameCheck] = [reader.uint32(), reader.uint32()];
  return check === sameCheck ? createPrivateKey({ format: 'jwk', key: readKey(reader) }) : undefined;
}

/** Writes an unencrypted OpenSSH key file. The same key always gives the same text. */
export function formatEd25519(key: KeyObject): string {
  const { x = '', d = '' } = key.export({ format: 'jwk' });
  const [point, seed] = [Buffer.from(x, 'base64url'), Buffer.from(d, 'base64url')];
  const publicKey = strings('ssh-ed25519', point);
  const secret = Buffer.concat([Buffer.alloc(8), publicKey, strings(Buffer.concat([seed, point]), '')]);
  const padding = Buffer.from([1, 2, 3, 4, 5, 6, 7]).subarray(0, (8 - (secret.length % 8)) % 8);
  const keys = strings(publicKey, Buffer.concat([secret, padding]));
  const body = Buffer.concat([magic, strings('none', 'none', ''), uint32(1), keys]).toString('base64');
  const label = 'OPENSSH PRIVATE KEY';
  return `-----BEGIN ${label}-----\n${body.replace(/.{1,70}/g, '$&\n')}-----END ${label}-----\n`;
}

async function decrypt({ cipher, kdfOptions, sealed }: OpensshFile, passphrase: string): Promise<Buffer> {
  const options = new WireReader(kdfOptions);
  const [salt, rounds] = [options.string(), options.uint32()];
  if (rounds > maxRounds) throw new Error(`Its passphrase is hashed in ${rounds} rounds; the limit is ${maxRounds}`);
  const { default: bcrypt } = await import('bcrypt-pbkdf');
  const derive = (length: number): Buffer => {
    const [secret, derived] = [Buffer.from(passphrase), Buffer.alloc(length)];
    bcrypt.pbkdf(secret, secret.length, salt, salt.length, derived, length, rounds);
    return derived;
  };
  // Bun has no chacha20.
  if (cipher === 'chacha20-poly1305@openssh.com' && getCiphers().includes('chacha20')) {
    const fromSecondBlock = Buffer.concat([Buffer.from([1]), Buffer.alloc(15)]);
    return createDecipheriv('chacha20', derive(64).subarray(0, 32), fromSecondBlock).update(sealed);
  }
  const [, bits, mode] = /^aes(128|192|256)-(ctr|cbc|gcm)(?:@openssh\.com)?$/.exec(cipher) ?? [];
  if (!mode) throw new Error(`Its cipher ${JSON.stringify(cipher.slice(0, 40))} is not supported`);
  const keyLength = Number(bits) / 8;
  const derived = derive(keyLength + (mode === 'gcm' ? 12 : 16));
  return createDecipheriv(`aes-${bits}-${mode}`, derived.subarray(0, keyLength), derived.subarray(keyLength))
    .setAutoPadding(false)
    .update(sealed);
}

function readKey(reader: WireReader): JsonWebKey {
  const type = reader.text();
  if (type === 'ssh-rsa') return readRsa(reader);
  if (type === 'ssh-ed25519') {
    const [point, pair] = [reader.string(), reader.string()];
    return { kty: 'OKP', crv: 'Ed25519', x: point.toString('base64url'), d: pair.toString('base64url', 0, 32) };
  }
  const curve = curves.find(({ ssh }) => type === `ecdsa-sha2-${ssh}`);
  if (!curve) throw new Error(`Keys of the type ${JSON.stringify(type.slice(0, 40))} are not supported`);
  const [, point, scalar] = [reader.text(), reader.string(), withoutLeadingZeros(reader.string())];
  return {
    kty: 'EC',
    crv: curve.jwk,
    x: point.toString('base64url', 1, 1 + curve.bytes),
    y: point.toString('base64url', 1 + curve.bytes),
    d: Buffer.concat([Buffer.alloc(curve.bytes - scalar.length), scalar]).toString('base64url'),
  };
}

function readRsa(reader: WireReader): JsonWebKey {
  const next = (): bigint => BigInt(`0x0${reader.string().toString('hex')}`);
  const [n, e, d, qi, p, q] = [next(), next(), next(), next(), next(), next()];
  const numbers = Object.entries({ n, e, d, qi, p, q, dp: d % (p - 1n), dq: d % (q - 1n) }).map(([name, value]) => {
    const hex = value.toString(16);
    return [name, Buffer.from(hex.length % 2 ? `0${hex}` : hex, 'hex').toString('base64url')];
  });
  return { kty: 'RSA', ...Object.fromEntries(numbers) };
}
