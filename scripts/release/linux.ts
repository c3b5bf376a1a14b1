import { readFile, realpath, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { runtimeFolder } from '../../src/support/executable.js';
import { licenseFiles } from '../../src/terraform/provider-files.js';
import { condaPackage } from '../../test/lab/programs.js';
import { licensesIn, section } from '../licenses.js';
import type { Platform } from './platforms.js';

/** The program's name in the runtime folder, and so in the list of processes. */
const programName = 'fluxstrap';

/** From 2.34 on, glibc resolves names with no NSS module. conda-forge's 2.39 needs AVX2, and Bun does not. */
const glibcSource = 'glibc-2.34-125.el9_5.8.alma.1.src.rpm';
const libraries = ['libc.so.6', 'libm.so.6', 'libdl.so.2', 'libpthread.so.0'];
const processors = {
  amd64: { name: 'x86_64', sysroot: 'sysroot_linux-64=2.34=h087de78_3', loader: '/lib64/ld-linux-x86-64.so.2' },
  arm64: { name: 'aarch64', sysroot: 'sysroot_linux-aarch64=2.34=h96c1060_3', loader: '/lib/ld-linux-aarch64.so.1' },
};

/** What lets `executable` start with any C library: a launcher, and the files that go beside it, as name to path. */
export async function withLinuxRuntime(
  { arch }: Platform,
  executable: string,
  scratch: string,
): Promise<{ launcher: string; files: Record<string, string> }> {
  const { name, sysroot, loader } = processors[arch];
  const root = join(await condaPackage(sysroot), `${name}-conda-linux-gnu/sysroot`);
  const [launcher, license] = [join(scratch, 'launcher'), join(scratch, licenseFiles.glibc)];

  const values: Record<string, string> = {
    RUNTIME: runtimeFolder,
    PROGRAM: programName,
    LOADER: basename(loader),
    SYSTEM_LOADER: loader,
    MUSL_LOADER: `/lib/ld-musl-${name}.so.1`,
  };
  const template = await readFile(new URL('launcher.sh', import.meta.url), 'utf8');
  await writeFile(
    launcher,
    template.replace(/@(\w+)@/g, (_, key: string) => values[key] ?? ''),
  );
  const origin = `The unchanged build of AlmaLinux 9.5. You may replace it in ${runtimeFolder}/. Its source is ${glibcSource}.`;
  const texts = [origin, ...licensesIn(join(root, 'usr/share/licenses/glibc'))];
  await writeFile(license, section('The GNU C Library (LGPL-2.1-or-later)', texts.join('\n\n')));

  const files = { [licenseFiles.glibc]: license, [`${runtimeFolder}/${programName}`]: executable };
  for (const path of [loader, ...libraries.map((library) => `lib64/${library}`)]) {
    Object.assign(files, { [`${runtimeFolder}/${basename(path)}`]: await realpath(join(root, path)) });
  }
  return { launcher, files };
}
