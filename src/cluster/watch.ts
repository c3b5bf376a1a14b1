import { textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { parseJson } from '../support/json.js';
import { type KubeObject, objectId } from '../support/kube-object.js';
import { pause, untilAborted } from '../support/operation.js';
import { backOff } from '../support/retry.js';
import { hasStatus } from './api-error.js';
import { readLines } from './http.js';
import { acceptMetadata, asObject, type Collection, describeCollection, listAll, type Selection } from './list.js';
import type { Kind, Resources } from './resources.js';
import type { Transport } from './transport.js';

/** Shorter than the transport's idle timeout, so that only a dead connection reaches that timeout. */
const watchSeconds = 30;

/** Returns the whole current set, at first and after every change, until `signal` aborts. */
export async function* snapshots(
  transport: Transport,
  resources: Resources,
  { kind, selection, signal }: { kind: Kind; selection: Selection; signal: AbortSignal },
): AsyncIterable<readonly KubeObject[]> {
  let shown: string | undefined;
  for (let setbacks = 0; ; setbacks++) {
    const started = Date.now();
    const path = await untilAborted(resources.listPath(kind, selection.namespace), signal);
    const collection = path ? { kind, path, selection, signal } : undefined;
    const listing = collection && (await listAll(transport, collection));
    const current = new Map(listing?.objects.map((object) => [objectId(object), object]));
    const versions = (): string => [...current.values()].map(({ metadata }) => metadata.resourceVersion).join();
    if (versions() !== shown) yield [...current.values()];

    if (listing) {
      for await (const { type, object } of changes(transport, collection, listing.resourceVersion)) {
        if (type === 'DELETED') current.delete(objectId(object));
        else current.set(objectId(object), object);
        yield [...current.values()];
      }
    }
    shown = versions();
    // A kind that does not exist cannot be watched, so this pause also paces the wait for it.
    if (listing && Date.now() - started > 1000) setbacks = 0;
    await pause(backOff(Math.min(setbacks, 4)), signal);
  }
}

/** Ends when the watch cannot be resumed, and a new list must tell what was missed. */
async function* changes(
  transport: Transport,
  collection: Collection,
  since: string,
): AsyncIterable<{ type: string; object: KubeObject }> {
  const { kind, path, selection, signal } = collection;
  const { labelSelector, fieldSelector, metadataOnly } = selection;
  const query = { labelSelector, fieldSelector, watch: 1, allowWatchBookmarks: 1, timeoutSeconds: watchSeconds };
  let resourceVersion = since;
  try {
    for (let ranItsTime = true; ranItsTime; ) {
      const started = Date.now();
      const reply = await transport.stream({
        action: `watch ${describeCollection(collection)}`,
        path,
        query: { ...query, resourceVersion },
        accept: metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined,
        signal,
      });
      for await (const line of readLines(reply)) {
        const event = parseJson(line);
        const type = textAt(event, 'type');
        const version = textAt(event, 'object', 'metadata', 'resourceVersion');
        if (!type || type === 'ERROR' || !version) return;
        resourceVersion = version;
        if (type !== 'BOOKMARK') yield { type, object: asObject(kind, valueAt(event, 'object')) };
      }
      ranItsTime = Date.now() - started > watchSeconds * 500;
    }
  } catch (error) {
    if (error instanceof FluxstrapError && !hasStatus(error, 404) && !hasStatus(error, 410)) throw error;
  }
}
