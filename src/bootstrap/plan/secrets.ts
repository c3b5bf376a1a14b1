import type { InstallSpec } from '../../spec/install.js';
import type { Spec } from '../../spec/spec.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import type { Facts, Live } from '../model/facts.js';
import { secretRef } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import type { WantedSecret } from '../model/secret.js';
import { isCurrent, isLeftToFlux, variablesRef, wroteKey } from '../model/secret.js';
import type { Step } from '../model/step.js';
import { absence } from './drift.js';
import { gitSecretRefs } from './git-secret.js';

/** The Secrets that planning needs to have been looked up. */
export function secretRefs({ install: spec }: Spec, install: Install): ObjectRef[] {
  return [
    ...gitSecretRefs(spec, install),
    ...pullSecretRefs(spec, install),
    ...givenData(spec, install).map(({ ref }) => ref),
  ];
}

/** All but the Git login. */
export function givenSecrets({ spec: { install: spec }, install, live }: Facts): WantedSecret[] {
  const given = givenData(spec, install).map((wanted) => withoutDroppedKeys(wanted, live.find(wanted.ref)));
  const pullSecrets = pullSecretRefs(spec, install).filter((ref) => !isLeftToFlux(ref, install, live));
  return [...pullSecrets.map((ref) => pullSecret(ref, spec)), ...given];
}

/** A step for each that is not as wanted. */
export function writeSecrets(secrets: readonly WantedSecret[], live: Live): Step[] {
  return secrets.flatMap((secret): Step[] => {
    const { ref } = secret;
    const found = live.find(ref);
    if (isCurrent(secret, found)) return [];
    const drift = found ? `${describeObject(ref)} differs from the configuration` : absence(ref, live.terminating);
    return [{ do: 'write-secret', ref, secret, live: found, drift: [drift] }];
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
  const auth = Buffer.from(registryCredentials).toString('base64');
  const auths = { [registry.replace(/\/+$/, '')]: { username, password: rest.join(':'), auth } };
  return { ref, type: 'kubernetes.io/dockerconfigjson', data: { '.dockerconfigjson': JSON.stringify({ auths }) } };
}
