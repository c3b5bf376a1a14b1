import { ApiError, hasStatus, unlessForbidden } from '../cluster/api-error.js';
import type { ClusterReader, Kind } from '../cluster/client.js';
import { isBuiltIn } from '../cluster/normalize.js';
import type { ServedKind } from '../cluster/resources.js';
import { getAtAnyVersion, listServed } from '../cluster/served.js';
import { buildFolder } from '../manifests/build.js';
import type { Capabilities } from '../manifests/helm.js';
import { runHelm } from '../manifests/helm.js';
import type { RemoteBases } from '../manifests/kustomize.js';
import { listAt, textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { groupOf, isFluxKind, objectId } from '../support/kube-object.js';
import type { Operation } from '../support/operation.js';
import { remember } from '../support/remember.js';
import { isContainer, isDefaultObject } from './dependents.js';
import { crds, isDataKind, isDerived, isDerivedKind, isKind } from './objects.js';
import type { ClusterState, Renderer } from './world.js';
import { isUnreadable, unreadable } from './world.js';

/** The model's ports, on a real cluster and with the real programs. */

/** Reads each object and each kind at most once. `known` finds objects that the caller has read already. */
export function liveCluster(
  cluster: ClusterReader,
  known: (ref: ObjectRef) => KubeObject | undefined = () => undefined,
): ClusterState {
  const reads = new Map<string, Promise<unknown>>();
  const read = <T>(key: string, request: () => Promise<T>): Promise<T> => remember(reads, key, request) as Promise<T>;
  const nameOf = (kind: Kind): string => `${groupOf(kind)} ${kind.kind}`;
  const kinds = (): ReturnType<ClusterReader['kinds']> => read('kinds', cluster.kinds);
  const listed = (kind: Kind): Promise<Map<string, KubeObject> | undefined> =>
    read(`list ${nameOf(kind)}`, async () => {
      const objects = await unlessForbidden(listServed(cluster, kind));
      return objects && new Map(objects.map((object) => [objectId(object), object]));
    });
  const metadataOf: ClusterState['metadataOf'] = (kind) =>
    read(`metadata ${nameOf(kind)}`, async () => {
      const served = (await kinds()).find((each) => nameOf(each) === nameOf(kind));
      // An aggregated API is not among the kinds, but has its objects all the same.
      const { apiVersion } = served ?? kind;
      return unlessForbidden(cluster.list({ apiVersion, kind: kind.kind }, { metadataOnly: true }));
    });
  const get = async (ref: ObjectRef): Promise<KubeObject | undefined> => {
    // A cluster has many of Flux's objects, and the model follows references to most of them.
    const all = isFluxKind(ref) ? await listed(ref) : undefined;
    if (all) return all.get(objectId(ref));
    return getAtAnyVersion(cluster, ref).catch((error: unknown) => {
      if (hasStatus(error, 403)) return unreadable(ref);
      // A manifest may name what cannot exist, such as a namespaced object without a namespace.
      if (!(error instanceof FluxstrapError) || error.code !== 'invalid-input') throw error;
      return undefined;
    });
  };
  return {
    get: (ref) => read(`get ${objectId(ref)}`, async () => known(ref) ?? get(ref)),
    list: async (kind) => [...((await listed(kind))?.values() ?? [])],
    mayList: async (kind) => (await listed(kind)) !== undefined,
    metadataOf,
    everything: () =>
      read('everything', async () => {
        const lists = await Promise.all((await kinds()).filter((kind) => !isDerivedKind(kind)).map(metadataOf));
        return lists.flatMap((objects) => objects ?? []).filter((object) => !isDerived(object));
      }),
    async mayHideData(object) {
      if (!isContainer(object)) return isUnreadable(object) && !isBuiltIn(object) && !isFluxKind(object);
      const isInside = (kind: ServedKind): boolean =>
        isKind(object, crds)
          ? object.metadata.name.endsWith(`.${groupOf(kind)}`)
          : kind.namespaced && !isDerivedKind(kind);
      return (await Promise.all((await kinds()).filter(isInside).map(metadataOf))).includes(undefined);
    },
    capabilities: () =>
      read('capabilities', async (): Promise<Capabilities> => {
        const [version, served] = await Promise.all([cluster.version(), kinds()]);
        const names = served.flatMap(({ kind, apiVersions }) =>
          apiVersions.flatMap((each) => [each, `${each}/${kind}`]),
        );
        return { version, apiVersions: [...new Set(names)].sort() };
      }),
    rejects: (manifest) =>
      cluster.dryRun.apply(manifest, { fieldManager: 'kustomize-controller' }).then(
        () => false,
        (error: unknown) => {
          if (!(error instanceof ApiError)) throw error;
          if ([409, 422].includes(error.status) || /is\simmutable|immutable\sfield/.test(error.message)) return true;
          // Only these answers are about the manifest. After any other, Flux's own request may fare differently.
          return [400, 404].includes(error.status) ? false : undefined;
        },
      ),
  };
}

/** The metadata of the objects that somebody has put in a namespace. */
export async function namespaceContents(cluster: ClusterReader, namespace: string): Promise<KubeObject[]> {
  const kinds = (await cluster.kinds()).filter(
    (kind) => kind.namespaced && (kind.kind === 'Pod' || !isDerivedKind(kind)),
  );
  const lists = await Promise.all(kinds.map((kind) => cluster.list(kind, { namespace, metadataOnly: true })));
  const all = lists.flat();
  const owners = new Set(all.flatMap((each) => (isFluxKind(each) ? [] : each.metadata.uid)));
  // An object is represented by its owner only if that lies in the namespace too, and it holds no data itself.
  const isRepresented = (object: KubeObject, references = listAt(object.metadata, 'ownerReferences')): boolean =>
    references.length > 0 &&
    !isDataKind(object) &&
    references.every(
      (owner) =>
        owners.has(textAt(owner, 'uid')) || isDerivedKind({ apiVersion: '', kind: textAt(owner, 'kind') ?? '' }),
    );
  return all.filter((object) => !isDefaultObject(object) && !isRepresented(object));
}

export function programRenderer(operation: Operation, remoteBases?: RemoteBases): Renderer {
  return {
    kustomize: (files, folder) => buildFolder(files, folder, operation, remoteBases),
    helm: (request) => runHelm(request, operation),
    results: new Map(),
  };
}
