import { isBuiltIn } from '../../cluster/normalize.js';
import { isContainer } from '../../flux/dependents.js';
import { describeDeleted } from '../../flux/describe.js';
import { dependenciesOf } from '../../flux/graph.js';
import { guardedAmong } from '../../flux/guard/rules.js';
import {
  crds,
  distinctObjects,
  helmReleases,
  inventoryEntries,
  inventoryOf,
  isApplier,
  isKind,
  isSuspended,
  isTerminating,
  kustomizations,
  refOfEntry,
} from '../../flux/objects.js';
import type { Loss } from '../../flux/prune.js';
import { textAt } from '../../support/data.js';
import type { ObjectRef } from '../../support/kube-object.js';
import { describeObject, groupOf, isFluxKind, type KubeObject, objectId } from '../../support/kube-object.js';
import { counted } from '../../support/wording.js';
import { isSuspendedByUs, workloadReason } from '../model/annotations.js';
import type { Synced, Teardown } from '../model/removal.js';
import { type Step, withProgress } from '../model/step.js';
import { approvals } from './approvals.js';
import { finishDeletions } from './objects.js';

/** Objects that are deleted together. The next stage starts once they are gone. */
type Stage = readonly KubeObject[];

/** A Kustomization with all under it, or a HelmRelease. */
interface Unit {
  readonly members: readonly KubeObject[];
  readonly stages: readonly Stage[];
}

/** Suspends the Kustomizations, so that none recreates what we delete. Their inventories let a later run continue. */
export function planSuspension({ trees }: Teardown): Step[] {
  const all = (tree: Synced): KubeObject[] => [tree.kustomization, ...tree.children.flatMap(all)];
  const running = trees
    .flatMap(({ children }) => children.flatMap(all))
    .filter((each) => !isTerminating(each) && !isSuspended(each));
  // A later bootstrap resumes the workloads only under a root that we suspended, so we take over a user's suspension.
  const roots = trees
    .map(({ kustomization }) => kustomization)
    .filter((root) => !isSuspendedByUs(root) || !isSuspended(root));
  if (roots.length + running.length === 0) return [];
  return [
    ...roots.map((ref): Step => ({ do: 'suspend', ref, reason: 'true' })),
    ...running.map((ref): Step => ({ do: 'suspend', ref, reason: workloadReason(ref), depth: 1 })),
    { do: 'await-syncs', suspended: [...roots, ...running] },
  ];
}

/** What a teardown deletes itself, each object before what it depends on. */
export function stagesOf({ trees, kept, balancers }: Teardown): Stage[] {
  const planned = mergeStages(trees.map((tree) => unitOf(tree).stages.slice(0, -1)));
  // Any release may hold the controller that takes a load balancer down, and none need say so in `dependsOn`.
  const first = distinctObjects(balancers.map(({ maker }) => maker));
  const skipped = new Set([...withEnclosingObjects(kept, planned.flat()), ...first].map(objectId));
  const later = planned.map((stage) => stage.filter((object) => !skipped.has(objectId(object))));
  return [first, ...later].filter((stage) => stage.length > 0);
}

/** The names of all that a teardown deletes. */
export function workloadsOf(teardown: Teardown): string[] {
  return [...new Set([...stagesOf(teardown).flat().map(describeObject), ...teardown.losses.map(describeDeleted)])];
}

/** Deletes the workloads while the controllers run. `namespace` is Flux's. */
export function planTeardown(teardown: Teardown, namespace: string): Step[] {
  const { volumes, balancers, guard, losses } = teardown;
  const listed = new Set(workloadsOf(teardown));
  // An earlier run may have deleted the claims of these volumes, and died while it waited for them.
  const released = volumes.filter((volume) => isReclaimed(volume) && textAt(volume, 'status', 'phase') === 'Released');
  const steps = stagesOf(teardown).flatMap((stage, depth): Step[] => {
    // helm-controller uninstalls nothing for a suspended release.
    const resuming = stage.filter((object) => isKind(object, helmReleases) && isSuspended(object));
    const deleting = stage.map(
      (ref): Step => ({ do: 'delete', ref, depth, ...(isKind(ref, kustomizations) && { alone: true }) }),
    );
    const made = balancers.flatMap(({ balancer, maker }) => (stage.includes(maker) ? balancer : []));
    const lingering = distinctObjects([...stage, ...made]).filter(
      (object) => isContainer(object) || object.metadata.finalizers?.length,
    );
    const containers = stage.filter(isContainer);
    const freed = volumes.filter((volume) => isDeletedWithClaim(volume, stage));
    return [
      ...(containers.length > 0 ? [{ do: 'check-contents', containers, listed } as const] : []),
      ...approvals(guard ? guardedAmong(guard, lostWith(stage, losses)) : []),
      ...resuming.map((ref): Step => ({ do: 'patch', ref, patch: { spec: { suspend: null } } })),
      ...withProgress(deleting, { starting: `Deleting ${counted(stage.length, 'object')} of the workloads` }),
      ...finishDeletions([...lingering, ...freed], namespace, true),
    ];
  });
  return steps.length > 0 ? [...finishDeletions(released, namespace), ...steps] : [];
}

