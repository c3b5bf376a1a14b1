import { createReadStream } from 'node:fs';
import { type Key, readKeys } from 'openpgp';
import { collectWithin } from '../../support/bounded.js';
import { FluxstrapError, systemCodeOf } from '../../support/errors.js';
import { decodeText, localPath } from '../../support/text-file.js';

const maxBytes = 4 * 1024 * 1024;
export const exportAdvice = 'Export the key with gpg --export-secret-keys.';

/**
 * The keys of a ring, given as a path or as armoured text. What looks like a path may be a mangled key,
 * so no error quotes it, nor keeps a cause that would.
 */
export async function readRing(ring: string): Promise<Key[]> {
  const bytes = ring.includes('-----BEGIN ') ? Buffer.from(ring) : await readRingFile(ring);
  const blocks = armouredBlocks(decodeText(bytes));
  try {
    if (blocks.length === 0) return await readKeys({ binaryKeys: bytes });
    const keys: Key[] = [];
    for (const armoredKeys of blocks) keys.push(...(await readKeys({ armoredKeys })));
    return keys;
  } catch {
    throw ringError('is not an OpenPGP key export, or is damaged', exportAdvice);
  }
}

export function ringError(complaint: string, remedy: string, detail?: string): FluxstrapError {
  const field = 'git.gpgKeyRing';
  return new FluxstrapError('invalid-input', { field, summary: `\`${field}\` ${complaint}`, detail, remedy });
}

/** It may be a pipe, so its size is not known beforehand. */
async function readRingFile(path: string): Promise<Buffer> {
  const bytes = await collectWithin(createReadStream(localPath(path)), maxBytes).catch((error: unknown) => {
    throw ringError(
      `names no file that can be read (${systemCodeOf(error)})`,
      'Give the path of an exported key, or its armoured text.',
    );
  });
  if (!bytes) throw ringError('is larger than 4 MiB', 'Export only the key that signs.');
  return bytes;
}

/** Exports may be joined in one file, and indented by the configuration that holds them. */
function armouredBlocks(text: string): string[] {
  const lines = text.split('\n').map((line) => line.trim());
  return lines
    .join('\n')
    .split(/^(?=-----BEGIN PGP )/m)
    .filter((block) => block.startsWith('-----BEGIN PGP '));
}
