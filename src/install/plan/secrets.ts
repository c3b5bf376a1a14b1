import { secretRef } from '../../flux/objects.js';
import type { InstallSpec } from '../../spec/install.js';
import type { ObjectRef } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import type { Facts, Live } from '../model/facts.js';
import { configuredData, givenData } from '../model/inputs.js';
import type { Install } from '../model/install.js';
import type { WantedSecret } from '../model/secret.js';
import { isCurrent, isManagedInGit, registryLogin } from '../model/secret.js';
import type { Step } from '../model/step.js';
import { missingDrift } from './objects.js';

/** The Secrets that the options fill, and the variables' ConfigMap. The source's login is not among them. */
export function givenSecretRefs(spec: InstallSpec, install: Install): ObjectRef[] {
  return [...pullSecretRefs(spec, install), ...configuredData(spec, install).map(({ ref }) => ref)];
}

export function givenSecrets({ spec, install, live }: Facts): WantedSecret[] {
  const pullSecrets = pullSecretRefs(spec.install, install).filter((ref) => !isManagedInGit(ref, install, live));
  return [...pullSecrets.map((ref) => pullSecret(ref, spec.install)), ...givenData({ spec, install, live })];
}

/** A step for each Secret that is not as wanted. */
export function writeSecrets(secrets: readonly WantedSecret[], live: Live): Step[] {
  return secrets.flatMap((secret): Step[] => {
    const { ref } = secret;
    const found = live.find(ref);
    if (isCurrent(secret, found)) return [];
    const drift = found ? `${describeObject(ref)} differs from the configuration` : missingDrift(ref, live.terminating);
    return [{ do: 'write-secret', ref, secret, live: found, drift: [drift] }];
  });
}

function pullSecretRefs(spec: InstallSpec, { controllers }: Install): ObjectRef[] {
  const { imagePullSecret, registryCredentials } = spec;
  if (imagePullSecret === undefined || registryCredentials === undefined) return [];
  const namespaces = new Set(controllers.map(({ metadata }) => metadata.namespace));
  return [...namespaces].map((namespace) => secretRef(imagePullSecret, namespace));
}

function pullSecret(ref: ObjectRef, { registry, registryCredentials = '' }: InstallSpec): WantedSecret {
  const [username = '', ...rest] = registryCredentials.split(':');
  return { ref, ...registryLogin(registry.replace(/\/+$/, ''), username, rest.join(':')) };
}
