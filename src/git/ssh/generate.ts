import { generateKeyPair, type KeyObject } from 'node:crypto';
import { promisify } from 'node:util';
import type { KeyRecipe } from '../../spec/git-access.js';
import { type PrivateKey, plainText } from './keys.js';
import { publicLineOf } from './public-key.js';

export async function generateKey(recipe: KeyRecipe): Promise<PrivateKey> {
  const { privateKey: key } = await generatePair(recipe);
  return { key, publicLine: publicLineOf(key), forFlux: { identity: plainText(key) } };
}

function generatePair({ algorithm, curve = 'p384', bits = 2048 }: KeyRecipe): Promise<{ privateKey: KeyObject }> {
  const generate = promisify(generateKeyPair);
  if (algorithm === 'rsa') return generate('rsa', { modulusLength: bits });
  if (algorithm === 'ed25519') return generate('ed25519', {});
  return generate('ec', { namedCurve: curve.replace('p', 'P-') });
}
