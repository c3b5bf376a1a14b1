import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { outputOf } from './processes.js';

/** Unpacks a package from the system's apt sources into `prefix`. It needs no root, and changes nothing else. */
export async function unpackDebianPackage(name: string, prefix: string): Promise<void> {
  const cwd = join(prefix, 'apt');
  await mkdir(join(cwd, 'lists/partial'), { recursive: true });
  // The system's package lists may be absent or stale, and its hooks would write outside this folder.
  const settings = [
    `Dir::State::Lists "${cwd}/lists";`,
    `Dir::Cache "${cwd}";`,
    'Acquire::Languages "none";',
    ...['Pre-Invoke', 'Post-Invoke', 'Post-Invoke-Success'].map((hook) => `#clear APT::Update::${hook};`),
  ];
  await writeFile(join(cwd, 'apt.conf'), `${settings.join('\n')}\n`);
  const aptGet = (...args: string[]) => outputOf('apt-get', ['--config-file=apt.conf', '-qq', ...args], { cwd });

  // One broken source fails the update, although another may have the package.
  const updateError = await aptGet('update').then(
    () => undefined,
    (error: Error) => error,
  );
  await aptGet('download', name).catch((error) => Promise.reject(updateError ?? error));
  await outputOf('sh', ['-c', 'dpkg-deb --extract ./*.deb ..'], { cwd });
  await rm(cwd, { recursive: true });
}
