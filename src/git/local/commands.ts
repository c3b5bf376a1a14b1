import { cp, mkdir, readdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { FluxstrapError } from '../../support/errors.js';
import type { ProgramResult } from '../../support/program.js';
import { runProgram } from '../../support/program.js';
import { readIfReadable } from '../../support/text-file.js';

/** Runs git for a checkout of this machine, without changing it and without running any of its programs. */

export interface LocalGit {
  /** The top of the working tree. */
  readonly top: string;
  /** A query of the checkout itself. Undefined if git fails. */
  ask(...args: string[]): Promise<string | undefined>;
  /** A command in a scratch repository, which can read the checkout's objects. */
  run(args: readonly string[], options?: RunOptions): Promise<ProgramResult>;
  /** The same, for a command that must succeed. */
  output(args: readonly string[], options?: RunOptions): Promise<Buffer>;
}

interface RunOptions {
  readonly input?: string | Buffer;
  /** Lets the command see the working tree, and a copy of the index. */
  readonly withWorkTree?: boolean;
}

/**
 * A request can set attributes, but filters, merge drivers and hooks must be defined in a configuration. The scratch
 * repository has none, and takes all the objects that a merge writes.
 */
export async function openLocalGit(folder: string, scratch: string, signal: AbortSignal): Promise<LocalGit> {
  const query = (args: readonly string[]): Promise<ProgramResult> =>
    runProgram('git', ['-C', folder, ...args], { signal });
  const places = ['objects', 'shallow', 'index', 'info/exclude'].flatMap((name) => ['--git-path', name]);
  const found = await query([
    'rev-parse',
    '--path-format=absolute',
    '--show-toplevel',
    '--show-object-format',
    ...places,
  ]);
  if (found.status !== 0) {
    const remedy = 'Run it in a checkout of the repository.';
    throw new FluxstrapError('git', {
      summary: `${resolve(folder)} is not in a Git checkout`,
      detail: found.stderr.trim(),
      remedy,
    });
  }
  const [top = '', format, objects, shallow = '', index = '', exclude = ''] = found.stdout.toString().split('\n');
  await Promise.all(['refs', 'objects/info', 'info'].map((name) => mkdir(join(scratch, name), { recursive: true })));
  await Promise.all([
    writeFile(join(scratch, 'HEAD'), 'ref: refs/heads/unused\n'),
    writeFile(
      join(scratch, 'config'),
      `[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = ${format}\n`,
    ),
    writeFile(join(scratch, 'objects/info/alternates'), `${objects}\n`),
    writeFile(join(scratch, 'shallow'), readIfReadable(shallow)),
    writeFile(join(scratch, 'info/exclude'), readIfReadable(exclude)),
  ]);
  const { PATH, PATHEXT, SystemRoot, HOME, XDG_CONFIG_HOME } = process.env;
  const identity = ['AUTHOR', 'COMMITTER'].flatMap((role) => [`GIT_${role}_NAME`, `GIT_${role}_EMAIL`]);
  const env = {
    ...{ PATH, PATHEXT, SystemRoot, HOME, XDG_CONFIG_HOME, LC_ALL: 'C', GIT_DIR: scratch },
    ...{ GIT_CONFIG_NOSYSTEM: '1', GIT_CONFIG_GLOBAL: join(scratch, 'no-config') },
    ...Object.fromEntries(identity.map((name) => [name, 'fluxstrap'])),
  };
  const ask: LocalGit['ask'] = async (...args) => {
    const { status, stdout } = await query(args);
    return status === 0 ? stdout.toString().trim() : undefined;
  };
  const prepareWorkTree = async (): Promise<string[]> => {
    // Git trusts an entry only if its file is older than the index, so the copy keeps its time.
    const names = (await readdir(dirname(index))).filter((name) => /^(index$|sharedindex\.)/.test(name));
    await Promise.all(
      names.map((name) => cp(join(dirname(index), name), join(scratch, name), { preserveTimestamps: true })),
    );
    const settings = await ask('config', '--get-regexp', '^core\\.(autocrlf|eol|symlinks|filemode|excludesfile)$');
    return (settings?.split('\n') ?? []).flatMap((line) => ['-c', line.replace(' ', '=')]);
  };
  let workTree: Promise<string[]> | undefined;
  const run: LocalGit['run'] = async (args, { input, withWorkTree } = {}) => {
    if (!withWorkTree) return runProgram('git', ['--bare', ...args], { signal, env, input, cwd: scratch });
    workTree ??= prepareWorkTree();
    return runProgram('git', [...(await workTree), '--work-tree=.', ...args], { signal, env, input, cwd: top });
  };
  const output: LocalGit['output'] = async (args, options) => {
    const { status, stdout, stderr } = await run(args, options);
    if (status === 0) return stdout;
    throw new FluxstrapError('git', { summary: `git ${args[0]} failed in ${top}`, detail: stderr.trim() });
  };
  return { top, ask, run, output };
}
