import { isDeepStrictEqual } from 'node:util';
import { isBuiltIn, normalize } from '../cluster/normalize.js';
import { listAt, valueAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { isFluxKind, objectId } from '../support/kube-object.js';
import type { Render } from './controller.js';
import type { Update } from './effect.js';
import { hooksReplacedByUpgrade } from './helm/release.js';
import type { Inventory } from './inventory.js';
import { helmReleases, isDataKind, isKind, isLeftAlone, isMarked, targetsRemoteCluster } from './objects.js';
import { hasPlaceholder } from './placeholders.js';
import type { Stale } from './prune.js';
import { lookUp } from './prune.js';
import type { Pair } from './renders.js';
import { startsForcing } from './renders.js';
import { isEncrypted } from './secrets.js';
import { claimsScaledAway } from './stateful-sets.js';
import type { ClusterState, World } from './world.js';
import { isUnreadable, unreadable } from './world.js';

/** Updates that delete something. */

/** The fields of Kubernetes' own kinds that cannot change. They decide only where the API server cannot be asked. */
const immutableFields: Readonly<Record<string, readonly string[]>> = {
  PersistentVolumeClaim: [
    'storageClassName',
    'accessModes',
    'volumeName',
    'volumeMode',
    'selector',
    'dataSource',
    'dataSourceRef',
    'resources',
  ].map((field) => `spec.${field}`),
  PersistentVolume: ['csi', 'hostPath', 'local', 'nfs', 'iscsi', 'fc', 'volumeMode', 'nodeAffinity'].map(
    (field) => `spec.${field}`,
  ),
  StatefulSet: ['spec.selector', 'spec.serviceName', 'spec.volumeClaimTemplates', 'spec.podManagementPolicy'],
  Deployment: ['spec.selector'],
  DaemonSet: ['spec.selector'],
  Job: ['spec.selector', 'spec.template', 'spec.completions', 'spec.completionMode'],
  Pod: ['spec'],
  Service: ['spec.clusterIP', 'spec.loadBalancerClass'],
  Secret: ['type'],
  RoleBinding: ['roleRef'],
  ClusterRoleBinding: ['roleRef'],
  StorageClass: ['provisioner', 'parameters', 'reclaimPolicy', 'volumeBindingMode'],
  PriorityClass: ['value', 'preemptionPolicy'],
  IngressClass: ['spec.controller'],
  CustomResourceDefinition: ['spec.scope', 'spec.names.kind'],
};

/** The objects that updates replace or scale away, and those for which we cannot tell. */
export async function replacements(
  pair: Pair,
  updates: readonly Update[],
  render: Render,
  inventory: Inventory,
  world: World,
): Promise<[Stale[], ObjectRef[]]> {
  const { applier: cause } = pair.after;
  const isRemote = targetsRemoteCluster(cause);
  const scaled = isRemote ? [] : await Promise.all(updates.map((update) => claimsScaledAway(update, world.cluster)));
  const stale: Stale[] = scaled.flat().map((ref) => ({ ref, cause, via: 'scale' }));
  if (isKind(cause, helmReleases)) {
    const hooks = inventory.entries.length > 0 ? hooksReplacedByUpgrade(render).filter(isDataKind) : [];
    return [[...stale, ...hooks.map((ref): Stale => ({ ref, cause, via: 'replace' }))], []];
  }

  // An update that has been failing all along is forced through as soon as `force` is set.
  const changed = new Map(updates.map((update) => [update.after, update.before]));
  const candidates = startsForcing(pair) ? render.objects : [...changed.keys()];
  const existing = isRemote ? candidates.filter((each) => inventory.entriesOf(each).length > 0) : [];
  const live = isRemote
    ? new Map(existing.map((each) => [objectId(each), unreadable(each)]))
    : await lookUp(world, candidates);
  const undecided: ObjectRef[] = [];
  for (const manifest of candidates) {
    const found = live.get(objectId(manifest));
    if (!found || !isForced(cause, manifest, found) || !isApplied(manifest, found)) continue;
    const former = changed.has(manifest) ? changed.get(manifest) : manifest;
    if (!former && !isRemote && isUnreadable(found)) {
      // There is nothing to compare it with. Unless the inventory has it, it is new.
      if (inventory.entriesOf(manifest).length > 0) undecided.push(found);
      continue;
    }
    const stored = former ?? (isRemote ? undefined : await world.cluster.get(manifest));
    const isRefused = stored && (await isUpdateRefused(manifest, stored, isRemote ? undefined : world.cluster));
    if (isRefused) stale.push({ ref: found, cause, via: 'replace' });
    else if (isRefused === undefined) undecided.push(found);
  }
  return [stale, undecided];
}

/** Whether kustomize-controller applies a manifest over a live object. */
export function isApplied(manifest: KubeObject, live: KubeObject | undefined): boolean {
  return !isLeftAlone(manifest) && !(live && (isLeftAlone(live) || isMarked(manifest, 'ssa', 'ifnotpresent')));
}

/** Whether kustomize-controller deletes an object that it cannot update, and creates it again. */
export function isForced(kustomization: KubeObject, ...versions: readonly KubeObject[]): boolean {
  return (
    valueAt(kustomization, 'spec', 'force') === true || versions.some((each) => isMarked(each, 'force', 'enabled'))
  );
}

/**
 * Whether the update to `manifest` is refused. Any invalid field counts, and not only an immutable one. `former` is the
 * manifest that was applied last, or else the live object. Undefined if we cannot tell.
 */
async function isUpdateRefused(
  manifest: KubeObject,
  former: KubeObject,
  cluster: ClusterState | undefined,
): Promise<boolean | undefined> {
  const isExact = !isEncrypted(manifest) && !hasPlaceholder(manifest);
  const answer = isExact ? await cluster?.rejects(manifest) : undefined;
  if (answer !== undefined) return answer;
  const [before, after] = [normalize(former), normalize(manifest)];
  const differs = (path: string): boolean =>
    !isDeepStrictEqual(valueAt(before, ...path.split('.')), valueAt(after, ...path.split('.')));
  if (!isBuiltIn(manifest)) return isFluxKind(manifest) || !differs('spec') ? false : undefined;
  const sealed = before.immutable === true ? ['immutable', 'data', 'binaryData'] : [];
  return [...listAt(immutableFields, manifest.kind).map(String), ...sealed].some(differs);
}
