import { posix } from 'node:path';
import { isRecord } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { checkExtent, type FileSource, nameOf, readInto, resolvePath } from './files.js';
import { pluginReferences, type Reference, referencesOf, valuesIn } from './references.js';
import { findKustomization } from './scan.js';

/** A reference, and how the walk came to it. */
interface Link extends Reference {
  /** The file that holds it. */
  readonly origin: string;
  /** The folder that it is relative to. */
  readonly from: string;
  /** The folders whose builds lead here. */
  readonly chain: readonly string[];
  /** For plugins, the folder of the kustomization that runs them, to which their own paths are relative. */
  readonly runner: string;
}

/** A file to read, and what it refers to in turn. */
interface Visit {
  readonly path: string;
  readonly follow?: (text: string) => Link[];
}

const download = /^https?:\/\//i;
const remoteBase = /^(?:git::)?(?:(?:https?|ssh):\/\/|github\.com[/:]|[a-z][a-z\d-]*@)/i;
const fieldsThatKeepPaths =
  /^(?:apiVersion|kind|metadata|resources|bases|namespace|name(?:Prefix|Suffix)|common(?:Labels|Annotations))$/;

/** Whether kustomize would fetch a target that is no path of the repository. */
export function isRemote(target: string): boolean {
  return remoteBase.test(target);
}

/**
 * Every file that kustomize needs to build the kustomization at `path`, read with one request a level. kustomize
 * will run without a load restrictor, so this is also what keeps it within the repository.
 */
export async function gatherFiles(
  files: FileSource,
  path: string,
  signal: AbortSignal,
  mayFetch = true,
): Promise<Map<string, Buffer>> {
  const contents = new Map<string, Buffer>();
  let visits = [kustomizationVisit(path)];
  for (let level = 0, paths = 0; visits.length > 0; level++) {
    signal.throwIfAborted();
    const wanted = visits.map((visit) => visit.path);
    await readInto(contents, files, wanted);
    const links: Link[] = [];
    for (const visit of visits) {
      const found = visit.follow?.(String(contents.get(visit.path))) ?? [];
      paths += found.length;
      checkExtent(path, paths, level);
      links.push(...found);
    }
    visits = [];
    for (const link of links) {
      const visit = await visitOf(files, link);
      if (visit) visits.push(visit);
      else if (!mayFetch)
        throw new Unfetched('manifests', {
          summary: `${link.origin} refers to ${shown(link.target)}, which is not fetched while offline`,
        });
    }
  }
  return contents;
}

function kustomizationVisit(path: string, via?: Link): Visit {
  const from = resolvePath(path, '..') ?? '';
  const place = { origin: path, from, chain: [...(via?.chain ?? []), from] };
  const follow = (text: string): Link[] =>
    valuesIn(text, path).flatMap((kustomization) => {
      const references = referencesOf(kustomization);
      if (via?.role !== 'plugin') return references.map((reference) => ({ ...reference, ...place, runner: from }));
      // A patch could point a plugin at any file on this machine, and only kustomize would know.
      const field = Object.keys(isRecord(kustomization) ? kustomization : {}).find(
        (key) => !fieldsThatKeepPaths.test(key),
      );
      if (field) throw refusal(via, `whose ${field} may change which files it reads`, 'List finished configurations.');
      return references.map(({ target }) => ({ target, role: 'plugin', ...place, runner: via.runner }));
    });
  return { path, follow };
}

/** Undefined for what kustomize fetches by itself. */
async function visitOf(files: FileSource, link: Link): Promise<Visit | undefined> {
  const { target, role } = link;
  if (download.test(target)) return leaveRemote(link);
  const path = /^(?:git::)?file:/i.test(target) ? undefined : resolvePath(link.from, target);
  if (path === undefined) {
    throw refusal(link, 'which is outside the repository', 'Use a relative path within it, with forward slashes.');
  }
  const type = (await files.entry(path))?.type;
  if (type === 'file') return role === 'plugin' ? pluginVisit(path, link) : { path };
  if (type === undefined && role !== 'data' && remoteBase.test(target)) return leaveRemote(link);
  if (type !== 'folder') throw await unreadable(files, path, link);

  if (role === 'data') throw refusal(link, 'which is a folder', 'Name a file.');
  if (link.chain.includes(path)) {
    throw refusal(link, `which makes a cycle: ${[...link.chain, path].map(nameOf).join(' -> ')}`, 'Remove the entry.');
  }
  const kustomization = await findKustomization(files, path);
  if (!kustomization) throw refusal(link, 'which has no kustomization.yaml', 'Add one, or list the files themselves.');
  return kustomizationVisit(kustomization, link);
}

function pluginVisit(path: string, via: Link): Visit {
  const follow = (text: string): Link[] =>
    valuesIn(text, path)
      .flatMap(pluginReferences)
      .map((reference) => ({ ...via, ...reference, origin: path, from: via.runner }));
  return { path, follow };
}

function leaveRemote(link: Link): undefined {
  if (link.role !== 'plugin') return undefined;
  throw refusal(
    link,
    'a remote generator or transformer that could read any local file',
    'Copy it into the repository.',
  );
}

async function unreadable(files: FileSource, path: string, link: Link): Promise<FluxstrapError> {
  for (let part = path; part !== '.'; part = posix.dirname(part)) {
    const type = (await files.entry(part))?.type;
    if (type === 'symlink' || type === 'submodule') {
      return refusal(link, `but ${part} is a ${type}`, 'Refer to ordinary files and folders of this repository.');
    }
  }
  return refusal(link, `but the repository has no ${shown(path)}`, 'Commit it, or remove the entry.');
}

function refusal({ origin, target }: Link, cause: string, remedy: string): FluxstrapError {
  return new FluxstrapError('manifests', { summary: `${origin} refers to ${shown(target)}, ${cause}`, remedy });
}

/** Keeps only the first line, because an invalid inline patch is treated as a path. */
function shown(target: string): string {
  return target.replace(/\n.*/s, '…');
}

export class Unfetched extends FluxstrapError {}
