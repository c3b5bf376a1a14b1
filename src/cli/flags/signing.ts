import { type Flags, option } from '../command.js';

export const signingFlags: Flags = {
  'gpg-key-ring': option('git.gpgKeyRing'),
  'gpg-passphrase': option('git.gpgPassphrase'),
  'gpg-key-id': option('git.gpgKeyId'),
  'ssh-signing-key-file': option('git.sshSigningKey', { isFile: true }),
  'ssh-signing-password': option('git.sshSigningPassword'),
  'ssh-signing-passphrase': option('git.sshSigningPassword', { doc: 'Another name for --ssh-signing-password.' }),
  'ssh-signing-reuse-private-key': option('git.sshSigningReusePrivateKey'),
};
