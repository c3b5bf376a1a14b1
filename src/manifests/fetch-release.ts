import { sha256 } from '../support/digest.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { unpackRelease } from './archive.js';
import type { Release } from './release.js';
import { readCached, writeCached } from './release-cache.js';
import { archiveFile, otherSources } from './release-file.js';
import type { ReleaseSite } from './release-site.js';

/** Gets a release from a site. Only downloads are cached: a folder is as quick to read, and never out of date. */
export async function fetchRelease(
  version: string,
  site: ReleaseSite,
  cacheDir: string | undefined,
  operation: Operation,
): Promise<Release> {
  const unpack = (archive: Buffer): Promise<Release> =>
    unpackRelease(version, archive, `${site.name}/download/${version}/${archiveFile}`);
  if (!site.remote) return unpack(await readVerified(version, site, operation));

  // A cache that does not work only costs a download.
  const key = { cacheDir, site: site.name, version };
  const known = await readCached(key)
    .then(unpack)
    .catch(() => undefined);
  if (known) return known;

  operation.report({ type: 'step', message: `Downloading Flux ${version}` });
  const archive = await readVerified(version, site, operation);
  const release = await unpack(archive);
  await writeCached(key, archive).catch((error: unknown) => {
    operation.report({ type: 'debug', message: `Flux ${version} was not cached: ${messageOf(error)}` });
  });
  operation.report({ type: 'done', message: `Downloaded Flux ${version} from ${site.name}` });
  return release;
}

async function readVerified(version: string, site: ReleaseSite, operation: Operation): Promise<Buffer> {
  const archive = await site.read(`download/${version}/${archiveFile}`, operation);
  if (!archive) {
    throw new FluxstrapError('manifests', {
      summary: `Flux ${version} was not found at ${site.name}`,
      detail: `There is no download/${version}/${archiveFile}.`,
      remedy: `Check \`version\`. ${otherSources}`,
      field: 'version',
    });
  }
  const listName = `flux_${version.slice(1)}_checksums.txt`;
  const list = await site.read(`download/${version}/${listName}`, operation);
  if (!list) {
    operation.report({ type: 'debug', message: `${site.name} has no ${listName}, so the archive is not checked.` });
    return archive;
  }
  const [listed, actual] = [checksumIn(list.toString()), sha256(archive)];
  if (listed === actual) return archive;
  throw new FluxstrapError('manifests', {
    summary: `The manifests of Flux ${version} at ${site.name} do not match ${listName}`,
    detail: `The SHA-256 of ${archiveFile} is ${actual}, and the list has ${listed ?? 'none for it'}.`,
    remedy: `One of the two files is damaged or was altered. ${otherSources}`,
  });
}

/** The lines are those of `sha256sum`, which marks binary files with a star. */
function checksumIn(list: string): string | undefined {
  for (const line of list.split('\n')) {
    const [, checksum, name] = /^([\da-f]{64})\s+\*?(?:\.\/)?(\S+)$/i.exec(line.trim()) ?? [];
    if (name === archiveFile) return checksum?.toLowerCase();
  }
  return undefined;
}
