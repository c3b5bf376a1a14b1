import { managersOf, ownManager } from '../../cluster/ownership.js';
import { secretText } from '../../flux/objects.js';
import { isUnreadable } from '../../flux/world.js';
import { variablesName } from '../../spec/flux.js';
import { problem } from '../../spec/problems.js';
import { mapValues, textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import type { Live } from './facts.js';
import { refusal } from './finding.js';
import type { Install } from './install.js';

/** A Secret, or the ConfigMap of the variables, that is never in Git. Keys that it does not mention are the user's. */
export interface WantedSecret {
  readonly ref: ObjectRef;
  readonly type?: string;
  /** Null removes the key. */
  readonly data: Readonly<Record<string, string | Uint8Array | null>>;
  /** If set, keys that we wrote earlier are kept even if `data` lacks them. */
  readonly isPartial?: boolean;
  /** Set if `data` has an SSH key that this run generated. The write may overwrite only this `identity`. */
  readonly replaces?: { readonly identity: string | undefined };
}

/** What a Secret in the cluster holds for SSH. */
export interface StoredSsh {
  readonly identity?: string | undefined;
  readonly publicKey?: string | undefined;
  readonly password?: string | undefined;
  readonly knownHosts?: string | undefined;
  readonly isUnreadable?: boolean;
}

export function storedSshIn(secret: KubeObject | undefined): StoredSsh {
  const read = (key: string): string | undefined => secretText(secret, key) || undefined;
  return {
    identity: read('identity'),
    publicKey: read('identity.pub'),
    password: read('password'),
    knownHosts: read('known_hosts'),
    isUnreadable: secret !== undefined && isUnreadable(secret),
  };
}

/** The data in the API's encoding: base64 for a Secret, and text for a ConfigMap. */
export function storedData({ ref, data }: WantedSecret): Readonly<Record<string, string | null>> {
  const encoding = ref.kind === 'Secret' ? 'base64' : 'utf8';
  return mapValues(data, (value) => (value === null ? null : Buffer.from(value).toString(encoding)));
}

/** The object to create where there is none. */
export function newSecret(secret: WantedSecret): KubeObject {
  const data = Object.fromEntries(Object.entries(storedData(secret)).filter(([, value]) => value !== null));
  return { ...secret.ref, type: secret.type, data };
}

export function isCurrent(secret: WantedSecret, live: KubeObject | undefined): boolean {
  const holds = ([key, value]: [string, string | null]): boolean => (textAt(live, 'data', key) ?? null) === value;
  return live !== undefined && (isUnreadable(live) || Object.entries(storedData(secret)).every(holds));
}

/** Whether we wrote that key of the Secret. Without `key`, whether we wrote any of its data. */
export function wroteKey(secret: KubeObject | undefined, key?: string): boolean {
  return managersOf(secret, 'data', ...(key === undefined ? [] : [key])).includes(ownManager);
}

/** If a Secret is also in Git, we only create it. Flux manages it from then on. */
export function isManagedInGit(ref: ObjectRef, install: Install, live: Live): boolean {
  return live.find(ref) !== undefined && install.objects.some((object) => objectId(object) === objectId(ref));
}

export function variablesRef({ metadata }: KubeObject): ObjectRef {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: variablesName, namespace: metadata.namespace } };
}

export function concurrentKeyError(ref: ObjectRef): FluxstrapError {
  return refusal({
    summary: `Another run has just put its own SSH key in ${describeObject(ref)}`,
    remedy: 'Let that run finish, and then run again; its key is kept.',
  });
}

/** `group` is the path of the options that hold `knownHosts`. */
export function missingHostKeyError(group: string, host: string): FluxstrapError {
  const remedy = 'Add the lines that ssh-keyscan prints for it, once you have checked them.';
  return new FluxstrapError('invalid-input', problem(`${group}.knownHosts`, `has no key for ${host}`, remedy));
}

export function registryLogin(
  registry: string,
  username: string,
  password: string,
): Pick<WantedSecret, 'type' | 'data'> {
  const auths = { [registry]: { username, password, auth: Buffer.from(`${username}:${password}`).toString('base64') } };
  return { type: 'kubernetes.io/dockerconfigjson', data: { '.dockerconfigjson': JSON.stringify({ auths }) } };
}

/**
 * Adds nulls for the keys that we wrote and that are no longer wanted. A Secret with no keys need only exist, because a
 * refresh does not know the values of a write-only Secret.
 */
export function withoutDroppedKeys(wanted: WantedSecret, { find }: Live): WantedSecret {
  const { ref, data, isPartial } = wanted;
  const live = find(ref);
  if (isPartial || (ref.kind === 'Secret' && Object.keys(data).length === 0)) return wanted;
  const dropped = Object.keys(live?.data ?? {}).filter((key) => wroteKey(live, key));
  return { ...wanted, data: { ...Object.fromEntries(dropped.map((key) => [key, null])), ...data } };
}

/** The object once it has been written. */
export function afterWriting(secret: WantedSecret, live: KubeObject | undefined): KubeObject {
  const entries = Object.entries({ ...Object(live?.data), ...storedData(secret) });
  return { ...secret.ref, data: Object.fromEntries(entries.filter(([, value]) => value !== null)) };
}
