import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import coerce from 'semver/functions/coerce.js';
import gte from 'semver/functions/gte.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { type ProgramOptions, type ProgramResult, runProgram } from '../support/program.js';
import { checkDiskSpace } from './disk-space.js';
import { faultOf } from './fault.js';
import { openHttpTransport } from './http-transport.js';
import { damaged } from './objects/object.js';
import { openSshTransport } from './ssh/transport.js';
import type { Answer, Direction, GitConfig, Transport } from './transport.js';
import { emptyConfigFile } from './transport.js';
import type { Remote } from './types.js';
import { inheritedEnvironment } from './user-settings.js';

export interface Command {
  /** The arguments must name the remote `origin`. */
  readonly args: readonly string[];
  readonly access: Direction;
  readonly gitDir: string;
  readonly config?: GitConfig;
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: string;
  readonly nextInput?: ProgramOptions['nextInput'];
  /** Finds the failure in the output of a command that exits with 0 even when it fails. */
  readonly failureIn?: (stdout: string) => string | undefined;
}

const maxRedirects = 5;
const isolation: NodeJS.ProcessEnv = {
  LC_ALL: 'C',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_TERMINAL_PROMPT: '0',
  // Empty, not unset: Git would fall back on SSH_ASKPASS.
  GIT_ASKPASS: '',
  GIT_NO_LAZY_FETCH: '1',
};

/** Runs the Git commands that talk to one remote. */
export class GitClient {
  readonly #remote: Remote;
  readonly #transport: Transport;
  #url: string;
  #reachedBefore = false;

  /** `folder` must be private. It and `signal` must stay valid while the client is in use. */
  static async open(remote: Remote, folder: string, signal: AbortSignal): Promise<GitClient> {
    const checking = checkGitVersion(folder, signal);
    const { login } = remote;
    const opening =
      login.kind === 'ssh' ? openSshTransport(remote, login, signal) : openHttpTransport(remote, login, folder, signal);
    // Both run at once. A missing or old git would also make the transport fail, so its error comes first.
    await Promise.allSettled([checking, opening]);
    await checking;
    return new GitClient(remote, await opening);
  }

  private constructor(remote: Remote, transport: Transport) {
    this.#remote = remote;
    this.#transport = transport;
    this.#url = remote.url;
  }

  /** Returns the command's output, or throws a GitFault. */
  async run(command: Command, { signal, report }: Operation): Promise<string> {
    const { args, access, gitDir, input, nextInput, failureIn } = command;
    const transport = this.#transport;
    const { files, idleTimeout } = transport;
    for (const [name, text] of Object.entries({ ...files, [emptyConfigFile]: '' })) {
      await writeFile(join(gitDir, name), text, { mode: 0o600 });
    }
    for (let redirects = 0; ; ) {
      const url = this.#url;
      const started = performance.now();
      const env = this.#envFor(command, url);
      const result = await runProgram('git', args, { signal, cwd: gitDir, env, input, nextInput, idleTimeout });
      const took = Math.round(performance.now() - started);
      report({ type: 'debug', message: `git ${args.join(' ')} (${url}): status ${result.status} after ${took}ms` });
      const stdout = result.stdout.toString();
      // Without output, the command never got as far as the server's refs, and its errors say why.
      const verdict = stdout || result.status === 0 ? failureIn?.(stdout) : undefined;
      if (result.status === 0 && !verdict) {
        this.#reachedBefore = true;
        return stdout;
      }

      const outcome = failureIn || access === 'read' ? (verdict ?? '') : stdout;
      const answer = result.stalled ? stalledConnection(result) : transport.answerIn(`${result.stderr}\n${outcome}`);
      if (access === 'read') await checkDiskSpace(answer.text, gitDir, env.GIT_OBJECT_DIRECTORY);
      const target = redirectTarget(url, answer.location);
      if (target && redirects++ < maxRedirects && sharesLogin(new URL(url), target)) {
        this.#url = target.href;
        continue;
      }
      const text = target ? `${answer.text}\nIt redirects to ${target.href}` : answer.text;
      const exchange = { url: this.#remote.url, access, transport, reachedBefore: this.#reachedBefore };
      throw faultOf({ ...answer, text }, exchange);
    }
  }

  /** Runs a command that needs no server, and returns its output. */
  async runLocally(command: Pick<Command, 'args' | 'gitDir' | 'env' | 'input'>, signal: AbortSignal): Promise<Buffer> {
    const { args, gitDir, input } = command;
    await writeFile(join(gitDir, emptyConfigFile), '');
    const env = isolatedEnvironment(gitDir, command.env);
    const { status, stdout, stderr } = await runProgram('git', args, { signal, cwd: gitDir, env, input });
    if (status !== 0) throw damaged(stderr.trim());
    return stdout;
  }

  #envFor(command: Command, url: string): NodeJS.ProcessEnv {
    const config = Object.entries({ 'remote.origin.url': url, ...this.#transport.configFor(url), ...command.config });
    const env = isolatedEnvironment(command.gitDir, { ...this.#transport.env, ...command.env });
    env.GIT_CONFIG_COUNT = String(config.length);
    for (const [index, [key, value]] of config.entries()) {
      env[`GIT_CONFIG_KEY_${index}`] = key;
      env[`GIT_CONFIG_VALUE_${index}`] = value;
    }
    return env;
  }
}

function isolatedEnvironment(gitDir: string, added: NodeJS.ProcessEnv | undefined): NodeJS.ProcessEnv {
  const paths = { GIT_DIR: gitDir, GIT_CONFIG_GLOBAL: join(gitDir, emptyConfigFile) };
  return { ...inheritedEnvironment(), ...isolation, ...added, ...paths };
}

/** A server that accepted the connection exists, so the stall counts as transient and gets more attempts. */
function stalledConnection({ stderr }: ProgramResult): Answer {
  const accepted = /== Info: (Connected to|ALPN|TLS|SSL)/.test(stderr);
  return { text: 'The connection stalled while it was being set up.', kind: accepted ? 'transient' : 'unreachable' };
}

/** The repository, or else the page, that a redirect points to; without any login or query that it carries. */
function redirectTarget(url: string, location: string | undefined): URL | undefined {
  const requested = `${url.replace(/\/$/, '')}/info/refs`;
  if (!location || !URL.canParse(location, requested)) return undefined;
  const { protocol, host, pathname } = new URL(location, requested);
  return /^https?:$/.test(protocol)
    ? new URL(`${protocol}//${host}${pathname.replace(/\/info\/refs$/, '')}`)
    : undefined;
}

/** Whether the login may follow a redirect: to a renamed repository on the same server, or from HTTP to HTTPS. */
function sharesLogin(from: URL, to: URL): boolean {
  return from.origin === to.origin || (from.host === to.host && to.protocol === 'https:');
}

/** Returns the version. No older Git has been tried, and one before 2.32 would silently ignore our settings. */
export async function checkGitVersion(folder: string, signal: AbortSignal): Promise<string> {
  const { stdout, stderr } = await runProgram('git', ['version'], { signal, cwd: folder, env: inheritedEnvironment() });
  const [version = ''] = /\d+\.\d+\S*/.exec(stdout.toString()) ?? [];
  // `coerce` drops a vendor's suffix, as in 2.45.1.windows.1.
  if (gte(coerce(version) ?? '0.0.0', '2.34.0')) return version;
  throw new FluxstrapError('missing-program', {
    summary: 'The git on PATH is too old, or does not run',
    detail: `${stdout}${stderr}`.trim(),
    remedy: 'Install Git 2.34 or newer.',
  });
}
