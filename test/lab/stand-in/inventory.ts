import { ignoreAbsent, type KubeApi, type Manifest } from '../kube-api.js';
import type { SharedDefinitions } from './shared-definitions.js';

export interface InventoryEntry {
  /** `<namespace>_<name>_<group>_<kind>` */
  readonly id: string;
  /** The API version without its group. */
  readonly v: string;
}

const group = 'kustomize.toolkit.fluxcd.io';

export function ownerLabels({ metadata }: Manifest): Record<string, string | undefined> {
  return { [`${group}/name`]: metadata.name, [`${group}/namespace`]: metadata.namespace };
}

/** Whether an object carries a setting such as `prune: disabled`, as a label or as an annotation. */
export function isMarked({ metadata }: Manifest, setting: string, value: string): boolean {
  return [metadata.labels, metadata.annotations].some(
    (marks) => marks?.[`${group}/${setting}`]?.toLowerCase() === value,
  );
}

export function isLeftAlone(object: Manifest): boolean {
  return isMarked(object, 'reconcile', 'disabled') || isMarked(object, 'ssa', 'ignore');
}

/** Objects that others depend on are applied first and pruned last. */
export function isDefinition({ kind }: Manifest): boolean {
  return ['CustomResourceDefinition', 'Namespace', 'ClusterRole'].includes(kind);
}

export function entryFor({ apiVersion, kind, metadata }: Manifest): InventoryEntry {
  const [v = '', apiGroup = ''] = apiVersion.split('/').reverse();
  return { id: [metadata.namespace ?? '', metadata.name.replaceAll(':', '__'), apiGroup, kind].join('_'), v };
}

/** Deletes the listed objects, except those that now have another owner or ask to be kept. */
export async function prune(
  api: KubeApi,
  owner: Manifest,
  entries: readonly InventoryEntry[],
  shared: SharedDefinitions,
): Promise<void> {
  const objects = entries.map(objectFor).sort((a, b) => Number(isDefinition(a)) - Number(isDefinition(b)));
  const errors: string[] = [];
  for (const object of objects) {
    const path = await api.pathOf(object).catch(ignoreAbsent);
    const live = path && (await api.get(path));
    if (!live || isLeftAlone(live) || isMarked(live, 'prune', 'disabled')) continue;
    const isOwned = Object.entries(ownerLabels(owner)).every(([key, value]) => live.metadata.labels?.[key] === value);
    if (isOwned || shared.wouldOwn(owner, live)) await api.delete(path).catch((error) => errors.push(error.message));
  }
  if (errors.length > 0) throw new Error(`delete failed, errors: ${errors.join(';')}`);
}

function objectFor({ id, v }: InventoryEntry): Manifest {
  const [, namespace, name = '', apiGroup, kind = ''] = /^([^_]*)_(.+)_([^_]*)_([^_]+)$/.exec(id) ?? [];
  const metadata = { name: name.replaceAll('__', ':'), namespace: namespace || undefined };
  return { apiVersion: apiGroup ? `${apiGroup}/${v}` : v, kind, metadata };
}