/** What Flux or Kubernetes deletes with a stage. Approving no more than that leaves the rest guarded if the run stops. */
function lostWith(stage: Stage, losses: readonly Loss[]): Loss[] {
  const causes = new Set(stage.filter((object) => isKind(object, helmReleases) || isContainer(object)).map(objectId));
  const found: Loss[] = [];
  for (const id of causes) {
    const lost = losses.filter(({ cause, via }) => via !== 'destroy' && objectId(cause) === id);
    found.push(...lost);
    for (const { object } of lost) if (isApplier(object) || isContainer(object)) causes.add(objectId(object));
  }
  return found;
}

/** Adds each namespace, CRD and Helm release whose deletion would take along something that is to stay. */
function withEnclosingObjects(kept: readonly KubeObject[], toDelete: readonly KubeObject[]): Set<KubeObject> {
  const installedBy = (object: KubeObject): ObjectRef[] =>
    isKind(object, helmReleases) ? inventoryEntries(object).map(refOfEntry) : [];
  const staying = new Set(kept);
  for (const object of staying) {
    const parts = [object, ...installedBy(object)];
    const namespaces = [
      ...parts.map(({ metadata }) => metadata.namespace),
      ...['targetNamespace', 'storageNamespace'].map((field) => textAt(object, 'spec', field)),
    ];
    const holds = ({ kind, metadata: { name } }: ObjectRef): boolean =>
      kind === 'Namespace'
        ? namespaces.includes(name)
        : kind === crds.kind && parts.some((part) => name.replace(/^[^.]*\./, '') === groupOf(part));
    for (const each of toDelete) if ([each, ...installedBy(each)].some(holds)) staying.add(each);
  }
  return staying;
}

function unitOf({ kustomization, objects, children }: Synced): Unit {
  const among = (test: (object: KubeObject) => boolean): Stage =>
    objects.filter((object) => !isKind(object, helmReleases) && test(object));
  // These are deleted first: the controller that removes their finalizers may be among the other objects.
  const needsController = (object: KubeObject): boolean => !(isBuiltIn(object) || isFluxKind(object));
  const releases = objects.filter((object) => isKind(object, helmReleases));
  const drivers = releases.filter((release) => inventoryOf(release).some((id) => id.endsWith('_CSIDriver')));
  const units = [
    ...children.map(unitOf),
    ...releases
      .filter((release) => !drivers.includes(release))
      .map((release) => ({ members: [release], stages: [[release]] })),
  ];
  const isWebhook = ({ kind }: KubeObject): boolean => kind.endsWith('WebhookConfiguration') || kind === 'APIService';
  return {
    members: [kustomization, ...drivers, ...units.flatMap(({ members }) => members)],
    stages: [
      among(needsController),
      ...inReverseDependencyOrder(units).flatMap((level) => mergeStages(level.map(({ stages }) => stages))),
      // Without its server, a webhook would refuse the deletions that follow.
      among(isWebhook),
      among((object) => !needsController(object) && !isWebhook(object) && !isContainer(object)),
      // CSI drivers must outlive the claims, to delete their volumes.
      drivers,
      among(isContainer),
      [kustomization],
    ],
  };
}

/** Levels, of which the first holds the units that nothing depends on. The members of a cycle share the last. */
function inReverseDependencyOrder(units: readonly Unit[]): Unit[][] {
  const needs = new Map(units.map((unit) => [unit, new Set(unit.members.flatMap(dependenciesOf).map(objectId))]));
  const isNeeded = (unit: Unit, by: readonly Unit[]): boolean =>
    by.some((other) => other !== unit && unit.members.some((member) => needs.get(other)?.has(objectId(member))));
  const levels: Unit[][] = [];
  for (let left = [...units]; left.length > 0; ) {
    const free = left.filter((unit) => !isNeeded(unit, left));
    const level = free.length > 0 ? free : left;
    levels.push(level);
    left = left.filter((unit) => !level.includes(unit));
  }
  return levels;
}

/** Merges sequences aligned at their last stage, so that namespaces and CRDs are deleted after all of their contents. */
function mergeStages(sequences: readonly (readonly Stage[])[]): Stage[] {
  const length = Math.max(0, ...sequences.map((stages) => stages.length));
  return Array.from({ length }, (_, index) =>
    sequences.flatMap((stages) => stages[index - length + stages.length] ?? []),
  );
}

/** Whether deleting the stage also deletes this volume. Its CSI driver must run until the volume is gone. */
function isDeletedWithClaim(volume: KubeObject, stage: Stage): boolean {
  const [name, namespace] = ['name', 'namespace'].map((field) => textAt(volume, 'spec', 'claimRef', field));
  const takesClaim = ({ kind, metadata }: KubeObject): boolean =>
    kind === 'Namespace'
      ? metadata.name === namespace
      : kind === 'PersistentVolumeClaim' && metadata.name === name && metadata.namespace === namespace;
  return isReclaimed(volume) && stage.some(takesClaim);
}

function isReclaimed(volume: KubeObject): boolean {
  return textAt(volume, 'spec', 'persistentVolumeReclaimPolicy') === 'Delete';
}
