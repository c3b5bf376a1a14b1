import type { ChildProcessWithoutNullStreams } from 'node:child_process';
// On Windows it also finds and starts .cmd and .bat files, as Go does. Elsewhere it is Node's own.
import spawn from 'cross-spawn';
import { FluxstrapError, systemCodeOf } from './errors.js';
import { cleanUp, cleanUpOnExit, hasProcessGroups } from './watchdog.js';

export interface ProgramOptions {
  readonly signal: AbortSignal;
  readonly cwd?: string | undefined;
  /** The child's whole environment. Secrets go here or in `input`, never in arguments. */
  readonly env?: NodeJS.ProcessEnv | undefined;
  readonly input?: string | Uint8Array | undefined;
  /** Keeps the input open. Called with the output once that ends in an empty line; gives the rest of the input. */
  readonly nextInput?: ((stdout: string) => Promise<string>) | undefined;
  /** Lets what the program started, such as a browser, live on once the program has ended by itself. */
  readonly sparesHelpers?: boolean;
  /** The default is 256. */
  readonly maxOutputMebibytes?: number;
  /** Kills the program after this long without output, if its standard error shows that it is stuck. */
  readonly idleTimeout?: IdleTimeout | undefined;
}

export interface IdleTimeout {
  readonly milliseconds: number;
  isWaiting(stderr: string): boolean;
}

export interface ProgramResult {
  /** The exit code, or -1 when a signal ended the program. */
  readonly status: number;
  /** Whether it was killed by the idle timeout. */
  readonly stalled: boolean;
  readonly stdout: Buffer;
  readonly stderr: string;
}

const packages = new Map([
  ['git', 'the package git'],
  ['ssh', 'the package openssh-client (openssh-clients on Fedora and RHEL)'],
]);

/** Runs a program without a shell. A failure of the program is a result; being unable to run it is an error. */
export function runProgram(command: string, args: readonly string[], options: ProgramOptions): Promise<ProgramResult> {
  const { signal, cwd, env, input, nextInput, sparesHelpers, idleTimeout, maxOutputMebibytes = 256 } = options;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    // Its own process group has no terminal to prompt on, and lets us end its helpers with it.
    const child = spawn(command, args, {
      cwd,
      env,
      detached: hasProcessGroups,
      windowsHide: true,
    }) as ChildProcessWithoutNullStreams;
    const group = child.pid ? { pid: child.pid } : undefined;
    const release = group && cleanUpOnExit(group);
    const stdout: Buffer[] = [];
    const stderr: Buffer[] = [];
    let outputBytes = 0;
    let failure: unknown;
    let stalled = false;

    const stop = (reason: unknown): void => {
      failure ??= reason;
      if (group) cleanUp(group);
      child.stdout.destroy();
      child.stderr.destroy();
    };
    const abort = (): void => stop(signal.reason);
    const giveUpIfWaiting = (): void => {
      stalled ||= idleTimeout?.isWaiting(Buffer.concat(stderr).toString()) ?? false;
      if (stalled) stop(undefined);
    };
    const silence = idleTimeout && setTimeout(giveUpIfWaiting, idleTimeout.milliseconds);
    const collectInto = (chunks: Buffer[]) => (chunk: Buffer) => {
      silence?.refresh();
      chunks.push(chunk);
      outputBytes += chunk.length;
      if (outputBytes > maxOutputMebibytes * 1024 * 1024) {
        stop(
          new FluxstrapError('invalid-input', { summary: `${command} printed more than ${maxOutputMebibytes} MiB` }),
        );
      }
    };

    signal.addEventListener('abort', abort, { once: true });
    child.stdout.on('data', collectInto(stdout));
    child.stderr.on('data', collectInto(stderr));
    // A program that exits without reading its input explains itself through its status.
    child.stdin.on('error', () => {});
    if (nextInput) converse(child, input, nextInput).catch(stop);
    else child.stdin.end(input);
    child.on('error', (error) => {
      failure ??= cannotRun(command, error);
    });
    child.on('close', (status) => {
      signal.removeEventListener('abort', abort);
      clearTimeout(silence);
      if (group && hasProcessGroups && !sparesHelpers) cleanUp(group);
      release?.();
      if (failure) return reject(failure);
      const printed = { stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString() };
      resolve({ status: status ?? -1, stalled, ...printed });
    });
  });
}

async function converse(
  { stdin, stdout }: ChildProcessWithoutNullStreams,
  input: ProgramOptions['input'],
  nextInput: (stdout: string) => Promise<string>,
): Promise<void> {
  stdin.write(input ?? '');
  const printed = await new Promise<string>((resolve) => {
    const chunks: Buffer[] = [];
    let ending = '\n';
    stdout.on('data', function collect(chunk: Buffer): void {
      chunks.push(chunk);
      ending = (ending + chunk.subarray(-2).toString('latin1')).slice(-2);
      if (ending !== '\n\n') return;
      stdout.off('data', collect);
      resolve(Buffer.concat(chunks).toString());
    });
  });
  stdin.end(await nextInput(printed));
}

function cannotRun(command: string, cause: Error): FluxstrapError {
  const explanation =
    systemCodeOf(cause) === 'ENOENT'
      ? {
          summary: `The program ${command} was not found`,
          remedy: `Install ${packages.get(command) ?? 'it'}, and put it on PATH.`,
        }
      : { summary: `The program ${command} could not be started`, detail: cause.message };
  return new FluxstrapError('missing-program', explanation, { cause });
}
