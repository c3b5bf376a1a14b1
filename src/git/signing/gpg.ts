import { createMessage, sign } from 'openpgp';
import type { GpgSigning } from '../../spec/signing.js';
import { FluxstrapError, messageOf } from '../../support/errors.js';
import type { Signer } from '../types.js';
import { type Choice, chooseKey, idOf } from './gpg-choice.js';
import { exportAdvice, readRing, ringError } from './gpg-ring.js';

/** Reads, chooses and unlocks the key. The signer keeps it, in memory only. */
export async function gpgSigner({ keyRing, keyId, passphrase }: GpgSigning): Promise<Signer> {
  const { key, packet } = await chooseKey(await readRing(keyRing), keyId);
  const unusable = (error: unknown): never => {
    if (error instanceof FluxstrapError) throw error;
    throw ringError(`cannot sign with the key ${idOf(packet)}`, exportAdvice, messageOf(error));
  };
  await unlock(packet, passphrase).catch(unusable);
  return async (payload) => {
    const message = await createMessage({ binary: payload });
    return sign({ message, signingKeys: key, signingKeyIDs: packet.getKeyID(), detached: true }).catch(unusable);
  };
}

/** Only the part that signs is unlocked: the others may be stubs, or have other passphrases. */
async function unlock(packet: Choice['packet'], passphrase: string | undefined): Promise<void> {
  const field = 'git.gpgPassphrase';
  const refuse = (summary: string, remedy: string): FluxstrapError =>
    new FluxstrapError('invalid-input', { field, summary, remedy });
  if (!packet.isDecrypted()) {
    if (passphrase === undefined) throw refuse(`The GPG key ${idOf(packet)} has a passphrase`, `Set \`${field}\`.`);
    await packet.decrypt(passphrase).catch((error: unknown) => {
      if (!/incorrect key passphrase/i.test(messageOf(error))) throw error;
      throw refuse(`\`${field}\` does not unlock the GPG key ${idOf(packet)}`, 'Check it, and `git.gpgKeyId`.');
    });
  }
  // A damaged secret would make signatures that nobody can verify.
  await packet.validate();
}
