import type { Cluster } from '../../cluster/client.js';
import { loadPrivateKey } from '../../git/ssh/keys.js';
import type { InstallSpec } from '../../spec/install.js';
import { textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { gitRepositories, isKind, secretRef, secretText, sourceOf } from '../model/flux-objects.js';
import { getAll, rootsOf, survey } from './cluster.js';

/** What a Secret in the cluster holds for SSH. */
export interface StoredSsh {
  readonly identity?: string | undefined;
  readonly publicKey?: string | undefined;
  readonly password?: string | undefined;
  readonly knownHosts?: string | undefined;
}

/** From the Secret of the wanted name, else from the one that Flux uses now: a new name does not start trust anew. */
export async function readStoredSsh(cluster: Cluster, { secretName, namespace }: InstallSpec): Promise<StoredSsh> {
  const named = storedSshIn(await cluster.get(secretRef(secretName, namespace)));
  if (named.identity || named.knownHosts) return named;
  const roots = rootsOf(await survey(cluster, namespace), namespace);
  const sourceRefs = roots.map(sourceOf).filter((ref) => isKind(ref, gitRepositories));
  const refs = (await getAll(cluster, sourceRefs)).flatMap((source) => {
    const name = textAt(source, 'spec', 'secretRef', 'name');
    return name ? secretRef(name, source.metadata.namespace) : [];
  });
  return (await getAll(cluster, refs)).map(storedSshIn).find(({ identity }) => identity) ?? {};
}

/** From the private half, which is what logs in. A key that cannot be read is reported where it is needed. */
export async function heldPublicLine({ identity, password }: StoredSsh): Promise<string | undefined> {
  if (!identity) return undefined;
  return (await loadPrivateKey(identity, password, 'identity').catch(() => undefined))?.publicLine;
}

export function storedSshIn(secret: KubeObject | undefined): StoredSsh {
  const read = (key: string): string | undefined => secretText(secret, key) || undefined;
  return {
    identity: read('identity'),
    publicKey: read('identity.pub'),
    password: read('password'),
    knownHosts: read('known_hosts'),
  };
}
