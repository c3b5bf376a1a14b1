import { isUtf8 } from 'node:buffer';
import { createReadStream, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { collectWithin } from './bounded.js';
import { systemCodeOf } from './errors.js';

const reasons: Readonly<Record<string, string>> = {
  ENOENT: 'There is no such file.',
  ENAMETOOLONG: 'Its path is too long.',
  EISDIR: 'It is a folder.',
  EACCES: 'You may not read it.',
};

/**
 * Reads a user's file, which may be a pipe of unknown size. An error never quotes the path, because people pass a
 * secret in place of its file's name by mistake.
 */
export async function readFileBytes(path: string, maxMebibytes: number): Promise<Buffer> {
  const bytes = await collectWithin(createReadStream(path), maxMebibytes * 1024 * 1024).catch((error: unknown) => {
    const code = systemCodeOf(error) ?? '';
    throw Object.assign(new Error(reasons[code] ?? `The system answers ${code}.`), { code });
  });
  if (!bytes) throw new Error(`It is larger than ${maxMebibytes} MiB.`);
  return bytes;
}

/** Like `readFileBytes`, for a file that must be text. */
export async function readTextFile(path: string, maxMebibytes: number): Promise<string> {
  const bytes = await readFileBytes(path, maxMebibytes);
  const text = decodeText(bytes);
  // The decoder writes U+FFFD for invalid bytes, which would silently corrupt a password or a manifest.
  const isDamaged = text.includes('\uFFFD') && !isUtf8(bytes);
  if (isDamaged || text.includes('\0')) throw new Error('It is neither UTF-8 nor UTF-16 with a byte order mark.');
  return text;
}

/** For system files that may be absent. The text is empty if the file cannot be read. */
export function readIfReadable(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** UTF-8, unless a byte order mark says UTF-16, as in Windows PowerShell's redirected output. The mark is dropped. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** The absolute form of a path as a user writes it. No shell expands the ~ in a file, or in `--flag=~/name`. */
export function localPath(path: string, folder = '.'): string {
  const expanded = path.replace(/^~(?=$|[/\\])/, () => homedir());
  return resolve(folder, expanded);
}

/** The paths in a variable that is written like PATH, each once. */
export function pathsIn(list: string): string[] {
  return [...new Set(list.split(delimiter).filter(Boolean))];
}
