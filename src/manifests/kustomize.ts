import { realpath } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import { FluxstrapError, systemCodeOf } from '../support/errors.js';
import { executablePath } from '../support/executable.js';
import type { Operation } from '../support/operation.js';
import { type ProgramOptions, type ProgramResult, runProgram } from '../support/program.js';
import { diskError, reportsFullDisk, withScratch } from '../support/scratch.js';
import { createSlots } from '../support/slots.js';
import { nameOf, writeFiles } from './files.js';

/** How kustomize may fetch remote bases: with the user's logins, without any as Flux does, or not at all. */
export type RemoteBases = 'as-user' | 'anonymously' | 'never';

interface Build {
  readonly remoteBases?: RemoteBases | undefined;
  /** For messages. */
  readonly folder: string;
  readonly args: readonly string[];
  readonly scratch: string;
  /** Rewrites the paths in kustomize's messages. */
  readonly shorten?: (words: string) => string;
}

/** A process takes about 60 MB, and Terraform may ask for hundreds of builds at once. */
export const withRenderSlot = createSlots(Math.min(16, availableParallelism()));

/** What the real kustomize prints for `folder`, given only these files of the repository. */
export function runKustomize(
  contents: ReadonlyMap<string, Buffer>,
  folder: string,
  operation: Operation,
  remoteBases?: RemoteBases,
): Promise<string> {
  const build = async (scratch: string): Promise<string> => {
    // kustomize resolves symlinks in the paths that it reports.
    const root = join(await realpath(scratch), 'repository');
    await writeFiles(root, contents);
    const shorten = (words: string): string => words.replaceAll(`${root}${sep}`, '').replaceAll(root, '.');
    return printBuild({ folder, args: [join(root, folder)], scratch, shorten, remoteBases }, operation);
  };
  return withRenderSlot(operation.signal, () => withScratch(build));
}

/** What the real kustomize prints for a folder of this machine, unsorted as the flux CLI leaves it. */
export function runKustomizeInPlace(folder: string, operation: Operation): Promise<string> {
  const args = ['--reorder=none', resolve(folder)];
  return withRenderSlot(operation.signal, () =>
    withScratch((scratch) => printBuild({ folder, args, scratch }, operation)),
  );
}

async function printBuild(
  { folder, args, scratch, shorten, remoteBases = 'as-user' }: Build,
  operation: Operation,
): Promise<string> {
  const { signal, report } = operation;
  const options = { signal, env: remoteBases === 'as-user' ? environment(scratch) : anonymousEnvironment(scratch) };
  const allArgs = ['--load-restrictor=LoadRestrictionsNone', ...args];
  const { status, stdout, stderr } = await runFirstFound(allArgs, folder, options);
  const words = (shorten?.(stderr) ?? stderr).trim();
  // Remote bases are cloned into the scratch folder. A full disk there is not an error in the user's files.
  if (status !== 0 && reportsFullDisk(words)) throw diskError(words);
  if (status !== 0) {
    throw new FluxstrapError('manifests', {
      summary: `kustomize cannot build ${nameOf(folder)}`,
      detail: words.replace(/^(?:# Warning: |Flag --reorder ).*\n/gm, '').replace(/^error: /im, ''),
      remedy: 'Correct the kustomization, or the files that it refers to.',
    });
  }
  if (words) report({ type: 'debug', message: `kustomize: ${words}` });
  return stdout.toString();
}

/** No flag enables plugins or Helm, so a build cannot run the repository's programs. */
async function runFirstFound(args: readonly string[], folder: string, options: ProgramOptions): Promise<ProgramResult> {
  const candidates = [
    [join(dirname(executablePath()), 'kustomize'), 'build'],
    ['kustomize', 'build'],
    ['kubectl', 'kustomize'],
  ] as const;
  for (const [command, verb] of candidates) {
    try {
      return await runProgram(command, [verb, ...args], options);
    } catch (error) {
      if (!(error instanceof FluxstrapError) || systemCodeOf(error.cause) !== 'ENOENT') throw error;
    }
  }
  throw new MissingKustomize('missing-program', {
    summary: `Building ${nameOf(folder)} needs kustomize, and neither kustomize nor kubectl was found`,
    detail: 'Its kustomization does more than list plain files, or they use YAML that kustomize reads in its own way.',
    remedy: 'Install one of the two, and put it on PATH.',
  });
}

/** Remote bases need the user's Git and proxy settings, and their clones should go with the scratch folder. */
function environment(scratch: string): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('KUSTOMIZE_'));
  return { ...Object.fromEntries(inherited), TMPDIR: scratch, GIT_TERMINAL_PROMPT: '0' };
}

function anonymousEnvironment(scratch: string): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) =>
    /^(PATH|PATHEXT|SystemRoot|SSL_CERT_\w+|\w+_proxy)$/i.test(name),
  );
  const git = { GIT_TERMINAL_PROMPT: '0', GIT_CONFIG_NOSYSTEM: '1', GIT_ALLOW_PROTOCOL: 'https:http' };
  return { ...Object.fromEntries(kept), ...git, HOME: scratch, TMPDIR: scratch };
}

export class MissingKustomize extends FluxstrapError {}
