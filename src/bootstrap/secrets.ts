import type { Cluster } from '../cluster/client.js';
import type { InstallSpec } from '../spec/install.js';
import type { Spec } from '../spec/spec.js';
import { textAt, valueAt } from '../support/data.js';
import { type KubeObject, type ObjectRef, objectId } from '../support/kube-object.js';
import { secretRef } from './flux-objects.js';
import { retryConflicts } from './hold.js';
import type { Install } from './install.js';
import type { Live } from './observe.js';
import type { Run } from './run.js';

/** A Secret that is never in Git. Keys that it does not mention are the user's. */
export interface WantedSecret {
  readonly ref: ObjectRef;
  readonly type: string;
  /** Null for a key that must go. */
  readonly data: Readonly<Record<string, string | null>>;
}

const noLogin = {
  username: null,
  password: null,
  bearerToken: null,
  identity: null,
  'identity.pub': null,
  known_hosts: null,
};

/** The Secrets to look up before `wantedSecrets` can decide. */
export function secretRefs({ install: spec }: Spec, install: Install): ObjectRef[] {
  return [...gitSecretRefs(spec, install), ...pullSecretRefs(spec, install)];
}

export async function wantedSecrets(run: Run, install: Install, live: Live): Promise<WantedSecret[]> {
  const spec = run.spec.install;
  // A Secret that only a patch names is the user's, unless it is we who made it.
  const isOurs = (ref: ObjectRef, found = live.find(ref)): boolean =>
    ref.metadata.name === spec.secretName || !found || wroteKey(found);
  const inGit = new Set(install.objects.map(objectId));
  const isLeftToFlux = (ref: ObjectRef): boolean => inGit.has(objectId(ref)) && live.find(ref) !== undefined;
  const gitSecrets = (spec.disableSecretCreation ? [] : gitSecretRefs(spec, install))
    .filter((ref) => isOurs(ref) && !isLeftToFlux(ref))
    .map(async (ref) => ({ ref, type: 'Opaque', data: await gitSecretData(run, live.find(ref)) }));
  const pullSecrets = pullSecretRefs(spec, install).filter((ref) => !isLeftToFlux(ref));
  return [...(await Promise.all(gitSecrets)), ...pullSecrets.map((ref) => pullSecret(ref, spec))];
}

export async function staleSecrets(run: Run, install: Install, live: Live): Promise<WantedSecret[]> {
  return (await wantedSecrets(run, install, live)).filter((secret) => !isCurrent(secret, live.find(secret.ref)));
}

export function isCurrent({ data }: WantedSecret, live: KubeObject | undefined): boolean {
  const holds = ([key, value]: [string, string | null]): boolean =>
    (textAt(live, 'data', key) ?? null) === encode(value);
  return live !== undefined && Object.entries(data).every(holds);
}

export async function writeSecret(cluster: Cluster, { ref, type, data }: WantedSecret): Promise<void> {
  const encoded = Object.entries(data).map(([key, value]) => [key, encode(value)] as const);
  await retryConflicts(async () => {
    if (await cluster.patch(ref, { data: Object.fromEntries(encoded) })) return;
    await cluster.create({ ...ref, type, data: Object.fromEntries(encoded.filter(([, value]) => value !== null)) });
  });
}

function gitSecretRefs(spec: InstallSpec, { source }: Install): ObjectRef[] {
  const names = new Set([spec.secretName, textAt(source, 'spec', 'secretRef', 'name') ?? spec.secretName]);
  return [...names].map((name) => secretRef(name, source.metadata.namespace));
}

function pullSecretRefs(spec: InstallSpec, { controllers }: Install): ObjectRef[] {
  const { imagePullSecret, registryCredentials } = spec;
  if (imagePullSecret === undefined || registryCredentials === undefined) return [];
  const namespaces = new Set(controllers.map(({ metadata }) => metadata.namespace));
  return [...namespaces].map((namespace) => secretRef(imagePullSecret, namespace));
}

async function gitSecretData({ spec, clusterSsh }: Run, live: KubeObject | undefined): Promise<WantedSecret['data']> {
  const { login, certificateAuthority } = spec.git.clusterAccess;
  const data: Record<string, string | null> =
    login.kind === 'none' || clusterSsh?.keepsKeyOf(live) ? {} : { ...noLogin };
  if (clusterSsh) Object.assign(data, await clusterSsh.secretData(live));
  if (login.kind === 'basic') Object.assign(data, { username: login.username, password: login.password });
  if (login.kind === 'bearer') data.bearerToken = login.token;
  // A CA that somebody else added may be all that lets the cluster trust a server which this machine trusts anyway.
  if (certificateAuthority !== undefined || wroteKey(live, 'ca.crt')) data['ca.crt'] = certificateAuthority ?? null;
  return data;
}

function pullSecret(ref: ObjectRef, { registry, registryCredentials = '' }: InstallSpec): WantedSecret {
  const [username, ...rest] = registryCredentials.split(':');
  const auths = {
    [registry.replace(/\/+$/, '')]: { username, password: rest.join(':'), auth: encode(registryCredentials) },
  };
  return { ref, type: 'kubernetes.io/dockerconfigjson', data: { '.dockerconfigjson': JSON.stringify({ auths }) } };
}

/** Whether we wrote that key, or with no key, any data at all. */
function wroteKey(secret: KubeObject | undefined, key?: string): boolean {
  const path = key === undefined ? ['f:data'] : ['f:data', `f:${key}`];
  const entries = secret?.metadata.managedFields ?? [];
  return entries.some(({ manager, fieldsV1 }) => manager === 'fluxstrap' && valueAt(fieldsV1, ...path) !== undefined);
}

function encode(value: string | null): string | null {
  return value === null ? null : Buffer.from(value).toString('base64');
}
