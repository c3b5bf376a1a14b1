import { isFault } from '../../git/fault.js';
import type { GitRemotes } from '../../git/remotes.js';
import { loadPrivateKey, plainText } from '../../git/ssh/keys.js';
import { hostNameOf, keysFor } from '../../git/ssh/known-hosts.js';
import type { ReadableBranch, Remote, Snapshot } from '../../git/types.js';
import { inMemory } from '../../manifests/files.js';
import { parseGitUrl } from '../../spec/git-url.js';
import { textAt, valueAt } from '../../support/data.js';
import { FluxstrapError, unlessInvalid } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { runOperation } from '../../support/operation.js';
import { remember } from '../../support/remember.js';
import { Unrendered } from '../unrendered.js';
import type { Fetched, Find, Sources, Tree } from '../world.js';
import type { Credentials } from './credentials.js';
import { credentialsOf } from './credentials.js';
import { describeOrigin, isSshSource, refOf, urlOf } from './origin.js';

/** A source that the cluster reaches may never answer this machine. */
const [readTimeoutMs, loginTimeoutMs] = [60_000, 15_000];

export interface Fetcher {
  readonly operation: Operation;
  readonly connectGit: (remote: Remote) => ReadableBranch;
  /** Where downloaded charts are kept. Undefined means the user's cache folder. */
  readonly cacheDir: string | undefined;
}

/** The cluster may reach a server that we never will, so we do not retry for long. */
export function fetcherOf(remotes: GitRemotes, cacheDir: string | undefined, operation: Operation): Fetcher {
  return { operation, cacheDir, connectGit: (remote) => remotes.branch(remote, { maxAttempts: 2 }) };
}

/** Fetches each source once, from its own address and with the Secrets that source-controller would use. */
export function fetchedSources(fetcher: Fetcher): Sources {
  const { operation, cacheDir } = fetcher;
  const reads = new Map<string, Promise<Tree | string>>();
  const indexes = new Map<string, Promise<string>>();
  const read = async (
    source: KubeObject,
    find: Find,
    wanted: { readonly summary: string; readonly absent: string },
    fetch: (credentials: Credentials, limited: Operation) => Promise<Tree | undefined>,
  ): Promise<Fetched> => {
    const credentials = await credentialsOf(source, find);
    const { summary, absent } = wanted;
    // Equal sources share the files or the cause of a failure, but not `summary`, which names one of them.
    const found = await remember(reads, JSON.stringify([source.spec, absent, credentials]), async () => {
      try {
        const controls = { timeout: readTimeoutMs, signal: operation.signal };
        // A ref that is missing is unknown too: whatever is pushed there later would be synced unseen.
        return (await runOperation(controls, (limited) => fetch(credentials, limited))) ?? absent;
      } catch (error) {
        operation.signal.throwIfAborted();
        if (!(error instanceof FluxstrapError)) throw error;
        return [error.summary, error.detail].filter(Boolean).join('\n');
      }
    });
    return typeof found === 'string' ? { summary, detail: found } : found;
  };
  return {
    editionOf: () => '',
    open(source, find) {
      const summary = `The files of ${describeObject(source)} cannot be read`;
      const absent = `There is no ${describeOrigin(source)}.`;
      return read(source, find, { summary, absent }, (...given) => fetchSource(fetcher, source, ...given));
    },
    openChart(repository, name, version, find) {
      const summary = `The chart ${name} cannot be downloaded from ${describeObject(repository)}`;
      const absent = `It has no version ${version} of ${name}.`;
      return read(repository, find, { summary, absent }, async (credentials, limited) => {
        const { fetchChart } = await import('./chart-repository.js');
        return fetchChart({ repository, name, version, credentials, cacheDir, indexes }, limited);
      });
    },
  };
}

