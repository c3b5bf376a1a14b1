import { retryConflicts } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import type { InstallSpec } from '../../spec/install.js';
import type { Spec } from '../../spec/spec.js';
import { textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject, type ObjectRef } from '../../support/kube-object.js';
import { isLeftToFlux, wroteKey } from '../guards/secret-owner.js';
import { secretRef } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import type { Live } from '../observe/cluster.js';
import { storedSshIn } from '../observe/stored-ssh.js';
import { variablesRef } from '../observe/variables.js';
import type { Run } from '../run.js';
import { gitSecretRefs, gitSecrets } from './git-secret.js';

/** A Secret, or the ConfigMap of the variables, that is never in Git. Keys that it does not mention are the user's. */
export interface WantedSecret {
  readonly ref: ObjectRef;
  readonly type?: string;
  /** Null for a key that must go. */
  readonly data: Readonly<Record<string, string | Uint8Array | null>>;
  /** Set when `data` has a key that this run generated: the one, if any, whose place it may take. */
  readonly replaces?: { readonly identity: string | undefined };
}

/** The Secrets to look up before `wantedSecrets` can decide. */
export function secretRefs({ install: spec }: Spec, install: Install): ObjectRef[] {
  return [
    ...gitSecretRefs(spec, install),
    ...pullSecretRefs(spec, install),
    ...givenData(spec, install).map(({ ref }) => ref),
  ];
}

export async function wantedSecrets(run: Run, install: Install, live: Live): Promise<WantedSecret[]> {
  const spec = run.spec.install;
  const given = givenData(spec, install).map((wanted) => withoutDroppedKeys(wanted, live.find(wanted.ref)));
  const pullSecrets = pullSecretRefs(spec, install).filter((ref) => !isLeftToFlux(ref, install, live));
  const logins = (await gitSecrets(run, install, live)).map((wanted) => yieldingToRivals(run, wanted, live));
  return [...logins, ...pullSecrets.map((ref) => pullSecret(ref, spec)), ...given];
}

export async function staleSecrets(run: Run, install: Install, live: Live): Promise<WantedSecret[]> {
  return (await wantedSecrets(run, install, live)).filter((secret) => !isCurrent(secret, live.find(secret.ref)));
}

export function isCurrent({ ref, data }: WantedSecret, live: KubeObject | undefined): boolean {
  const holds = ([key, value]: [string, string | Uint8Array | null]): boolean =>
    (textAt(live, 'data', key) ?? null) === stored(ref, value);
  return live !== undefined && Object.entries(data).every(holds);
}

export async function writeSecret(cluster: Cluster, secret: WantedSecret): Promise<void> {
  const { ref, type, data, replaces } = secret;
  const encoded = Object.entries(storedData(secret));
  await retryConflicts(async () => {
    const found = replaces && (await cluster.get(ref));
    const { identity } = storedSshIn(found);
    // After a lost reply, the key that is there is ours.
    if (identity && identity !== replaces?.identity && identity !== data.identity) throw rivalKey(ref);
    const metadata = found && { resourceVersion: found.metadata.resourceVersion };
    if ((found || !replaces) && (await cluster.patch(ref, { metadata, data: Object.fromEntries(encoded) }))) return;
    await cluster.create({ ...ref, type, data: Object.fromEntries(encoded.filter(([, value]) => value !== null)) });
  });
}

/** Its data as the API spells it. */
export function storedData({ ref, data }: WantedSecret): WantedSecret['data'] {
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, stored(ref, value)]));
}

/** Of two runs that each generate a key, only the first to store it may go on to show or register it. */
function yieldingToRivals({ clusterSsh, spec }: Run, wanted: WantedSecret, live: Live): WantedSecret {
  if (clusterSsh?.keyOrigin !== 'generated') return wanted;
  const found = live.find(wanted.ref);
  // We would not be generating a key if this Secret had had one to keep when the run began.
  if (wanted.ref.metadata.name === spec.install.secretName && clusterSsh.keepsKeyOf(found)) throw rivalKey(wanted.ref);
  return wanted.data.identity ? { ...wanted, replaces: { identity: storedSshIn(found).identity } } : wanted;
}

function rivalKey(ref: ObjectRef): FluxstrapError {
  return new FluxstrapError('refused', {
    summary: `Another run has just put its own SSH key in ${describeObject(ref)}`,
    remedy: 'Let that run finish, and then run again; its key is kept.',
  });
}

function pullSecretRefs(spec: InstallSpec, { controllers }: Install): ObjectRef[] {
  const { imagePullSecret, registryCredentials } = spec;
  if (imagePullSecret === undefined || registryCredentials === undefined) return [];
  const namespaces = new Set(controllers.map(({ metadata }) => metadata.namespace));
  return [...namespaces].map((namespace) => secretRef(imagePullSecret, namespace));
}

function givenData({ secrets = {}, variables }: InstallSpec, { root }: Install): WantedSecret[] {
  return [
    ...Object.entries(secrets).map(([name, data]) => ({ ref: secretRef(name, root.metadata.namespace), data })),
    ...(variables ? [{ ref: variablesRef(root), data: variables }] : []),
  ];
}

/** A Secret that is given with no keys need only exist, which is all that a refresh can ask of a write-only one. */
function withoutDroppedKeys({ ref, data }: WantedSecret, live: KubeObject | undefined): WantedSecret {
  if (ref.kind === 'Secret' && Object.keys(data).length === 0) return { ref, data };
  const dropped = Object.keys(live?.data ?? {}).filter((key) => wroteKey(live, key));
  return { ref, data: { ...Object.fromEntries(dropped.map((key) => [key, null])), ...data } };
}

function pullSecret(ref: ObjectRef, { registry, registryCredentials = '' }: InstallSpec): WantedSecret {
  const [username, ...rest] = registryCredentials.split(':');
  const auths = {
    [registry.replace(/\/+$/, '')]: { username, password: rest.join(':'), auth: encode(registryCredentials) },
  };
  return { ref, type: 'kubernetes.io/dockerconfigjson', data: { '.dockerconfigjson': JSON.stringify({ auths }) } };
}

function stored({ kind }: ObjectRef, value: string | Uint8Array | null): string | Uint8Array | null {
  return kind === 'Secret' ? encode(value) : value;
}

function encode(value: string | Uint8Array | null): string | null {
  return value === null ? null : Buffer.from(value).toString('base64');
}
