import type { Explanation } from '../support/errors.js';
import { secretLine, tidyLine } from './checks.js';
import type { Fields, Filled } from './field.js';
import { problem } from './problems.js';

export const signingFields = {
  gpgKeyRing: { type: 'string', doc: 'The GPG key ring to sign commits with.' },
  gpgPassphrase: { ...secretLine, doc: 'The passphrase of the GPG key.' },
  gpgKeyId: { type: 'string', tidy: tidyLine, doc: 'Which key of the ring to sign with; the first if unset.' },
} as const satisfies Fields;

type SigningOptions = Filled<typeof signingFields>;

export interface Signing {
  readonly keyRing: string;
}

export function signingConflicts(options: SigningOptions): Explanation[] {
  const given = (['gpgKeyRing', 'gpgKeyId', 'gpgPassphrase'] as const).filter((name) => options[name] !== undefined);
  return given.map((name) => problem(`git.${name}`, 'needs commit signing, which this version does not support'));
}

export function resolveSigning({ gpgKeyRing }: SigningOptions): Signing | undefined {
  return gpgKeyRing === undefined ? undefined : { keyRing: gpgKeyRing };
}
