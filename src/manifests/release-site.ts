import { createReadStream } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import { isVersion } from '../spec/flux.js';
import { collectWithin } from '../support/bounded.js';
import { FluxstrapError, messageOf, systemCodeOf } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { download, findInRedirects, shownUrl } from './download.js';
import { archiveFile, maxFileBytes, tooLargeFile } from './release-file.js';

/** A place that is laid out like Flux's releases on GitHub. */
export interface ReleaseSite {
  /** Holds no login. */
  readonly name: string;
  readonly remote: boolean;
  /** Undefined only if the site says that it has no such file. */
  read(path: string, operation: Operation): Promise<Buffer | undefined>;
  latest(operation: Operation): Promise<string | undefined>;
}

const officialSite = 'https://github.com/fluxcd/flux2/releases';
const latestArchive = `latest/download/${archiveFile}`;

export function openSite(mirror: string | undefined): ReleaseSite {
  const address = mirror?.trim() || officialSite;
  if (!address.includes('://')) return folderSite(resolve(address));
  const url = URL.canParse(address) ? new URL(address) : undefined;
  // An `@` after the host means that a password was cut short, and that its rest would be shown as the path.
  if (url && /^https?:$/.test(url.protocol) && !`${url.pathname}${url.search}${url.hash}`.includes('@')) {
    return webSite(url);
  }
  throw badMirror(
    '`releaseMirror` is neither an http(s) URL nor a folder',
    'Write it like https://mirror.example.com/flux2/releases, and percent-encode any user name and password.',
  );
}

function webSite(base: URL): ReleaseSite {
  const basePath = base.pathname.replace(/\/+$/, '');
  const at = (path: string): URL => Object.assign(new URL(base), { pathname: `${basePath}/${path}` });
  const versionAt = ({ pathname }: URL): string | undefined =>
    versionIn((pathname.startsWith(`${basePath}/`) ? pathname.slice(basePath.length) : pathname).split('/'));
  return {
    name: shownUrl(base).replace(/\/+$/, ''),
    remote: true,
    read: (path, operation) => download(at(path), operation),
    latest: async (operation) =>
      (await findInRedirects(at('latest'), versionAt, operation, { mayBeRefused: true })) ??
      findInRedirects(at(latestArchive), versionAt, operation),
  };
}

/** A symbolic link acts as a redirect. */
function folderSite(folder: string): ReleaseSite {
  const checkFolder = async (): Promise<void> => {
    if ((await stat(folder).catch(() => undefined))?.isDirectory()) return;
    throw badMirror(`The folder ${folder} does not exist`, 'Set `releaseMirror` to a folder, or to an http(s) URL.');
  };
  const versionAt = async (path: string): Promise<string | undefined> => {
    const target = await realpath(join(folder, path)).catch(() => undefined);
    return target && versionIn(relative(await realpath(folder), target).split(sep));
  };
  return {
    name: folder,
    remote: false,
    async read(path) {
      await checkFolder();
      return readIfPresent(join(folder, path));
    },
    async latest() {
      await checkFolder();
      return (await versionAt('latest')) ?? versionAt(latestArchive);
    },
  };
}

async function readIfPresent(path: string): Promise<Buffer | undefined> {
  let content: Buffer | undefined;
  try {
    // Opening a named pipe would wait for ever.
    if (!(await stat(path)).isFile()) throw new Error('It is not a file.');
    content = await collectWithin(createReadStream(path), maxFileBytes);
  } catch (cause) {
    if (systemCodeOf(cause) === 'ENOENT') return undefined;
    const explanation = { summary: `Cannot read ${path}`, detail: messageOf(cause), field: 'releaseMirror' };
    throw new FluxstrapError('manifests', explanation, { cause });
  }
  if (!content) throw tooLargeFile(path);
  return content;
}

function versionIn(segments: readonly string[]): string | undefined {
  return segments.findLast(isVersion);
}

function badMirror(summary: string, remedy: string): FluxstrapError {
  return new FluxstrapError('invalid-input', { summary, remedy, field: 'releaseMirror' });
}
