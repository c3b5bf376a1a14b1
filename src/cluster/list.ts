import { listAt, textAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { hasStatus, unlessAbsent } from './api-error.js';
import type { Kind } from './resources.js';
import type { Transport } from './transport.js';

export interface Selection {
  readonly namespace?: string | undefined;
  readonly labelSelector?: string | undefined;
  readonly fieldSelector?: string | undefined;
  readonly metadataOnly?: boolean | undefined;
}

export interface Collection {
  readonly kind: Kind;
  readonly path: string;
  readonly selection: Selection;
  readonly signal?: AbortSignal;
}

export interface Listing {
  readonly objects: KubeObject[];
  readonly resourceVersion: string;
}

const pageSizes = { objects: 250, metadata: 1000 };
const maxRestarts = 3;

/** Reads every page. Undefined when the kind does not exist. */
export async function listAll(transport: Transport, collection: Collection): Promise<Listing | undefined> {
  for (let restarts = 0; ; restarts++) {
    try {
      return await unlessAbsent(readPages(transport, collection));
    } catch (error) {
      // The snapshot behind the pages has expired.
      if (!hasStatus(error, 410) || restarts === maxRestarts) throw error;
    }
  }
}

export function describeCollection({ kind, selection }: Collection): string {
  return `${kind.kind} objects${selection.namespace ? ` in ${selection.namespace}` : ''}`;
}

export function acceptMetadata(form: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): string {
  return `application/json;as=${form};g=meta.k8s.io;v=v1,application/json`;
}

/** List items lack their `kind`, and metadata-only responses have a generic one. */
export function asObject({ apiVersion, kind }: Kind, content: unknown): KubeObject {
  return { ...(content as KubeObject), apiVersion, kind };
}

async function readPages(transport: Transport, collection: Collection): Promise<Listing> {
  const { kind, path, selection, signal } = collection;
  const { labelSelector, fieldSelector, metadataOnly } = selection;
  const objects: KubeObject[] = [];
  let next: string | undefined;
  for (;;) {
    const page = await transport.request({
      action: `list ${describeCollection(collection)}`,
      path,
      query: { labelSelector, fieldSelector, limit: pageSizes[metadataOnly ? 'metadata' : 'objects'], continue: next },
      accept: metadataOnly ? acceptMetadata('PartialObjectMetadataList') : undefined,
      signal,
    });
    for (const item of listAt(page, 'items')) objects.push(asObject(kind, item));
    next = textAt(page, 'metadata', 'continue');
    if (!next) return { objects, resourceVersion: textAt(page, 'metadata', 'resourceVersion') ?? '' };
  }
}
