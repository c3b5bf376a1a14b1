import { chmod, copyFile, mkdir, mkdtemp, realpath, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { outputOf, type RunResult, startProgram } from './processes.js';
import { program } from './programs.js';

export interface BareRoot {
  /** Its `/`, as this machine sees it. */
  readonly dir: string;
  write(path: string, content: string): Promise<void>;
  /** Copies a program of this machine to `path`, with a glibc that only such copies find. */
  transplant(source: string, path: string): Promise<void>;
  /** Runs as the user `runner`. The root is read-only, except for `/tmp`. */
  run(command: readonly string[], options?: { cwd?: string; env?: NodeJS.ProcessEnv }): Promise<RunResult>;
}

const hidden = '/opt/transplanted';

/** A root like an Alpine runner's: sh, git and ssh work in it, but a program that asks for glibc does not start. */
export async function createBareRoot(parent: string): Promise<BareRoot> {
  const dir = await mkdtemp(join(parent, 'root-'));
  const [bwrap, patchelf] = await Promise.all([program('bwrap'), program('patchelf')]);
  const place = async (path: string): Promise<string> => {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    return join(dir, path);
  };
  const write: BareRoot['write'] = async (path, content) => writeFile(await place(path), content, { mode: 0o755 });

  const transplant: BareRoot['transplant'] = async (source, path) => {
    const listing = await outputOf('ldd', [await realpath(source)]).catch(() => '');
    const libraries = listing.match(/\/\S+(?= \(0x)/g) ?? [];
    for (const library of libraries) await copyFile(library, await place(join(hidden, basename(library))));

    const target = await place(path);
    await copyFile(source, target);
    await chmod(target, 0o755);
    // A static program has no loader. A Go program may have one, and yet no libraries.
    const loader = (await outputOf(patchelf, ['--print-interpreter', target]).catch(() => '')).trim();
    if (!loader) return;
    const ownLoader = join(hidden, basename(loader));
    if (libraries.length === 0) {
      // patchelf breaks such a program.
      await rename(target, `${target}.bin`);
      return write(path, `#!/bin/sh\nexec ${ownLoader} ${path}.bin "$@"\n`);
    }
    await outputOf(patchelf, ['--set-interpreter', ownLoader, '--force-rpath', '--set-rpath', hidden, target]);
  };

  const helpers = (await outputOf('git', ['--exec-path'])).trim();
  const found = async (name: string): Promise<string> => (await outputOf('sh', ['-c', `command -v ${name}`])).trim();
  for (const name of ['sh', 'git', 'ssh']) await transplant(await found(name), `/bin/${name}`);
  await transplant(join(helpers, 'git-remote-https'), '/bin/git-remote-https');
  await write('/etc/passwd', 'runner:x:1000:1000::/tmp:/bin/sh\n');
  for (const folder of ['tmp', 'proc', 'dev']) await mkdir(join(dir, folder));

  const mounts = [
    '--ro-bind',
    dir,
    '/',
    '--bind',
    join(dir, 'tmp'),
    '/tmp',
    '--ro-bind',
    '/proc',
    '/proc',
    '--dev',
    '/dev',
  ];
  const user = ['--unshare-user', '--uid', '1000', '--gid', '1000', '--die-with-parent'];
  return {
    dir,
    write,
    transplant,
    run: (command, { cwd = '/', env } = {}) =>
      startProgram(bwrap, [...user, ...mounts, '--chdir', cwd, ...command], {
        env: { PATH: '/bin', HOME: '/tmp', ...env },
      }).finished,
  };
}
