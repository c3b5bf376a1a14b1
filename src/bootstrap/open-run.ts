import type { Cluster } from '../cluster/client.js';
import type { GitRemotes } from '../git/remotes.js';
import { loadLoginKey, type PrivateKey, plainText } from '../git/ssh/keys.js';
import type { Access, Login } from '../spec/git-access.js';
import type { Spec } from '../spec/spec.js';
import { ClusterSsh } from './cluster-ssh.js';
import { readHeldSsh } from './held-ssh.js';
import { trustHost } from './host-trust.js';
import type { Run } from './run.js';

/** Settles which keys log in and which servers are believed, before any credential is used. It writes nothing. */
export async function openRun<Reached extends Cluster | undefined>(
  spec: Spec,
  run: Pick<Run, 'operation' | 'takeTurn'> & { readonly cluster: Reached },
  remotes: GitRemotes,
): Promise<Omit<Run, 'cluster'> & { readonly cluster: Reached }> {
  const { access, clusterAccess, branch, retry } = spec.git;
  const [pushKey, clusterKey] = await loadKeys(access.login, clusterAccess.login);
  const writesSshSecret = clusterAccess.login.kind === 'ssh' && !spec.install.disableSecretCreation;
  const { cluster } = run;
  const usesSsh = access.login.kind === 'ssh' || writesSshSecret;
  const held = cluster && usesSsh ? await run.takeTurn(() => readHeldSsh(cluster, spec.install)) : {};
  const context = { git: spec.git, held, remotes, operation: run.operation };

  const connect = async (way: Access, key: PrivateKey | undefined): Promise<Run['branch']> => {
    const { url, login } = way;
    if (login.kind !== 'ssh') return remotes.branch({ ...way, branch }, retry);
    // Decrypted once, as that is slow by design.
    const opened = { ...login, key: key && { text: plainText(key.key), group: login.key?.group ?? 'git.ssh' } };
    return remotes.branch({ url, branch, login: opened, hostTrust: await trustHost(way, context) }, retry);
  };
  const clusterSsh = writesSshSecret
    ? new ClusterSsh(spec, {
        configuredKey: clusterKey,
        held,
        trust: () => trustHost(clusterAccess, context),
        connect: (key) => connect(clusterAccess, key),
      })
    : undefined;
  return { ...run, spec, clusterSsh, branch: await connect(access, pushKey) };
}

async function loadKeys(...logins: [Login, Login]): Promise<(PrivateKey | undefined)[]> {
  const [ours, clusters] = logins.map((login) => (login.kind === 'ssh' ? login.key : undefined));
  const pushKey = ours && (await loadLoginKey(ours));
  return [pushKey, clusters?.group === ours?.group ? pushKey : clusters && (await loadLoginKey(clusters))];
}
