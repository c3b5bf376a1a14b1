import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ZipFile } from 'yazl';
import { outputOf } from '../../test/lab/processes.js';

/** Zips the files, given as name to path. Times are fixed, so that equal files give equal bytes. */
export async function writeZip(path: string, files: Readonly<Record<string, string>>): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const zip = new ZipFile();
  for (const [name, source] of Object.entries(files)) {
    const mode = name.startsWith('LICENSE') ? 0o100644 : 0o100755;
    zip.addFile(source, name, { mode, mtime: new Date(2000, 0, 1), forceDosTimestamp: true });
  }
  zip.end();
  await pipeline(zip.outputStream, createWriteStream(path));
}

/** Lists every file of the folder, in the format of `sha256sum`. */
export async function writeChecksums(path: string): Promise<void> {
  let lines = '';
  for (const name of (await readdir(dirname(path))).sort()) {
    const digest = createHash('sha256').update(await readFile(join(dirname(path), name)));
    lines += `${digest.digest('hex')}  ${name}\n`;
  }
  await writeFile(path, lines);
}

/** The registries take a binary, detached signature. */
export async function sign(path: string, key: string): Promise<void> {
  const unattended = ['--batch', '--yes', '--no-armor', '--pinentry-mode=loopback', '--passphrase-fd=0'];
  await outputOf('gpg', [...unattended, `--local-user=${key}`, `--output=${path}.sig`, '--detach-sign', path], {
    input: `${process.env.GPG_PASSPHRASE ?? ''}\n`,
  });
}
