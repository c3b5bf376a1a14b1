import { retryConflicts } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import { kindOfCrd } from '../../flux/objects.js';
import { listAt, textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import type { ClusterRun } from '../model/connections.js';
import { dropsStorage, migrationVersion, versionsOf } from '../model/definitions.js';
import { writeListed } from './listed.js';

/**
 * Leaves nothing in the cluster that refers to a version which this CRD is about to drop. No object's content
 * changes, so it is safe before the push, and safe to repeat.
 */
export async function migrate(run: ClusterRun, wanted: KubeObject): Promise<void> {
  const { cluster } = run;
  await retryConflicts(async () => {
    const found = await withStorageFor(run, wanted);
    if (found) await migrateKind(cluster, found, versionsOf(wanted, 'served'));
  });
  await cluster.dryRun.apply(wanted);
}

/** In milliseconds. Each API server picks up a new storage version on its own, and nothing shows when it has. */
const storageDelay = 2000;

/** Switches the live CRD to a storage version that the wanted CRD has too, if needed, and returns it. */
async function withStorageFor({ cluster, operation }: ClusterRun, wanted: KubeObject): Promise<KubeObject | undefined> {
  const found = await cluster.get(wanted);
  const storage = found && dropsStorage(wanted, found) && migrationVersion(wanted, found);
  if (!found || !storage) return found;
  const versions = listAt(found, 'spec', 'versions').map((each) => ({
    ...Object(each),
    storage: textAt(each, 'name') === storage,
  }));
  await cluster.patch(found, { metadata: { resourceVersion: found.metadata.resourceVersion }, spec: { versions } });
  await pause(storageDelay, operation.signal);
  return cluster.get(wanted);
}

async function migrateKind(cluster: Cluster, crd: KubeObject, kept: readonly string[]): Promise<void> {
  const kind = kindOfCrd(crd);
  const isDropped = (apiVersion = kind.apiVersion): boolean => !kept.includes(apiVersion.replace(/.*\//, ''));
  const isStored = listAt(crd, 'status', 'storedVersions').some((version) => isDropped(String(version)));

  // Any write stores the object at the current version. Server-side apply fails while managedFields name a dropped one.
  const rewrite = async (object: KubeObject): Promise<void> => {
    const { managedFields = [], resourceVersion } = object.metadata;
    const isOutdated = managedFields.some(({ apiVersion }) => isDropped(apiVersion));
    if (!isStored && !isOutdated) return;
    const current = managedFields.map((entry) =>
      isDropped(entry.apiVersion) ? { ...entry, apiVersion: kind.apiVersion } : entry,
    );
    await cluster.patch(object, isOutdated ? { metadata: { resourceVersion, managedFields: current } } : {});
  };
  const objects = await cluster.list(kind, { metadataOnly: true });
  await Promise.all(objects.map((listed) => writeListed(cluster, listed, rewrite)));
  if (!isStored) return;
  // Should the storage version have changed meanwhile, this conflicts and the kind is migrated again.
  const { resourceVersion } = crd.metadata;
  const status = { storedVersions: versionsOf(crd, 'storage') };
  await cluster.patch(crd, { metadata: { resourceVersion }, status }, { subresource: 'status' });
}
