import type { Kind } from '../cluster/client.js';
import type { TreeEntry } from '../git/types.js';
import type { FileSource } from '../manifests/files.js';
import type { Capabilities, HelmRequest } from '../manifests/helm.js';
import type { Explanation } from '../support/errors.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import type { Store } from '../support/remember.js';
import type { InventoryEntry } from './objects.js';

/** The ports through which the model reads. None of them can write. */

/** Finds an object at any API version. An object that we may not read is returned as `unreadable(ref)`. */
export type Find = (ref: ObjectRef) => Promise<KubeObject | undefined>;

/** The files of one revision. Files with equal ids have equal contents. */
export interface Tree extends FileSource {
  /** Of an OCI artifact: the digest of its manifest. */
  readonly digest?: string;
  entry(path: string): Promise<TreeEntry | undefined>;
  list(folder: string): Promise<TreeEntry[]>;
}

/** The files, or why we cannot read them. Undefined if Flux's own fetch will fail, so that it keeps what it has. */
export type Fetched = Tree | Explanation | undefined;

/** `find` looks up the Secrets that a source names. */
export interface Sources {
  /** Lets the worlds of many clusters share what they have worked out from a source with one address and edition. */
  readonly shared?: {
    readonly artifacts: Map<string, Promise<unknown>>;
    readonly parsed: Map<string, Promise<unknown[]>>;
  };
  /**
   * Differs between two worlds if they have different files at the source's address. For an unreadable source, that is at
   * any address of its kind. It reads nothing.
   */
  editionOf(source: KubeObject): string;
  /** The files of a GitRepository, an OCIRepository or a Bucket, before any ignore rule. */
  open(source: KubeObject, find: Find): Promise<Fetched>;
  /** The unpacked archive of a chart in a HelmRepository. `version` may be a range. */
  openChart(repository: KubeObject, name: string, version: string, find: Find): Promise<Fetched>;
}

export interface ClusterState {
  readonly get: Find;
  /** Empty if the cluster lacks the kind, or we may not list it. */
  list(kind: Kind): Promise<KubeObject[]>;
  /** Tells these two cases apart. Without it, every kind may be listed. */
  mayList?(kind: Kind): Promise<boolean>;
  /** The metadata of all objects of a kind. Undefined if we may not list it. */
  metadataOf(kind: Kind): Promise<KubeObject[] | undefined>;
  /** The metadata of every object, apart from those that Kubernetes derives, such as pods and events. */
  everything(): Promise<KubeObject[]>;
  /** What an applier has applied, where its status does not say. */
  inventoryOf?(applier: ObjectRef): Promise<InventoryEntry[]>;
  /** Whether data that we cannot see may be deleted with an object. */
  mayHideData?(object: KubeObject): Promise<boolean>;
  /** Undefined if they are not known. */
  capabilities(): Promise<Capabilities | undefined>;
  /** Whether the API server would refuse a manifest as invalid or conflicting. Undefined if we cannot ask it. */
  rejects(manifest: KubeObject): Promise<boolean | undefined>;
}

/** The programs that turn files into objects. */
export interface Renderer {
  kustomize(files: FileSource, folder: string): Promise<KubeObject[]>;
  /** What `helm template` prints. */
  helm(request: HelmRequest): Promise<string>;
  /** Results by the digest of their inputs, so that all the worlds that share a renderer render each only once. */
  readonly results: Store<string, Promise<unknown>>;
  /** Collects the digests whose results may differ from one render to the next. */
  readonly volatile?: Set<string>;
}

/** All that decides what Flux applies to one cluster. */
export interface World {
  readonly sources: Sources;
  readonly cluster: ClusterState;
  /** The Kustomizations at the top of the tree in question. They count as running even while they are suspended. */
  readonly roots: readonly KubeObject[];
  /** Objects that take the place of the cluster's, or join them. */
  readonly applied?: readonly KubeObject[];
  /** Objects that are deleted while their controller is stopped or they are suspended, so Flux prunes nothing for them. */
  readonly deleted?: readonly KubeObject[];
  /** By a Kustomization's id: a part of its build that is known even if its files cannot be read. */
  readonly knownBuilds?: ReadonlyMap<string, readonly KubeObject[]>;
  /** The ids of the appliers that have never synced their present inputs, so that only their inventories count. */
  readonly unsynced?: ReadonlySet<string>;
  /** How a live object's metadata will be when Flux comes to apply or prune it. */
  readonly prepared?: (live: KubeObject) => KubeObject;
  /** Further kinds that hold data, as `Kind.group`. */
  readonly dataKinds?: readonly string[] | undefined;
  /** Whether a variable with no value and no default fails a Kustomization, as it does from Flux 2.9 on. */
  readonly hasStrictVariables?: boolean;
}

/** Stands for an object that may exist, but that we may not read. */
export function unreadable({ apiVersion, kind, metadata: { name, namespace } }: ObjectRef): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace }, isUnreadable: true };
}

export function isUnreadable(object: KubeObject): boolean {
  return object.isUnreadable === true;
}
