import { createReadStream } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, resolve } from 'node:path';
import { collectWithin } from './bounded.js';
import { systemCodeOf } from './errors.js';

const reasons: Readonly<Record<string, string>> = {
  ENOENT: 'There is no such file.',
  ENAMETOOLONG: 'Its path is too long.',
  EISDIR: 'It is a folder.',
  EACCES: 'You may not read it.',
};

/**
 * Reads a user's file as UTF-8 or UTF-16, without a byte order mark. The file may be a pipe, so its size is not
 * known beforehand. An error never quotes the path, since people pass a secret in place of its file's name.
 */
export async function readTextFile(path: string, mostMebibytes: number): Promise<string> {
  const bytes = await collectWithin(createReadStream(path), mostMebibytes * 1024 * 1024).catch((error: unknown) => {
    const code = systemCodeOf(error) ?? '';
    throw Object.assign(new Error(reasons[code] ?? `The system answers ${code}.`), { code });
  });
  if (!bytes) throw new Error(`It is larger than ${mostMebibytes} MiB.`);
  const text = decodeText(bytes);
  if (text === undefined) throw new Error('It is neither UTF-8 nor UTF-16 text.');
  return text;
}

/** Undefined for bytes that are not text, which a lenient reading would change without a word. */
export function decodeText(bytes: Buffer): string | undefined {
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Windows PowerShell saves redirected output as UTF-16. */
export function encodingOf([first, second, third, fourth]: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if ((first === 0xff && second === 0xfe) || (second === 0 && fourth === 0)) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || (first === 0 && third === 0) ? 'utf-16be' : 'utf-8';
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
