import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { hostOf } from '../../support/address.js';
import { FluxstrapError } from '../../support/errors.js';
import { runProgram } from '../../support/program.js';
import type { HostKey } from '../types.js';
import { hostName, keysFor } from './known-hosts.js';

/** The user's effective SSH configuration for one server. */
export class UserConfig {
  readonly #lines: readonly string[];

  static async read(url: URL, signal: AbortSignal): Promise<UserConfig> {
    const args = ['-G', ...destinationOf(url)];
    const { status, stdout, stderr } = await runProgram('ssh', args, { signal });
    if (status === 0) return new UserConfig(stdout.toString().split(/\r?\n/));
    throw new FluxstrapError('git', {
      summary: 'ssh could not read its configuration',
      detail: stderr.trim(),
      remedy: `Correct it; "ssh ${args.join(' ')}" shows the same fault.`,
    });
  }

  private constructor(lines: readonly string[]) {
    this.#lines = lines;
  }

  /** `name` is in lower case. */
  get(name: string): string | undefined {
    const [value] = this.#all(name);
    return value === 'none' ? undefined : value;
  }

  get host(): string {
    return this.get('hostname') ?? '';
  }

  get port(): number {
    return Number(this.get('port'));
  }

  /** What the user's own known_hosts files hold for the server. */
  async knownKeys(): Promise<HostKey[]> {
    const paths = ['userknownhostsfile', 'globalknownhostsfile'].flatMap((name) => possiblePaths(this.get(name) ?? ''));
    const texts = await Promise.all(paths.map((path) => readFile(expandHome(path), 'utf8').catch(() => '')));
    return keysFor(texts.join('\n'), this.get('hostkeyalias') ?? hostName(this.host, this.port));
  }

  /** Descriptions of the keys that ssh would offer by default, for messages. */
  async describeKeys(signal: AbortSignal): Promise<string[]> {
    const [agent = 'SSH_AUTH_SOCK'] = this.#all('identityagent');
    const socket = /^(\$|SSH_AUTH_SOCK$)/.test(agent) ? process.env[agent.replace('$', '')] : expandHome(agent);
    const env = { ...process.env, SSH_AUTH_SOCK: socket };
    const listing = socket && (await runProgram('ssh-add', ['-l'], { signal, env }).catch(() => undefined));
    const fingerprints = (listing ? listing.stdout.toString() : '').match(/SHA256:\S+/g) ?? [];
    const files = this.#all('identityfile').filter((path) => existsSync(expandHome(path)));
    return [...fingerprints.map((fingerprint) => `${fingerprint} from the agent`), ...files];
  }

  #all(name: string): string[] {
    return this.#lines.filter((line) => line.startsWith(`${name} `)).map((line) => line.slice(name.length + 1));
  }
}

/** The last arguments of an ssh command. If the URL has no port, the user's configuration sets it. */
export function destinationOf(url: URL): string[] {
  return [...(url.port ? ['-p', url.port] : []), '-l', decodeURIComponent(url.username), '--', hostOf(url)];
}

/** `ssh -G` joins paths with spaces and quotes none, so any run of words may be a path. */
function possiblePaths(list: string): string[] {
  const words = list.split(' ');
  return words.flatMap((_, start) =>
    words.slice(start).map((_, length) => words.slice(start, start + length + 1).join(' ')),
  );
}

/** ssh takes the home folder from the account, and not from HOME. */
function expandHome(path: string): string {
  return path.replace(/^~(?=\/)/, () => userInfo().homedir);
}
