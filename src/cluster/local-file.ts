import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { FluxstrapError, messageOf } from '../support/errors.js';

const mostBytes = 32 * 1024 * 1024;

/** Reads a kubeconfig, or a file that one refers to. It may be a pipe, so its size is not known beforehand. */
export async function readLocalFile(path: string, what: string): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(path, { end: mostBytes }));
    if (bytes.length > mostBytes) throw new Error('It is larger than 32 MiB.');
    return bytes.toString(encodingOf(bytes));
  } catch (cause) {
    throw new FluxstrapError(
      'invalid-input',
      { summary: `Cannot read ${what} ${path}`, detail: messageOf(cause), remedy: 'Check its path and permissions.' },
      { cause },
    );
  }
}

/** Windows PowerShell saves redirected output as UTF-16. */
export function encodingOf(bytes: Buffer): BufferEncoding {
  return bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8';
}
