import { createHash, type KeyObject, sign } from 'node:crypto';
import { invalidOption } from '../../spec/problems.js';
import type { SshSigning } from '../../spec/signing.js';
import { loadPrivateKey } from '../ssh/keys.js';
import { mpint, strings, uint32 } from '../ssh/wire.js';
import type { Signer } from '../types.js';

const magic = Buffer.from('SSHSIG');
const formatVersion = 1;
const hash = 'sha512';
/** The namespace, a reserved field and the hash's name. */
const purpose = strings('git', '', hash);
const minRsaBits = 2048;
const ecdsaHashes: Readonly<Record<string, string>> = {
  'ecdsa-sha2-nistp256': 'sha256',
  'ecdsa-sha2-nistp384': 'sha384',
  'ecdsa-sha2-nistp521': 'sha512',
};

/** Unlocks the key. The signer writes SSHSIG, the format of `ssh-keygen -Y sign`. */
export async function sshSigner({ privateKey, passphrase, fields }: SshSigning): Promise<Signer> {
  const { key, publicLine } = await loadPrivateKey(privateKey, passphrase, fields.key, fields.passphrase);
  const bits = key.asymmetricKeyDetails?.modulusLength;
  if (bits !== undefined && bits < minRsaBits) {
    const remedy = `Use Ed25519, ECDSA, or RSA of at least ${minRsaBits} bits.`;
    throw invalidOption(fields.key, `is an RSA key of ${bits} bits, too weak to sign commits`, remedy);
  }
  const [type = '', publicKey = ''] = publicLine.split(' ');
  const head = Buffer.concat([magic, uint32(formatVersion), strings(Buffer.from(publicKey, 'base64')), purpose]);
  return async (payload) => {
    const signed = Buffer.concat([magic, purpose, strings(createHash(hash).update(payload).digest())]);
    const body = Buffer.concat([head, strings(signatureOf(signed, key, type))]).toString('base64');
    return `-----BEGIN SSH SIGNATURE-----\n${body.replace(/.{1,70}/g, '$&\n')}-----END SSH SIGNATURE-----\n`;
  };
}

function signatureOf(data: Buffer, key: KeyObject, type: string): Buffer {
  if (type === 'ssh-ed25519') return strings(type, sign(null, data, key));
  if (type === 'ssh-rsa') return strings('rsa-sha2-512', sign('sha512', data, key));
  const pair = sign(ecdsaHashes[type], data, { key, dsaEncoding: 'ieee-p1363' });
  const half = pair.length / 2;
  return strings(type, strings(mpint(pair.subarray(0, half)), mpint(pair.subarray(half))));
}
