import { type Flags, option } from './command.js';

export const signingFlags: Flags = {
  'gpg-key-ring': option('git.gpgKeyRing'),
  'gpg-passphrase': option('git.gpgPassphrase'),
  'gpg-key-id': option('git.gpgKeyId'),
};
