import { secretRef } from '../../flux/objects.js';
import { loadPrivateKey } from '../../git/ssh/keys.js';
import { hostNameOf, keysFor, trustsAny } from '../../git/ssh/known-hosts.js';
import { cosignKeysOf, syncSecretNames } from '../../manifests/sync.js';
import { parseAddress } from '../../oci/source.js';
import type { DirectSpec, ManifestsSpec } from '../../spec/direct.js';
import type { Sync } from '../../spec/sync.js';
import { givesLogin } from '../../spec/sync.js';
import type { ClusterRead } from '../model/connections.js';
import type { Facts } from '../model/facts.js';
import type { Instance } from '../model/roots.js';
import type { WantedSecret } from '../model/secret.js';
import { missingHostKeyError, registryLogin } from '../model/secret.js';
import { observeLive } from '../observe/live.js';
import { observeRelated } from '../observe/related.js';
import { guardObjects } from '../plan/guard.js';
import { givenSecretRefs } from '../plan/secrets.js';
import type { RenderInputs } from '../render/version.js';
import { renderDirect } from './render.js';

export interface DirectFacts extends Facts {
  readonly spec: DirectSpec;
}

export async function observeDirect(
  { cluster, operation }: ClusterRead,
  given: DirectSpec,
  instance: Instance,
  { releases, prior }: RenderInputs,
): Promise<DirectFacts> {
  const spec = await withUsableKey(given);
  const { version, install } = await renderDirect({ releases, operation }, spec, instance.controllers, prior);
  const logins = syncSecrets(spec, install.source?.metadata.namespace).map(({ ref }) => ref);
  const secrets = [...givenSecretRefs(spec.install, install), ...logins];
  const live = await observeLive(cluster, instance, { install, former: undefined }, [
    ...secrets,
    ...guardObjects(spec.install, install),
  ]);
  const related = await observeRelated(cluster, { spec, install, live });
  return { spec, server: cluster.server, version, install, live, secrets, owner: prior.owner, ...related };
}

/** Checks the SSH key and converts it for Flux, so that a broken login never replaces a working one. */
export async function withUsableKey(spec: DirectSpec): Promise<DirectSpec> {
  const { sync } = spec;
  if (sync?.kind !== 'GitRepository' || sync.privateKey === undefined) return spec;
  const host = hostNameOf(sync.url);
  if (!trustsAny(keysFor(sync.knownHosts ?? '', host))) throw missingHostKeyError('sync', host);
  const { forFlux } = await loadPrivateKey(sync.privateKey, sync.password, 'sync.privateKey', 'sync.password');
  return { ...spec, sync: { ...sync, privateKey: forFlux.identity, password: forFlux.passphrase } };
}

/** The Secrets that the source of a direct install names, as far as the options fill them. */
export function syncSecrets({ sync, install }: ManifestsSpec, secretNamespace: string | undefined): WantedSecret[] {
  if (!sync) return [];
  const { authority, keys } = syncSecretNames(sync, install.namespace);
  const { secretName, certificateAuthority } = sync;
  // A GitRepository has one Secret for its login and its CA.
  const ca = sync.kind === 'GitRepository' && certificateAuthority ? { 'ca.crt': certificateAuthority } : undefined;
  const login = givesLogin(sync) ? loginOf(sync) : undefined;
  const publicKeys = cosignKeysOf(sync).map((key, index) => [`cosign-${index + 1}.pub`, key]);
  const secrets = [
    secretName &&
      (login || ca) && {
        ref: secretRef(secretName, secretNamespace),
        ...login,
        data: { ...login?.data, ...ca },
        isPartial: !login,
      },
    authority && { ref: secretRef(authority, secretNamespace), data: { 'ca.crt': certificateAuthority ?? '' } },
    keys && { ref: secretRef(keys, secretNamespace), data: Object.fromEntries(publicKeys) },
  ];
  return secrets.flatMap((secret) => secret || []);
}

function loginOf(sync: Sync): Pick<WantedSecret, 'type' | 'data'> {
  const { url, username = 'git', password = '' } = sync;
  if (sync.kind === 'Bucket') return { data: { accesskey: username, secretkey: password } };
  if (sync.kind === 'OCIRepository') return registryLogin(parseAddress(url).host, username, password);
  const { privateKey, knownHosts = '' } = sync;
  // Clear the other kind of login, whoever wrote it. With an SSH key, Flux reads `password` as its passphrase.
  if (privateKey === undefined) return { data: { username, password, bearerToken: null } };
  return { data: { identity: privateKey, known_hosts: knownHosts, password: password || null } };
}
