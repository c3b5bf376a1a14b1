import { open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { diskError, explainFullDisk, reportsFullDisk } from '../support/scratch.js';

/**
 * Throws if a fetch failed because the local disk is full. Git may report that only as a broken transfer, which we
 * would retry. So we test the disk by writing a byte at the offset that Git's unfinished pack had reached.
 */
export async function checkDiskSpace(words: string, folder: string, objects: string | undefined): Promise<void> {
  const own = words.split('\n').filter((line) => /^(fatal|error): /.test(line));
  const complaint = own.find((line) => reportsFullDisk(line) || /could not write .* promisor file/.test(line));
  if (complaint) throw diskError(complaint);
  try {
    const probe = await open(join(folder, 'disk-probe'), 'w');
    await probe.write('.', objects ? await largestPartialPackBytes(objects) : 0).finally(() => probe.close());
  } catch (error) {
    throw explainFullDisk(error);
  }
}

async function largestPartialPackBytes(objects: string): Promise<number> {
  const folder = join(objects, 'pack');
  const names = (await readdir(folder).catch(() => [])).filter((name) => name.startsWith('tmp_'));
  const files = await Promise.all(names.map((name) => stat(join(folder, name)).catch(() => undefined)));
  return Math.max(0, ...files.map((file) => file?.size ?? 0));
}
