import { textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { secretRef } from '../objects.js';
import type { Texts } from '../secrets.js';
import { textsOf } from '../secrets.js';
import type { Find } from '../world.js';

/** The entries of the Secrets that a source names. */
export interface Credentials {
  readonly login: Texts;
  readonly certificateAuthority: string | undefined;
}

export async function credentialsOf(source: KubeObject, find: Find): Promise<Credentials> {
  const secretIn = async (field: string): Promise<Texts> => {
    const name = textAt(source, 'spec', field, 'name');
    return textsOf(name ? await find(secretRef(name, source.metadata.namespace)) : undefined);
  };
  const [login, certificates] = await Promise.all([secretIn('secretRef'), secretIn('certSecretRef')]);
  return { login, certificateAuthority: certificates['ca.crt'] || login['ca.crt'] || login.caFile || undefined };
}
