import { type Key, type PrivateKey, SecretKeyPacket, SecretSubkeyPacket, type Subkey } from 'openpgp';
import { invalidOption } from '../../spec/problems.js';
import { type FluxstrapError, messageOf } from '../../support/errors.js';
import { firstLines } from '../../support/wording.js';
import { exportAdvice, ringError } from './gpg-ring.js';

export interface Choice {
  readonly key: PrivateKey;
  /** The primary key or subkey that signs, perhaps still locked. */
  readonly packet: SecretKeyPacket | SecretSubkeyPacket;
}

type Part = Key | Subkey;

const maxListed = 20;

/** As with gpg, a primary key stands for its newest subkey that can sign, and failing that for itself. */
export async function chooseKey(ring: readonly Key[], keyId: string | undefined): Promise<Choice> {
  if (!ring.some((key) => key.isPrivate())) throw ringError('holds only public keys', exportAdvice);
  const isNamed = (part: Part): boolean => keyId === undefined || keyId === idOf(part) || keyId === fingerprintOf(part);
  const obstacles: string[] = [];
  for (const key of ring) {
    const newestFirst = [...key.subkeys].reverse().sort((a, b) => +b.getCreationTime() - +a.getCreationTime());
    for (const part of isNamed(key) ? [...newestFirst, key] : newestFirst.filter(isNamed)) {
      const found = await examine(key, part);
      if (typeof found !== 'string') return found;
      obstacles.push(`${idOf(part)} ${found}.`);
    }
  }
  if (obstacles.length === 0) throw unknownId(ring, keyId);
  throw ringError(
    `holds no key that can sign${keyId === undefined ? '' : ` under the id ${keyId}`}`,
    'Use another key, or renew this one and export it again with gpg --export-secret-keys.',
    firstLines(obstacles, maxListed),
  );
}

export function idOf(part: Pick<Part, 'getKeyID'>): string {
  return part.getKeyID().toHex().toUpperCase();
}

function fingerprintOf(part: Part): string {
  return part.getFingerprint().toUpperCase();
}

/** The key that can sign, or the reason why there is none. */
async function examine(key: Key, part: Part): Promise<Choice | string> {
  try {
    await key.getSigningKey(part.getKeyID());
  } catch (error) {
    return reasonOf(messageOf(error));
  }
  const packet = part.keyPacket;
  const isSecret = packet instanceof SecretKeyPacket || packet instanceof SecretSubkeyPacket;
  if (!key.isPrivate() || !isSecret) return 'is a public key';
  return packet.isDummy() ? 'is a stub, whose secret is kept offline or on a smart card' : { key, packet };
}

/** OpenPGP.js reports the reason only in its message, with the innermost cause last. */
function reasonOf(message: string): string {
  if (/revoked/i.test(message)) return 'is revoked';
  if (/expired/i.test(message)) return 'has expired';
  const cause = message.split(': ').slice(1).at(-1);
  return cause === undefined ? 'is not meant for signing' : `cannot be used: ${cause.replace(/\.$/, '')}`;
}

function unknownId(ring: readonly Key[], keyId: string | undefined): FluxstrapError {
  const present = ring.map((key) => [idOf(key), ...key.subkeys.map((subkey) => `subkey ${idOf(subkey)}`)].join(', '));
  const remedy = 'Name one of these, or leave the id out.';
  const detail = `It holds:\n${firstLines(present, maxListed)}`;
  return invalidOption('git.gpgKeyId', `${keyId} is not in \`git.gpgKeyRing\``, remedy, detail);
}
