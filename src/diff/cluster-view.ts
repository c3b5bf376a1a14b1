import type { Kind } from '../cluster/resources.js';
import { copiesSecrets } from '../flux/kustomize/variables.js';
import { isApplier, isConfig, isKind, isSource, isSuspended, kustomizations, parentRefOf } from '../flux/objects.js';
import { hasPlaceholder, placeholderFor } from '../flux/placeholders.js';
import type { Texts } from '../flux/secrets.js';
import { withTexts } from '../flux/secrets.js';
import type { ClusterState } from '../flux/world.js';
import { unreadable } from '../flux/world.js';
import { isRecord, mapValues } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';

const secrets: Kind = { apiVersion: 'v1', kind: 'Secret' };

/**
 * A live cluster, as a request may see it. A request could copy a Secret's values into any manifest that we print, so
 * they come only from Git. And nothing is sent to the API server, not even for a dry run.
 */
export function withoutSecrets(live: ClusterState, declared: () => Promise<ClusterState>): ClusterState {
  let listing: Promise<Map<string, KubeObject> | undefined> | undefined;
  const listed = (): NonNullable<typeof listing> =>
    (listing ??= live.metadataOf(secrets).then((all) => all && new Map(all.map((each) => [objectId(each), each]))));
  const cleaned = withoutCopiedSecrets(live, declared);
  return {
    ...live,
    list: async (kind) => Promise.all((await live.list(kind)).map(cleaned)),
    async get(ref) {
      if (!isKind(ref, secrets)) return live.get(ref).then((object) => object && cleaned(object));
      const all = await listed();
      const found = all?.get(objectId(ref));
      if (all && !found) return undefined;
      const inGit = (await (await declared()).get(ref)) ?? unreadable(ref);
      return found ? { ...inGit, metadata: found.metadata } : inGit;
    },
    everything: async () => [
      ...(await live.everything()),
      ...((await listed()) ? [] : await (await declared()).list(secrets)),
    ],
    rejects: async () => undefined,
  };
}

/**
 * Flux copies secrets into what it applies, as variables or by decrypting. Where such an object is the input of a render,
 * this gives it as Git has it, with a placeholder for each secret.
 */
function withoutCopiedSecrets(
  live: ClusterState,
  declared: () => Promise<ClusterState>,
): (object: KubeObject) => Promise<KubeObject> {
  let readers: Promise<Set<string>> | undefined;
  let inGit: Promise<Map<string, KubeObject>> | undefined;
  return async (object) => {
    const parent = parentRefOf(object);
    if (!parent || !(isApplier(object) || isSource(object) || isConfig(object))) return object;
    readers ??= live.list(kustomizations).then((all) => new Set(all.filter(copiesSecrets).map(objectId)));
    if ((await readers).size === 0) return object;

    inGit ??= declared().then(async (git) => new Map((await git.everything()).map((each) => [objectId(each), each])));
    const manifest = (await inGit).get(objectId(object));
    const field = isConfig(object) ? 'data' : 'spec';
    if (!manifest) return (await readers).has(objectId(parent)) ? withUnknownInputs(object) : object;
    if (!hasPlaceholder(manifest[field])) return object;
    const suspension = isSuspended(object) && { suspend: true };
    return { ...object, [field]: { ...(manifest[field] as object), ...suspension } };
  };
}

/** Without its manifest, any of an object's entries, values or variables may be a secret. */
function withUnknownInputs(object: KubeObject): KubeObject {
  const hidden = (value: unknown, path: string): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => hidden(item, `${path}.${index}`));
    if (isRecord(value)) return mapValues(value, (item, key) => hidden(item, `${path}.${key}`));
    return typeof value === 'string' ? placeholderFor(path, true) : value;
  };
  const id = objectId(object);
  if (isConfig(object)) return { ...object, data: hidden(object.data, id) };
  const { values, postBuild, ...rest } = isRecord(object.spec) ? object.spec : {};
  const variables = isRecord(postBuild) && {
    postBuild: { ...postBuild, substitute: hidden(postBuild.substitute, id) },
  };
  return { ...object, spec: { ...rest, ...(values !== undefined && { values: hidden(values, id) }), ...variables } };
}

/** An object that only the cluster has. A source of variables is known to hold `variables`, and may hold others. */
export function unknownObject(ref: ObjectRef, variables: Texts = {}): KubeObject {
  return isConfig(ref) ? withTexts(unreadable(ref), variables) : unreadable(ref);
}
