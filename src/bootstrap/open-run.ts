import type { Cluster } from '../cluster/client.js';
import type { GitRemotes } from '../git/remotes.js';
import { loadLoginKey, type PrivateKey, plainText } from '../git/ssh/keys.js';
import type { RemoteBranch } from '../git/types.js';
import type { Host } from '../hosts/host.js';
import type { Access } from '../spec/git-access.js';
import type { Spec } from '../spec/spec.js';
import { clusterIdOf } from './claims.js';
import { type Hosts, reopening } from './hosts.js';
import { trustHost } from './observe/host-trust.js';
import { ClusterSsh } from './observe/login.js';
import { heldPublicLine, readStoredSsh } from './observe/stored-ssh.js';
import { RegisteredKey } from './plan/deploy-key.js';
import type { Run } from './run.js';

type Opening<Reached> = Pick<Run, 'operation' | 'withSlot'> & { readonly cluster: Reached };

/** Settles which keys log in and which servers are believed, before any credential is used. It writes nothing. */
export async function openRun<Reached extends Cluster | undefined>(
  spec: Spec,
  run: Opening<Reached>,
  remotes: GitRemotes,
  hosts: Hosts,
): Promise<Omit<Run, 'cluster'> & { readonly cluster: Reached }> {
  const { access, clusterAccess, branch, retry } = spec.git;
  const [pushKey, clusterKey] = await loadKeys(access, clusterAccess);
  const writesSshSecret = clusterAccess.login.kind === 'ssh' && !spec.install.disableSecretCreation;
  const { cluster, operation } = run;
  const usesSsh = access.login.kind === 'ssh' || writesSshSecret;
  const held = cluster && usesSsh ? await run.withSlot(() => readStoredSsh(cluster, spec.install)) : {};
  const context = { git: spec.git, held, remotes, operation };

  const connect = async (way: Access, key?: PrivateKey): Promise<RemoteBranch> => {
    const { url, login, certificateAuthority } = way;
    if (login.kind === 'github-app') {
      return reopening(async () => {
        const password = await hosts.appToken(login, certificateAuthority, operation);
        return connect({ ...way, login: { kind: 'basic', username: 'x-access-token', password } });
      });
    }
    if (login.kind !== 'ssh') return remotes.branch({ url, branch, login, certificateAuthority }, retry);
    // Decrypted once, as that is slow by design.
    const opened = { ...login, key: key && { text: plainText(key.key), group: login.key?.group ?? 'git.ssh' } };
    return remotes.branch({ url, branch, login: opened, hostTrust: await trustHost(way, context) }, retry);
  };

  const host = spec.git.host && (await hosts.open(spec.git.host, operation));
  const keptLine = writesSshSecret && !clusterKey ? await heldPublicLine(held) : undefined;
  const registeredKey = host && (await openRegisteredKey(spec, run, { hosts, host, held: keptLine }));
  // A cluster that is to have a key of its own must not go on with the one that pushes.
  const replacesKey = keptLine !== undefined && (keptLine === pushKey?.publicLine || !!registeredKey?.hasWrongRights);
  const connectAsCluster = (key?: PrivateKey): Promise<RemoteBranch> => connect(clusterAccess, key);
  const clusterSsh = writesSshSecret
    ? new ClusterSsh(spec, {
        configuredKey: clusterKey,
        held,
        replacesKey,
        trust: () => trustHost(clusterAccess, context),
      })
    : undefined;
  return { ...run, spec, host, registeredKey, clusterSsh, connectAsCluster, branch: await connect(access, pushKey) };
}

async function loadKeys(...ways: [Access, Access]): Promise<(PrivateKey | undefined)[]> {
  const [ours, clusters] = ways.map(({ login }) => (login.kind === 'ssh' ? login.key : undefined));
  const pushKey = ours && (await loadLoginKey(ours));
  return [pushKey, clusters?.group === ours?.group ? pushKey : clusters && (await loadLoginKey(clusters))];
}

async function openRegisteredKey(
  spec: Spec,
  { cluster, operation, withSlot }: Opening<Cluster | undefined>,
  { hosts, host, held }: { readonly hosts: Hosts; readonly host: Host; readonly held: string | undefined },
): Promise<RegisteredKey | undefined> {
  const { host: place, deployKey } = spec.git;
  if (!place || !deployKey) return undefined;
  const [listed, clusterId] = await Promise.all([
    hosts.deployKeys(place, operation),
    cluster && withSlot(() => clusterIdOf(cluster)),
  ]);
  const claim = (title: string): void => hosts.claimKeyTitle(place, title, clusterId ?? '');
  return new RegisteredKey({ spec, host, operation, listed, held, clusterId, claim });
}
