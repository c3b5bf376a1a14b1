import { mkdtemp, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { outputOf, startDaemon } from './processes.js';

export interface SshKey {
  readonly path: string;
  readonly text: string;
  /** `type base64` */
  readonly publicLine: string;
  /** `SHA256:…` */
  readonly fingerprint: string;
}

/** A key made by ssh-keygen in a new folder under `dir`. `args` are more of its arguments. */
export async function createSshKey(dir: string, type = 'ed25519', passphrase = '', ...args: string[]): Promise<SshKey> {
  const path = join(await mkdtemp(join(dir, 'key-')), 'key');
  const size = type === 'rsa' ? ['-b', '2048'] : [];
  await outputOf('ssh-keygen', ['-q', '-t', type, ...size, '-a', '2', '-C', '', '-N', passphrase, '-f', path, ...args]);
  const [, fingerprint = ''] = (await outputOf('ssh-keygen', ['-l', '-f', `${path}.pub`])).split(' ');
  const [text, publicLine] = await Promise.all([readFile(path, 'utf8'), readFile(`${path}.pub`, 'utf8')]);
  return { path, text, publicLine: publicLine.trim(), fingerprint };
}

/** An ssh-agent that holds one key. */
export async function startSshAgent(dir: string, key: SshKey): Promise<{ socket: string; stop(): Promise<void> }> {
  const home = await mkdtemp(join(dir, 'agent-'));
  const socket = join(home, 'socket');
  const agent = startDaemon('ssh-agent', ['-D', '-a', socket], { log: join(home, 'ssh-agent.log') });
  const env = { PATH: process.env.PATH, SSH_AUTH_SOCK: socket };
  await agent.until(() => outputOf('ssh-add', [key.path], { env }).then(() => true));
  return { socket, stop: agent.stop };
}
