import { createHash } from 'node:crypto';
import { ignoreAbsent, type KubeApi, type Manifest } from '../kube-api.js';
import { untilDefined } from '../manifests.js';
import { isDefinition, isLeftAlone, isMarked, ownerLabels } from './inventory.js';
import type { SharedDefinitions } from './shared-definitions.js';
import { versionOf } from './shared-definitions.js';

/** By API path: what was last applied, and the resource version that resulted. */
export type Applied = Map<string, string>;

const fieldManager = 'kustomize-controller';

/** Applies a Kustomization's objects: definitions, then the rest. If one of the rest is invalid, none of them is. */
export async function applyInStages(
  api: KubeApi,
  owner: Manifest,
  built: readonly Manifest[],
  applied: Applied,
  shared: SharedDefinitions,
): Promise<void> {
  const encrypted = built.find((object) => object.sops);
  if (encrypted && !owner.spec.decryption) {
    const problem = 'is SOPS encrypted, configuring decryption is required for this secret to be reconciled';
    throw new Error(`${describe(encrypted)} ${problem}`);
  }
  const objects = built.filter((object) => !object.sops).map((object) => withOwner(object, owner));

  // Flux appends what it did apply to its error.
  const log: string[] = [];
  const withLog = (error: Error): never => {
    throw new Error([error.message, ...log].join('\n'));
  };
  for (const isFirstStage of [true, false]) {
    const stage = objects.filter((object) => isDefinition(object) === isFirstStage);
    const due = await forAll(stage, async (object) => {
      const path = await api.pathOf(object);
      if (!object.metadata.namespace && /\/namespaces\/[^/]+\//.test(path)) throw new Error('namespace not specified');
      const found = await api.getMetadata(path);
      const live = found && { ...found, kind: object.kind };
      if (!isDue(object, live, applied.get(path))) return [];
      if (live && shared.joins(owner, object, live)) return [];
      if (live) await adoptStrayFields(api, path, live);
      // A dry run of Flux's CRDs would double the cost of an install.
      if (isFirstStage) return [object];
      await api.applyAs(fieldManager, object, { dryRun: true }).catch(async (error) => {
        const isForced = owner.spec.force || isMarked(object, 'force', 'enabled');
        if (!live || !isForced || error.status !== 422) throw error;
        await api.delete(path);
        // No controller runs that would release a claim.
        await api.patch(path, { metadata: { finalizers: null } }).catch(ignoreAbsent);
      });
      return [object];
    }).catch(withLog);
    await forAll(due, async (object) => {
      const result = await api.applyAs(fieldManager, object);
      applied.set(await api.pathOf(object), fingerprint(object, result));
      shared.noteWrite(object, result);
      return [];
    });
    await untilDefined(api, due);
    log.push(...due.map((object) => `${describe(object)} configured`));
  }
}

/** Takes over what kubectl set, and what was there before the first apply, so that applying removes it. */
async function adoptStrayFields(api: KubeApi, path: string, { metadata }: Manifest): Promise<void> {
  const entries: { manager: string; subresource?: string; fieldsV1: object }[] = metadata.managedFields ?? [];
  const isStray = ({ manager, subresource }: (typeof entries)[number]): boolean =>
    !subresource && /^(kubectl|before-first-apply$)/.test(manager);
  if (!entries.some(isStray)) return;
  const taken = entries.filter((entry) => isStray(entry) || entry.manager === fieldManager);
  const ours = {
    ...taken[0],
    manager: fieldManager,
    operation: 'Apply',
    fieldsV1: taken.map(({ fieldsV1 }) => fieldsV1).reduce(union),
  };
  const value = [...entries.filter((entry) => !taken.includes(entry)), ours];
  await api.patch(path, [{ op: 'replace', path: '/metadata/managedFields', value }]);
}

function union(a: object, b: object): object {
  const merged: Record<string, object> = { ...a };
  for (const [key, fields] of Object.entries(b)) merged[key] = union(merged[key] ?? {}, fields);
  return merged;
}

function isDue(object: Manifest, live: Manifest | undefined, lastApplied: string | undefined): boolean {
  if (isLeftAlone(object)) return false;
  if (!live) return true;
  return !isLeftAlone(live) && !isMarked(object, 'ssa', 'ifnotpresent') && fingerprint(object, live) !== lastApplied;
}

function fingerprint(object: Manifest, live: Manifest): string {
  return createHash('sha256').update(JSON.stringify(object)).update(versionOf(live)).digest('hex');
}

function withOwner(object: Manifest, owner: Manifest): Manifest {
  const labels = { ...object.metadata.labels, ...ownerLabels(owner) };
  return { ...object, metadata: { ...object.metadata, labels } };
}

/** In parallel. It waits for every object before it fails, so that no write lands after the turn has ended. */
async function forAll(objects: Manifest[], step: (object: Manifest) => Promise<Manifest[]>): Promise<Manifest[]> {
  const results = await Promise.allSettled(objects.map(step));
  return results.flatMap((result, index) => {
    if (result.status === 'fulfilled') return result.value;
    throw new Error(`${describe(objects[index] as Manifest)} dry-run failed: ${result.reason.message}`);
  });
}

function describe({ kind, metadata }: Manifest): string {
  return [kind, metadata.namespace, metadata.name].filter(Boolean).join('/');
}
