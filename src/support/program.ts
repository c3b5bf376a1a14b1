import { spawn } from 'node:child_process';
import { FluxstrapError, systemCodeOf } from './errors.js';

export interface ProgramOptions {
  readonly signal: AbortSignal;
  readonly cwd?: string | undefined;
  /** The child's whole environment. Secrets go here or in `input`, never in arguments. */
  readonly env?: NodeJS.ProcessEnv | undefined;
  readonly input?: string | Uint8Array | undefined;
}

export interface ProgramResult {
  /** The exit code, or -1 when a signal ended the program. */
  readonly status: number;
  readonly stdout: Buffer;
  readonly stderr: string;
}

const mostOutputBytes = 256 * 1024 * 1024;

/** Runs a program without a shell. A failure of the program is a result; being unable to run it is an error. */
export function runProgram(command: string, args: readonly string[], options: ProgramOptions): Promise<ProgramResult> {
  const { signal, cwd, env, input } = options;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // Its own process group has no terminal to prompt on, and lets us end its helpers with it.
    const grouped = process.platform !== 'win32';
    const child = spawn(command, args, { cwd, env, detached: grouped, windowsHide: true });
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    let outputBytes = 0;
    let failure: unknown;

    const stop = (reason: unknown): void => {
      failure ??= reason;
      try {
        if (child.pid) process.kill(grouped ? -child.pid : child.pid, 'SIGKILL');
      } catch {
        // It has ended already.
      }
      child.stdout.destroy();
      child.stderr.destroy();
    };
    const abort = (): void => stop(signal.reason);
    const collectInto = (chunks: Buffer[]) => (chunk: Buffer) => {
      chunks.push(chunk);
      outputBytes += chunk.length;
      if (outputBytes > mostOutputBytes) {
        stop(new FluxstrapError('invalid-input', { summary: `${command} printed more than 256 MiB` }));
      }
    };

    signal.addEventListener('abort', abort, { once: true });
    child.stdout.on('data', collectInto(stdout));
    child.stderr.on('data', collectInto(stderr));
    // A program that exits without reading its input explains itself through its status.
    child.stdin.on('error', () => {});
    child.stdin.end(input);
    child.on('error', (error) => {
      failure ??= cannotRun(command, error);
    });
    child.on('close', (status) => {
      signal.removeEventListener('abort', abort);
      if (failure) reject(failure);
      else resolve({ status: status ?? -1, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString() });
    });
  });
}

function cannotRun(command: string, cause: Error): FluxstrapError {
  const explanation =
    systemCodeOf(cause) === 'ENOENT'
      ? { summary: `The program ${command} was not found`, remedy: 'Install it, and put it on PATH.' }
      : { summary: `The program ${command} could not be started`, detail: cause.message };
  return new FluxstrapError('missing-program', explanation, { cause });
}
