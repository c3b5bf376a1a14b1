import { valueAt } from '../support/data.js';
import { matchesGlob } from '../support/glob.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId, versionOf } from '../support/kube-object.js';
import { belongsTo, installedOf, targetOf } from './helm/release.js';
import type { InventoryEntry } from './objects.js';
import {
  clusterScopedId,
  helmRecordPrefix,
  helmReleases,
  inventoryEntries,
  isKind,
  secretRef,
  targetsRemoteCluster,
} from './objects.js';
import { hasPlaceholder, replacePlaceholders } from './placeholders.js';
import { isEncrypted } from './secrets.js';
import type { ClusterState } from './world.js';

/** The hash that kustomize's generators add to a name. */
const generatedName = /^(.*)-[245-9bcdfghkmt]{10}(__(?:ConfigMap|Secret))$/;
/** Charts give a Job a new name at each upgrade, because its spec cannot change. */
const jobName = /^(.*)-[a-z0-9]+(_batch_Job)$/;

export function isGenerated(object: ObjectRef): boolean {
  return generatedName.test(objectId(object));
}

/** What an id shares with those that succeed it, if it is of an object that gets a new name whenever it changes. */
export function stemOf(id: string, applier: ObjectRef): string | undefined {
  const [, name, kind] = generatedName.exec(id) ?? (isKind(applier, helmReleases) ? jobName.exec(id) : null) ?? [];
  return name && `${name}-*${kind}`;
}

/** The objects that a Kustomization or HelmRelease has applied, and which of them a rendered object stands for. */
export class Inventory {
  readonly entries: readonly InventoryEntry[];
  readonly #byId: ReadonlyMap<string, InventoryEntry>;
  /** For each rendered id that is not in the inventory as it is: the entries that it may stand for. */
  readonly #guesses = new Map<string, InventoryEntry[]>();

  constructor(entries: readonly InventoryEntry[]) {
    this.entries = entries;
    this.#byId = new Map(entries.map((entry) => [entry.id, entry]));
  }

  entriesOf(object: ObjectRef): InventoryEntry[] {
    const id = objectId(object);
    const exact = this.#byId.get(id) ?? this.#byId.get(clusterScopedId(id));
    return exact ? [exact] : (this.#guesses.get(id) ?? []);
  }

  /**
   * Finds the entries of the objects whose names we cannot compute: those with a placeholder, and the Secrets whose hash
   * is that of their plaintext. `applied` is the render that Flux has applied.
   */
  match(applied: readonly KubeObject[]): void {
    const unmatched = this.without(applied);
    for (const object of applied) {
      const id = objectId(object);
      const hasUnknownHash = isEncrypted(object) && isGenerated(object);
      if (!hasUnknownHash && !hasPlaceholder(id)) continue;
      const known = (each: string): string => (hasUnknownHash ? each.replace(generatedName, '$1-#$2') : each);
      const pattern = replacePlaceholders(known(id), '*');
      const patterns = [pattern, clusterScopedId(pattern)];
      this.#guesses.set(
        id,
        unmatched.filter((entry) => patterns.some((each) => matchesGlob(each, known(entry.id)))),
      );
    }
  }

  /** The entries that none of the objects stands for. */
  without(objects: readonly ObjectRef[]): InventoryEntry[] {
    const taken = new Set(objects.flatMap((object) => this.entriesOf(object)));
    return this.entries.filter((entry) => !taken.has(entry));
  }
}

/**
 * The entries of an applier's inventory. A HelmRelease has none before Flux 2.8, or while it has yet to take over a
 * release that somebody else installed. Its objects are then found by Helm's annotations.
 */
export async function appliedBy(applier: KubeObject, cluster: ClusterState): Promise<InventoryEntry[]> {
  if (cluster.inventoryOf) return cluster.inventoryOf(applier);
  const entries = inventoryEntries(applier);
  if (entries.length > 0 || !isKind(applier, helmReleases) || targetsRemoteCluster(applier)) return entries;
  const installed = installedOf(applier);
  const target = installed ?? targetOf(applier);
  if (!installed) {
    const isHelmRecord = ({ metadata: { name, namespace } }: KubeObject): boolean =>
      namespace === target.storageNamespace && name.startsWith(`${helmRecordPrefix}${target.name}.v`);
    const stored = await cluster.metadataOf(secretRef('', undefined));
    if (!stored?.some(isHelmRecord)) return [];
  }
  // Kubernetes copies annotations to some of the objects that it derives.
  const own = (await cluster.everything()).filter(
    (each) => belongsTo(target, each) && !valueAt(each, 'metadata', 'ownerReferences'),
  );
  return own.map((object) => ({ id: objectId(object), version: versionOf(object) }));
}
