import type { Discovered } from '../../install/engine.js';
import { type DirectSpec, recordedFields } from '../../spec/direct.js';
import type { Fields } from '../../spec/field.js';
import { givesLogin } from '../../spec/sync.js';
import { valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { isSameSetting } from './compare.js';

/** Compares the fleet file with the options that a direct install has recorded. */
export function differencesOfDirect({ settings, sync, install }: DirectSpec, found: Discovered): Map<string, unknown> {
  const real = { ...found.install, sync: found.install.sync && { path: './', ...found.install.sync } };
  const stated = { ...settings, version: install.version, variables: install.variables };
  const values = new Map(differences(recordedFields, real, stated));
  if (values.has('patches')) refuseSecrets(real.patches ?? '');
  // The login is not imported: the cluster keeps the Secret that it has.
  values.delete('sync.username');
  values.delete('sync.knownHosts');
  if (found.login && !(sync && givesLogin(sync))) {
    if (sync?.secretName === found.login) values.delete('sync.secretName');
    else values.set('sync.secretName', found.login);
  }
  return values;
}

/** A group that the cluster lacks is unset as a whole, since an empty group may be invalid. */
function differences(fields: Fields, real: unknown, stated: unknown, prefix = ''): [string, unknown][] {
  return Object.entries(fields).flatMap(([name, field]): [string, unknown][] => {
    const [option, value, given] = [prefix + name, valueAt(real, name), valueAt(stated, name)];
    if (field.type === 'group' && value !== undefined) return differences(field.fields, value, given, `${option}.`);
    return isSameSetting(option, value, given) ? [] : [[option, value]];
  });
}

/** Searches for keywords, because patches nest as text to any depth. A patch that only refers to a Secret passes. */
function refuseSecrets(patches: string): void {
  const hasSecretData = /\bSecret\b/.test(patches) && /\bdata\b/.test(patches);
  if (!hasSecretData && !/\b(stringData|secretGenerator)\b/.test(patches)) return;
  throw new FluxstrapError('refused', {
    summary: 'The patches may hold a secret, and so are not written into the fleet file',
    remedy: 'Set `patches` for this cluster, as { file: PATH }, and import again.',
  });
}
