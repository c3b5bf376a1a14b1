import type { Committer, Signer } from '../git/types.js';
import type { Signing } from '../spec/signing.js';
import { untilAborted } from '../support/operation.js';
import type { GitRead } from './run.js';

/** Who makes our commits. Unlocks the signing key, so a run calls it once and before anything else. */
export async function committer({ spec, operation }: Pick<GitRead, 'spec' | 'operation'>): Promise<Committer> {
  const { author, signing } = spec.git;
  return { author, signer: signing && (await untilAborted(signerFor(signing), operation.signal)) };
}

async function signerFor(signing: Signing): Promise<Signer> {
  return signing.kind === 'gpg'
    ? (await import('../git/signing/gpg.js')).gpgSigner(signing)
    : (await import('../git/signing/ssh.js')).sshSigner(signing);
}