async function fetchSource(
  { operation, connectGit, cacheDir }: Fetcher,
  source: KubeObject,
  credentials: Credentials,
  limited: Operation,
): Promise<Tree | undefined> {
  // A snapshot downloads its files later, so it needs the run's own operation.
  if (source.kind === 'GitRepository')
    return snapshotFor({ branch: connectGit(await remoteOf(source, credentials)), operation }, source);
  if (source.kind !== 'OCIRepository')
    throw new Unrendered('unknown', 'Only Git and OCI sources can be read from here.');
  const part = (name: string): string | undefined => textAt(source, 'spec', 'ref', name);
  const artifact = {
    url: urlOf(source),
    ref: { tag: part('tag'), semver: part('semver'), semverFilter: part('semverFilter'), digest: part('digest') },
    layerMediaType: textAt(source, 'spec', 'layerSelector', 'mediaType'),
    insecure: valueAt(source, 'spec', 'insecure') === true,
    dockerConfig: credentials.login['.dockerconfigjson'],
    certificateAuthority: credentials.certificateAuthority,
    cacheDir,
  };
  const { pullArtifact } = await import('../../oci/pull.js');
  const pulled = await pullArtifact(artifact, limited);
  return pulled && { ...inMemory(pulled.files, pulled.folders), digest: pulled.digest };
}

/** Whether a source's login works: `works`, or the server's refusal. Undefined if this machine cannot tell. */
export async function tryCredentials(
  fetcher: Fetcher,
  source: KubeObject,
  find: Find,
): Promise<'works' | FluxstrapError | undefined> {
  const { operation, connectGit } = fetcher;
  if (![undefined, 'generic'].includes(textAt(source, 'spec', 'provider'))) return undefined;
  const credentials = await credentialsOf(source, find);
  const read = async (limited: Operation): Promise<unknown> =>
    source.kind === 'GitRepository'
      ? connectGit(await remoteOf(source, credentials)).tags(limited)
      : fetchSource(fetcher, source, credentials, limited);
  try {
    await runOperation({ timeout: loginTimeoutMs, signal: operation.signal }, read);
    return 'works';
  } catch (error) {
    operation.signal.throwIfAborted();
    if (!(error instanceof FluxstrapError)) throw error;
    return error.code === 'registry-login' || isFault(error, 'denied', 'no-repository') ? error : undefined;
  }
}

/** The commit that a source on this repository would fetch now, if its ref exists. */
export async function snapshotFor(
  { branch, operation }: { readonly branch: ReadableBranch; readonly operation: Operation },
  source: KubeObject,
): Promise<Snapshot | undefined> {
  const ref = refOf(source);
  if (!ref.startsWith('semver:')) return branch.snapshotOf(ref, operation);
  const { allHighestInRange } = await import('../../oci/range.js');
  const tags = await branch.tags(operation);
  const highest = unlessInvalid(() => allHighestInRange(tags, ref.slice('semver:'.length))) ?? [];
  const snapshots = await Promise.all(highest.map((tag) => branch.snapshotOf(`refs/tags/${tag}`, operation)));
  // Of tags that differ only in their build metadata, Flux takes the one with the newest commit.
  const [newest, ...others] = snapshots.filter((each) => each !== undefined).sort((a, b) => b.time - a.time);
  if (others.some(({ time, commit }) => time === newest?.time && commit !== newest.commit))
    throw new Unrendered('unknown', `Flux may take any of the tags ${highest.join(', ')}`);
  return newest;
}

async function remoteOf(source: KubeObject, { login, certificateAuthority }: Credentials): Promise<Remote> {
  const [url, password, token] = [urlOf(source), login.password || undefined, login.bearerToken];
  // The address comes from a manifest, and Git would also take a path of this machine or a program to run.
  if (!/^(https?|ssh):\/\//.test(url) || !parseGitUrl(url) || new URL(url).password)
    throw new Unrendered('unknown', 'Its address is not an HTTP(S) or SSH URL without a password.');
  // Any ref can be read through any branch.
  const place = { url, branch: 'main', certificateAuthority };
  if (!isSshSource(source)) {
    if (password) return { ...place, login: { kind: 'basic', username: login.username || 'git', password } };
    return { ...place, login: token ? { kind: 'bearer', token } : { kind: 'none' } };
  }
  const { key } = await loadPrivateKey(login.identity ?? '', password, 'identity');
  return {
    ...place,
    login: { kind: 'ssh', key: { text: plainText(key), group: 'sync' } },
    hostTrust: { keys: keysFor(login.known_hosts ?? '', hostNameOf(url)), origin: 'cluster' },
  };
}
