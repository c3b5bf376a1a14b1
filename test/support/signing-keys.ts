import { appendFile, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { outputOf } from '../lab/processes.js';
import { gitEnvironment, type Repository } from '../lab/repository.js';

interface GpgKeyOptions {
  readonly algorithm?: string;
  readonly usage?: 'sign' | 'cert';
  readonly passphrase?: string;
  /** Oldest first. */
  readonly subkeys?: readonly ('sign' | 'encr' | 'expired')[];
  readonly expired?: boolean;
}

/** Keys made by the real gpg and ssh-keygen in a home of their own, and git's verdict on what they signed. */
export function useSigningKeys() {
  let home = '';
  let count = 0;
  const env = () => ({ ...gitEnvironment(), HOME: home, GNUPGHOME: home });
  const newPath = () => join(home, `file-${++count}`);
  const gpg = (args: string[], passphrase = '') =>
    outputOf('gpg', ['--batch', '--pinentry-mode=loopback', '--passphrase-fd=0', ...args], {
      env: env(),
      input: `${passphrase}\n`,
    });
  beforeAll(async () => {
    home = await mkdtemp(join(tmpdir(), 'keys-'));
    // The agent would otherwise spend a measured time on each use of a passphrase.
    await writeFile(join(home, 'gpg-agent.conf'), 's2k-count 65536\n');
  });
  afterAll(async () => {
    await outputOf('gpgconf', ['--homedir', home, '--kill', 'gpg-agent'], { env: env() });
    await rm(home, { recursive: true, force: true, maxRetries: 3 });
  });

  async function gpgKey({
    algorithm = 'ed25519',
    usage = 'sign',
    passphrase,
    subkeys = [],
    expired,
  }: GpgKeyOptions = {}) {
    const user = `signer-${++count}@example.com`;
    const onDay = (day: number) => `--faked-system-time=2020010${day}T000000!`;
    await gpg([onDay(1), '--quick-generate-key', user, algorithm, usage, expired ? '1d' : 'never'], passphrase);
    const fingerprints = async () =>
      (await gpg(['--with-colons', '--list-keys', `=${user}`])).match(/(?<=^fpr:+)\w+/gm) ?? [];
    const [fingerprint = ''] = await fingerprints();
    for (const [index, kind] of subkeys.entries()) {
      const traits = {
        sign: [algorithm, 'sign', 'never'],
        expired: [algorithm, 'sign', '1d'],
        encr: ['cv25519', 'encr'],
      };
      await gpg([onDay(index + 2), '--quick-add-key', fingerprint, ...traits[kind]], passphrase);
    }
    const save = async (...flags: string[]) => {
      const path = newPath();
      await gpg(['--output', path, ...flags, fingerprint], passphrase);
      return path;
    };
    return {
      fingerprint,
      subkeys: (await fingerprints()).slice(1),
      /** Exports with these flags, and gives the path. */
      save,
      binary: () => save('--export-secret-keys'),
      armoured: async () => readFile(await save('--armor', '--export-secret-keys'), 'utf8'),
      async revoke() {
        const certificate = await readFile(join(home, 'openpgp-revocs.d', `${fingerprint}.rev`), 'utf8');
        await gpg(['--import', await file(certificate.replace(':-----BEGIN', '-----BEGIN'))]);
      },
    };
  }

  async function sshKey(flags: readonly string[], passphrase = '') {
    const path = newPath();
    await outputOf('ssh-keygen', ['-q', '-f', path, '-N', passphrase, ...flags], { env: env() });
    await appendFile(join(home, 'allowed-signers'), `flux namespaces="git" ${await readFile(`${path}.pub`, 'utf8')}`);
    const [, fingerprint] = (await outputOf('ssh-keygen', ['-l', '-f', `${path}.pub`], { env: env() })).split(' ');
    return { path, fingerprint, text: await readFile(path, 'utf8') };
  }

  async function file(content: string | Uint8Array) {
    const path = newPath();
    await writeFile(path, content);
    return path;
  }

  /** The fingerprint of the key that signed. Throws unless `git verify-commit` accepts the signature. */
  async function signerOf(repository: Repository, commit = 'main') {
    const settings = ['--git-dir', repository.dir, '-c', `gpg.ssh.allowedSignersFile=${join(home, 'allowed-signers')}`];
    await outputOf('git', [...settings, 'verify-commit', commit], { env: env() });
    return (await outputOf('git', [...settings, 'log', '-1', '--format=%GF', commit], { env: env() })).trim();
  }

  return { gpgKey, sshKey, file, signerOf, home: () => home };
}
