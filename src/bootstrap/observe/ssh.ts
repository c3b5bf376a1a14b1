import type { ClusterReader } from '../../cluster/client.js';
import { generateKey } from '../../git/ssh/generate.js';
import type { PrivateKey } from '../../git/ssh/keys.js';
import { loadPrivateKey } from '../../git/ssh/keys.js';
import type { HostKey } from '../../git/types.js';
import type { InstallSpec } from '../../spec/install.js';
import type { Spec } from '../../spec/spec.js';
import type { FluxstrapError } from '../../support/errors.js';
import type { HostFacts, SshFacts } from '../model/facts.js';
import { refusal } from '../model/finding.js';
import { gitRepositories, isKind, secretRef, sourceOf } from '../model/flux-objects.js';
import { secretRefOf } from '../model/origin.js';
import { findRoots } from '../model/roots.js';
import type { StoredSsh } from '../model/secret.js';
import { storedSshIn } from '../model/secret.js';
import { hasWrongRights, storedEntry } from '../plan/deploy-key.js';
import { getAll, survey } from './cluster.js';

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
  const replacesKey = line !== undefined && (line === pushKey?.publicLine || hasWrongRights(spec, atHost));
  if (!storedKey || replacesKey)
    return { origin: 'generated', key: await generateKey(generatedKey), replacesKey, hostKeys };
  const spareKey = deployKey && !storedEntry(atHost) ? await generateKey(generatedKey) : undefined;
  return { origin: 'kept', key: storedKey, replacesKey, spareKey, hostKeys };
}

/** From the Secret of the wanted name, else from the one that Flux uses now: a new name does not start trust anew. */
export async function readStoredSsh(
  cluster: ClusterReader,
  { secretName, namespace }: InstallSpec,
): Promise<StoredSsh> {
  const named = storedSshIn(await cluster.get(secretRef(secretName, namespace)));
  if (named.identity || named.knownHosts) return named;
  const roots = findRoots(await survey(cluster, namespace));
  const sourceRefs = roots.map(sourceOf).filter((ref) => isKind(ref, gitRepositories));
  const refs = (await getAll(cluster, sourceRefs)).flatMap((source) => secretRefOf(source) ?? []);
  return (await getAll(cluster, refs)).map(storedSshIn).find(({ identity }) => identity) ?? {};
}

export async function loadStoredKey({
  identity,
  password,
}: StoredSsh): Promise<PrivateKey | FluxstrapError | undefined> {
  if (!identity) return undefined;
  return loadPrivateKey(identity, password, 'identity').catch((cause: FluxstrapError) =>
    refusal({
      summary: "The SSH key in the cluster's Secret cannot be read",
      detail: cause.detail ?? cause.summary,
      remedy: 'Set `git.ssh.privateKey`, or remove identity from the Secret to get a new key.',
    }),
  );
}
