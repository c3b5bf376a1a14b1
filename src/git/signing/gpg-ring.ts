import { type Key, readKeys } from 'openpgp';
import { invalidOption } from '../../spec/problems.js';
import { type FluxstrapError, systemCodeOf } from '../../support/errors.js';
import { decodeText, localPath, readFileBytes } from '../../support/text-file.js';

export const exportAdvice = 'Export the key with gpg --export-secret-keys.';

/**
 * The keys of a ring, given as a path or as armoured text. A damaged key can look like a path,
 * so errors neither quote the path nor keep a cause that quotes it.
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
  return invalidOption('git.gpgKeyRing', complaint, remedy, detail);
}

function readRingFile(path: string): Promise<Buffer> {
  return readFileBytes(localPath(path), 4).catch((error: unknown) => {
    if (!systemCodeOf(error)) throw ringError('is larger than 4 MiB', 'Export only the key that signs.');
    const remedy = 'Give the path of an exported key, or its armoured text.';
    throw ringError(`names no file that can be read (${systemCodeOf(error)})`, remedy);
  });
}

/** Exports may be joined in one file, and indented by the configuration that holds them. */
function armouredBlocks(text: string): string[] {
  const lines = text.split('\n').map((line) => line.trim());
  return lines
    .join('\n')
    .split(/^(?=-----BEGIN PGP )/m)
    .filter((block) => block.startsWith('-----BEGIN PGP '));
}
