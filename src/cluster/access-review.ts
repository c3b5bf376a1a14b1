import { textAt, valueAt } from '../support/data.js';
import { groupOf, type ObjectRef } from '../support/kube-object.js';
import { ApiError } from './api-error.js';
import type { Resources } from './resources.js';
import type { Transport } from './transport.js';

/** What the API server can tell of itself, and of the Kubernetes user. */

export interface Right {
  readonly verb: 'get' | 'list' | 'watch' | 'create' | 'patch' | 'delete';
  readonly ref: ObjectRef;
}

export async function serverVersion(transport: Transport): Promise<string> {
  const reply = await transport.request({ action: 'read the Kubernetes version', path: '/version' });
  const [major, minor] = [textAt(reply, 'emulationMajor'), textAt(reply, 'emulationMinor')];
  const built = textAt(reply, 'gitVersion') ?? '';
  const emulated = major && minor && `v${Number.parseInt(major, 10)}.${Number.parseInt(minor, 10)}.`;
  return emulated && !built.startsWith(emulated) ? `${emulated}0` : built;
}

/** Undefined for a kind that the cluster lacks, and where a proxy in front of it keeps the question back. */
export async function reviewAccess(
  transport: Transport,
  resources: Resources,
  right: Right | undefined,
): Promise<boolean | undefined> {
  const resourceAttributes = right ? await attributesOf(resources, right) : { verb: '*', group: '*', resource: '*' };
  if (!resourceAttributes) return undefined;
  try {
    const reply = await transport.request({
      action: 'ask for our rights',
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews',
      body: { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } },
    });
    return valueAt(reply, 'status', 'allowed') === true;
  } catch (error) {
    if (error instanceof ApiError && [403, 404, 405].includes(error.status)) return undefined;
    throw error;
  }
}

async function attributesOf(resources: Resources, { verb, ref }: Right): Promise<object | undefined> {
  const { name, namespace } = ref.metadata;
  // A right without a namespace is for all of them. Only the resource's plural and scope are needed here.
  const place = await resources.locate({ ...ref, metadata: { name, namespace: namespace ?? '*' } });
  if (!place) return undefined;
  // A request for a namespace counts as lying within it.
  const within = ref.kind === 'Namespace' && verb !== 'create' ? name : undefined;
  return { verb, group: groupOf(ref), resource: place.plural, name, namespace: place.namespaced ? namespace : within };
}
