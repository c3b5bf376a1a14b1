import type { Cluster } from '../../cluster/client.js';
import { fetchedSources, fetcherOf } from '../../flux/source/fetch.js';
import type { GitRemotes } from '../../git/remotes.js';
import type { PrivateKey } from '../../git/ssh/keys.js';
import { loadLoginKey, plainText } from '../../git/ssh/keys.js';
import type { RemoteBranch, Snapshot } from '../../git/types.js';
import type { Access } from '../../spec/git-access.js';
import type { Spec } from '../../spec/spec.js';
import type { StoredSsh } from '../model/secret.js';
import type { Hosts } from './hosts.js';
import { reopening } from './hosts.js';
import type { BootstrapRun } from './model/connections.js';
import type { SshFacts } from './model/facts.js';
import { lacksRepository } from './model/facts.js';
import { observeHost, withHostFacts } from './observe/host.js';
import { loadStoredKey, observeSsh, readStoredSsh, trustHost } from './observe/ssh.js';

type Opening<Reached> = Pick<BootstrapRun, 'operation' | 'withSlot'> & { readonly cluster: Reached };

const emptyRepository: Snapshot = {
  commit: undefined,
  time: 0,
  entry: async () => undefined,
  list: async () => [],
  read: async () => new Map(),
  untracked: () => emptyRepository,
};

/** Chooses the login keys and the trusted host keys before any credential is used. It writes nothing. */
export async function connectBootstrap<Reached extends Cluster | undefined>(
  given: Spec,
  run: Opening<Reached>,
  remotes: GitRemotes,
  hosts: Hosts,
): Promise<Omit<BootstrapRun, 'cluster'> & { readonly cluster: Reached }> {
  const { cluster, operation, withSlot } = run;
  const { access, branch, retry } = given.git;
  const [pushKey, clusterKey] = await loadKeys(access, given.git.clusterAccess);
  const writesSshSecret = given.git.clusterAccess.login.kind === 'ssh' && !given.install.disableSecretCreation;
  const usesSsh = access.login.kind === 'ssh' || writesSshSecret;
  const stored: StoredSsh = cluster && usesSsh ? await withSlot(() => readStoredSsh(cluster, given.install)) : {};
  const storedKey = writesSshSecret && !clusterKey ? await loadStoredKey(stored) : undefined;

  const place = given.git.host;
  const host = place && (await hosts.open(place, operation));
  const atHost = await observeHost(given, run, {
    host,
    deployKeys: async () => (place ? hosts.deployKeys(place, operation) : []),
    storedKey: storedKey instanceof Error ? undefined : storedKey?.publicLine,
    givenKey: clusterKey?.publicLine,
  });
  const spec = withHostFacts(given, atHost);
  const { clusterAccess } = spec.git;
  const context = { git: spec.git, stored, remotes, operation };

  const connect = async (target: Access, key?: PrivateKey): Promise<RemoteBranch> => {
    const { url, login, certificateAuthority } = target;
    if (login.kind === 'github-app') {
      return reopening(async () => {
        const password = await hosts.appToken(login, certificateAuthority, operation);
        return connect({ ...target, login: { kind: 'basic', username: 'x-access-token', password } });
      });
    }
    if (login.kind !== 'ssh') return remotes.branch({ url, branch, login, certificateAuthority }, retry);
    // Decrypted once, as that is slow by design.
    const opened = { ...login, key: key && { text: plainText(key.key), group: login.key?.group ?? 'git.ssh' } };
    return remotes.branch({ url, branch, login: opened, hostTrust: await trustHost(target, context) }, retry);
  };
  const remote = await connect(access, pushKey);
  const fetcher = fetcherOf(remotes, spec.install.releaseSource.cacheDir, operation);
  const isMissing = lacksRepository(atHost);

  let sshFacts: Promise<SshFacts> | undefined;
  const observeOnce = async (): Promise<SshFacts> => {
    // The host tells its SSH address only for a repository that exists, so until then there is no server to ask.
    const hostKeys = isMissing ? [] : (await trustHost(clusterAccess, context)).keys;
    return observeSsh(spec, { configuredKey: clusterKey, storedKey, pushKey, hostKeys, atHost });
  };
  return {
    ...run,
    spec,
    host,
    atHost,
    fetcher,
    otherSources: fetchedSources(fetcher),
    branch: isMissing ? asEmpty(remote) : remote,
    connectAsCluster: async (key) => (isMissing ? asEmpty(remote) : connect(clusterAccess, key)),
    async ssh() {
      if (writesSshSecret && !stored.isUnreadable) sshFacts ??= observeOnce();
      return sshFacts;
    },
  };
}

async function loadKeys(...accesses: [Access, Access]): Promise<(PrivateKey | undefined)[]> {
  const [ours, clusters] = accesses.map(({ login }) => (login.kind === 'ssh' ? login.key : undefined));
  const pushKey = ours && (await loadLoginKey(ours));
  return [pushKey, clusters?.group === ours?.group ? pushKey : clusters && (await loadLoginKey(clusters))];
}

/** A repository that does not exist yet reads as empty, as it will once it is created. */
function asEmpty(branch: RemoteBranch): RemoteBranch {
  return { ...branch, snapshot: async () => emptyRepository, snapshotOf: async () => undefined, tags: async () => [] };
}
