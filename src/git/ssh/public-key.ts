import { createHash, type KeyObject } from 'node:crypto';
import { mpint, strings } from './wire.js';

export const curves = [
  { ssh: 'nistp256', jwk: 'P-256', bytes: 32 },
  { ssh: 'nistp384', jwk: 'P-384', bytes: 48 },
  { ssh: 'nistp521', jwk: 'P-521', bytes: 66 },
] as const;

/** `type base64`, as in authorized_keys. */
export function publicLineOf(key: KeyObject): string {
  const [type, ...parts] = publicParts(key);
  return `${type} ${strings(type, ...parts).toString('base64')}`;
}

/** `type SHA256:…`, with the digest that ssh-keygen -l and Git hosts show. */
export function fingerprintOf(publicLine: string): string {
  const [type, blob = ''] = publicLine.split(' ');
  return `${type} SHA256:${createHash('sha256').update(blob, 'base64').digest('base64').replace(/=+$/, '')}`;
}

function publicParts(key: KeyObject): [string, ...(string | Buffer)[]] {
  const { kty, crv, e, n, x, y } = key.export({ format: 'jwk' });
  const bytes = (text = ''): Buffer => Buffer.from(text, 'base64url');
  if (kty === 'RSA') return ['ssh-rsa', mpint(bytes(e)), mpint(bytes(n))];
  if (crv === 'Ed25519') return ['ssh-ed25519', bytes(x)];
  const curve = curves.find(({ jwk }) => jwk === crv);
  if (!curve) throw new Error(`SSH has no keys on the curve ${crv}`);
  return [`ecdsa-sha2-${curve.ssh}`, curve.ssh, Buffer.concat([Buffer.from([4]), bytes(x), bytes(y)])];
}
