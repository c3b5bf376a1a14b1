import type { ClusterReader } from '../../../cluster/client.js';
import { gitRepositories, isKind, secretRef, sourceOf } from '../../../flux/objects.js';
import { secretRefOf } from '../../../flux/source/origin.js';
import type { GitRemotes } from '../../../git/remotes.js';
import { generateKey } from '../../../git/ssh/generate.js';
import type { PrivateKey } from '../../../git/ssh/keys.js';
import { loadPrivateKey } from '../../../git/ssh/keys.js';
import { hostNameOf, keysFor, trustsAny } from '../../../git/ssh/known-hosts.js';
import type { HostKey, HostTrust } from '../../../git/types.js';
import type { GitSpec } from '../../../spec/git.js';
import type { Access, SshLogin } from '../../../spec/git-access.js';
import type { InstallSpec } from '../../../spec/install.js';
import type { Spec } from '../../../spec/spec.js';
import type { FluxstrapError } from '../../../support/errors.js';
import type { Operation } from '../../../support/operation.js';
import { refusal } from '../../model/finding.js';
import { findRoots } from '../../model/roots.js';
import type { StoredSsh } from '../../model/secret.js';
import { missingHostKeyError, storedSshIn } from '../../model/secret.js';
import { getAll, readInstance } from '../../observe/cluster.js';
import type { HostFacts, SshFacts } from '../model/facts.js';
import { hasWrongKeyAccess, storedDeployKey } from '../plan/deploy-key.js';

interface Keys {
  readonly configuredKey: PrivateKey | undefined;
  readonly storedKey: PrivateKey | FluxstrapError | undefined;
  readonly pushKey: PrivateKey | undefined;
  readonly hostKeys: readonly HostKey[];
  readonly atHost: HostFacts;
}

/** Chooses the cluster's key, and generates it if need be. */
export async function observeSsh(
  spec: Spec,
  { configuredKey, storedKey, pushKey, hostKeys, atHost }: Keys,
): Promise<SshFacts> {
  if (configuredKey) return { origin: 'configured', key: configuredKey, replacesKey: true, hostKeys };
  const { generatedKey, deployKey } = spec.git;
  const line = atHost.storedKey;
  // A cluster that is to have a key of its own must not go on with the one that pushes.
  const replacesKey = line !== undefined && (line === pushKey?.publicLine || hasWrongKeyAccess(spec, atHost));
  if (!storedKey || replacesKey)
    return { origin: 'generated', key: await generateKey(generatedKey), replacesKey, hostKeys };
  const spareKey = deployKey && !storedDeployKey(atHost) ? await generateKey(generatedKey) : undefined;
  return { origin: 'kept', key: storedKey, replacesKey, spareKey, hostKeys };
}

/** Reads the Secret of the wanted name, or else the one that Flux uses now, so that a rename keeps the keys. */
export async function readStoredSsh(
  cluster: ClusterReader,
  { secretName, namespace }: InstallSpec,
): Promise<StoredSsh> {
  const named = storedSshIn(await cluster.get(secretRef(secretName, namespace)));
  if (named.identity || named.knownHosts || named.isUnreadable) return named;
  const roots = findRoots(await readInstance(cluster, namespace));
  const sourceRefs = roots.map(sourceOf).filter((ref) => isKind(ref, gitRepositories));
  const refs = (await getAll(cluster, sourceRefs)).flatMap((source) => secretRefOf(source) ?? []);
  return (await getAll(cluster, refs)).map(storedSshIn).find(({ identity }) => identity) ?? {};
}

export async function loadStoredKey(stored: StoredSsh): Promise<PrivateKey | FluxstrapError | undefined> {
  if (!stored.identity) return undefined;
  return loadPrivateKey(stored.identity, stored.password, 'identity').catch((cause: FluxstrapError) =>
    refusal({
      summary: "The SSH key in the cluster's Secret cannot be read",
      detail: cause.detail ?? cause.summary,
      remedy: 'Set `git.ssh.privateKey`, or remove identity from the Secret to get a new key.',
    }),
  );
}

interface Context {
  readonly git: GitSpec;
  readonly stored: StoredSsh;
  readonly remotes: GitRemotes;
  readonly operation: Operation;
}

/** Trusts `knownHosts` first, then the host keys in the cluster's Secret. The server is scanned only if neither has it. */
export async function trustHost(access: Access, { git, stored, remotes, operation }: Context): Promise<HostTrust> {
  const name = hostNameOf(access.url);
  const { pin, hostKeyAlgorithms: algorithms } = sshOf(access);
  const pinned = keysFor((pin ?? sshOf(git.clusterAccess).pin)?.knownHosts ?? '', name);
  if (trustsAny(pinned)) return { keys: pinned, origin: 'pin' };
  if (pin) throw missingHostKeyError(pin.group, name);
  const inSecret = keysFor(stored.knownHosts ?? '', name);
  if (trustsAny(inSecret)) return { keys: inSecret, origin: 'cluster' };
  return remotes.hostKeys({ url: access.url, algorithms, asksUser: !sshOf(git.access).key }, git.retry, operation);
}

function sshOf({ login }: Access): Partial<SshLogin> {
  return login.kind === 'ssh' ? login : {};
}
