import { createReadStream } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { collectWithin } from '../support/bounded.js';

/** Reads UTF-8 or UTF-16, without a byte order mark. The file may be a pipe, so its size is not known beforehand. */
export async function readTextFile(path: string, mostMebibytes: number): Promise<string> {
  const bytes = await collectWithin(createReadStream(path), mostMebibytes * 1024 * 1024);
  if (!bytes) throw new Error(`It is larger than ${mostMebibytes} MiB.`);
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error('It is neither UTF-8 nor UTF-16 text.', { cause });
  }
}

export function pathFrom(folder: string, path: string): string {
  return resolve(
    folder,
    path.replace(/^~(?=$|[/\\])/, () => homedir()),
  );
}

function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  return (first === 0xfe && second === 0xff) || first === 0 ? 'utf-16be' : 'utf-8';
}
