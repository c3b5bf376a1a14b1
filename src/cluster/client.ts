import type { KubernetesSpec } from '../spec/kubernetes.js';
import { describeObject, type KubeObject, type ObjectRef } from '../support/kube-object.js';
import type { Operation } from '../support/operation.js';
import type { ServerAccess } from './access.js';
import { resolveAccess } from './access.js';
import { type Right, reviewAccess, serverVersion } from './access-review.js';
import { unlessAbsent, unservedKind } from './api-error.js';
import { asKubeconfig } from './as-kubeconfig.js';
import { acceptMetadata, asObject, listAll, type Selection } from './list.js';
import { normalize } from './normalize.js';
import { ownManager } from './ownership.js';
import type { ServedKind } from './resources.js';
import { createResources, type Kind } from './resources.js';
import { type ApiRequest, createTransport, type Transport } from './transport.js';
import { snapshots } from './watch.js';

export type { Kind, Right, Selection };

/** Absence is a result: of an object, its kind or its version. Everything else that fails is an error. */
export interface ClusterReader {
  /** For messages. It holds no secret. */
  readonly server: string;
  /** Such as `v1.34.3`. Of a server that emulates an older release, that one. */
  version(): Promise<string>;
  /** Whether the Kubernetes user may do this; with no right named, whether it may do everything. Undefined if unknown. */
  allows(right?: Right): Promise<boolean | undefined>;
  get(ref: ObjectRef, options?: { metadataOnly?: boolean }): Promise<KubeObject | undefined>;
  list(kind: Kind, selection?: Selection): Promise<KubeObject[]>;
  /** The kind at its preferred served version. */
  servedKind(group: string, kind: string): Promise<Kind | undefined>;
  /** All that can be listed, apart from aggregated APIs. */
  kinds(): Promise<ServedKind[]>;
  /** The server judges these as writes, and stores nothing. */
  readonly dryRun: Writes;
  /**
   * Calls `decide` with the whole current set, at first and after every change, until it returns something
   * other than undefined. It outlasts dropped watches and restarts. `signal` ends it with the signal's reason.
   */
  watch<T>(
    kind: Kind,
    selection: Selection,
    decide: (objects: readonly KubeObject[]) => T | undefined,
    signal?: AbortSignal,
  ): Promise<T>;
  watchObject<T>(
    ref: ObjectRef,
    decide: (object: KubeObject | undefined) => T | undefined,
    signal?: AbortSignal,
  ): Promise<T>;
}

interface Writes {
  /** Server-side and forced, as the manager `flux` unless another is named. */
  apply(object: KubeObject, options?: { fieldManager?: string | undefined }): Promise<KubeObject>;
  /** When a reply is lost, the repeated request meets the first one's object and fails with `AlreadyExists`. */
  create(object: KubeObject): Promise<KubeObject>;
  patch(ref: ObjectRef, mergePatch: object, options?: { subresource?: 'status' }): Promise<KubeObject | undefined>;
}

export interface Cluster extends ClusterReader, Writes {
  /** For a program that is to write in our name. It holds the credential. */
  kubeconfig(): Promise<object>;
  /** Dependents go in the background. False when the object was absent. */
  delete(
    ref: ObjectRef,
    options?: { uid?: string | undefined; resourceVersion?: string | undefined },
  ): Promise<boolean>;
}

/** Sends nothing yet. Every call is bound to the operation's signal, which also closes the sockets. */
export async function connect(spec: KubernetesSpec, operation: Operation): Promise<Cluster> {
  const access = await resolveAccess(spec, operation);
  return createCluster(access, createTransport(access, spec, operation), operation);
}

function createCluster(access: ServerAccess, transport: Transport, operation: Operation): Cluster {
  const { server } = access.endpoint;
  const resources = createResources(transport);

  type Details = Omit<ApiRequest, 'action' | 'path'> & { subresource?: string | undefined };
  const send = async (verb: string, ref: ObjectRef, { subresource, ...details }: Details): Promise<KubeObject> => {
    const action = `${verb} ${describeObject(ref)}`;
    const place = await resources.locate(ref);
    if (!place) throw unservedKind(`Cannot ${action} at ${server}`);
    const path = details.method === 'POST' ? place.collection : [place.path, subresource].filter(Boolean).join('/');
    return asObject(ref, await transport.request({ ...details, action, path }));
  };

  const watch: Cluster['watch'] = async (kind, selection, decide, early) => {
    const signal = early ? AbortSignal.any([operation.signal, early]) : operation.signal;
    for await (const objects of snapshots(transport, resources, { kind, selection, signal })) {
      const verdict = decide(objects);
      if (verdict !== undefined) return verdict;
      early?.throwIfAborted();
    }
    throw signal.reason;
  };

  const writes = (dryRun: 'All' | undefined): Writes => ({
    apply: (object, { fieldManager = 'flux' } = {}) =>
      send('apply', object, {
        method: 'PATCH',
        contentType: 'application/apply-patch+yaml',
        query: { fieldManager, force: 'true', dryRun },
        body: normalize(object),
      }),
    create: (object) =>
      send('create', object, { method: 'POST', query: { fieldManager: ownManager, dryRun }, body: object }),
    patch: (ref, body, { subresource } = {}) =>
      unlessAbsent(
        send('patch', ref, {
          method: 'PATCH',
          contentType: 'application/merge-patch+json',
          query: { fieldManager: ownManager, dryRun },
          subresource,
          body,
        }),
      ),
  });

  return {
    server,
    kubeconfig: () => asKubeconfig(access),
    version: () => serverVersion(transport),
    allows: (right) => reviewAccess(transport, resources, right),
    servedKind: resources.servedKind,
    kinds: resources.kinds,
    get: (ref, { metadataOnly } = {}) =>
      unlessAbsent(send('get', ref, { accept: metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined })),
    async list(kind, selection = {}) {
      const path = await resources.listPath(kind, selection.namespace);
      return (path ? await listAll(transport, { kind, path, selection }) : undefined)?.objects ?? [];
    },
    ...writes(undefined),
    dryRun: writes('All'),
    async delete(ref, { uid, resourceVersion } = {}) {
      const body = { propagationPolicy: 'Background', preconditions: { uid, resourceVersion } };
      return (await unlessAbsent(send('delete', ref, { method: 'DELETE', body }))) !== undefined;
    },
    watch,
    async watchObject(ref, decide, signal) {
      // Refuses a missing name or namespace, which would widen the watch to other objects.
      await resources.locate(ref);
      const fieldSelector = `metadata.name=${ref.metadata.name.replace(/[\\,=]/g, '\\$&')}`;
      return watch(ref, { namespace: ref.metadata.namespace, fieldSelector }, ([object]) => decide(object), signal);
    },
  };
}
