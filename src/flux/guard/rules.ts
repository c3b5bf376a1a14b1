import { isDeepStrictEqual } from 'node:util';
import type { Kind } from '../../cluster/resources.js';
import type { Guard } from '../../spec/guard.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { matchesGlob } from '../../support/glob.js';
import { parseJson } from '../../support/json.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import {
  groupKindOf,
  helmRecordPrefix,
  helmReleases,
  isApplier,
  isKind,
  kustomizations,
  statefulSets,
} from '../objects.js';
import type { Loss } from '../prune.js';
import { scalesDown } from '../stateful-sets.js';

/** What the deletion guard holds. `policy.ts` says the same to the API server. */

/** With `true`, Flux may delete the object. With `update`, only a change that the guard would hold is let through. */
export const approval = 'fluxstrap/approved';

export type Approval = 'true' | 'update';

/** On the policy: the guard's settings, as JSON. */
export const settingsMark = 'fluxstrap/guard';

export const policies: Kind = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicy' };

const dataKinds = [
  ...['PersistentVolumeClaim', 'PersistentVolume', 'StatefulSet.apps', 'Namespace'],
  ...['VolumeSnapshot.snapshot.storage.k8s.io', 'VolumeSnapshotContent.snapshot.storage.k8s.io'],
  'CustomResourceDefinition.apiextensions.k8s.io',
];

const applierKinds = [kustomizations, helmReleases].map(groupKindOf);

export interface GroupKind {
  readonly group: string;
  readonly kind: string;
}

/** The kinds of data, and the two kinds that apply others. */
export function guardedKinds({ kinds }: Guard): GroupKind[] {
  return [...new Set([...dataKinds, ...kinds, ...applierKinds])].map((name) => {
    const [kind = '', ...group] = name.split('.');
    return { group: group.join('.'), kind };
  });
}

/** Whether deleting an object may need an approval. */
export function isGuarded(guard: Guard, object: ObjectRef): boolean {
  // Helm deletes its oldest records as it upgrades, also where the user has listed Secrets.
  if (isExempt(guard, object) || object.metadata.name.startsWith(helmRecordPrefix)) return false;
  return [dataKinds, guard.kinds, applierKinds].some((names) => names.includes(groupKindOf(object)));
}

/** An applier is judged by what it has applied, wherever it lies. */
export function isExempt({ exempt }: Guard, object: ObjectRef): boolean {
  const home = object.kind === 'Namespace' ? object.metadata.name : object.metadata.namespace;
  return home !== undefined && !isApplier(object) && exempt.some((each) => matchesGlob(each, home));
}

export function guardedAmong(guard: Guard, losses: readonly Loss[]): KubeObject[] {
  return losses.flatMap(({ object, cluster }) => (!cluster && isGuarded(guard, object) ? object : []));
}

export function isApproved({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[approval] === 'true';
}

/** `namespace` is Flux's. */
export function policyRef(namespace: string): ObjectRef {
  return { ...policies, metadata: { name: `fluxstrap-guard-${namespace}` } };
}

/** The guard that one of these policies enforces. */
export function guardAmong(objects: readonly (KubeObject | undefined)[]): Guard | undefined {
  const text = objects.map((each) => each?.metadata.annotations?.[settingsMark]).find(Boolean);
  const listed = (name: string): string[] => listAt(parseJson(text ?? ''), name).map(String);
  return text === undefined ? undefined : { kinds: listed('kinds'), exempt: listed('exempt') };
}

/** The fields whose change the guard may hold, since it may uninstall a release. */
const heldFields: Readonly<Record<string, readonly string[]>> = {
  HelmRelease: ['releaseName', 'targetNamespace', 'storageNamespace', 'chart.spec.chart', 'chartRef'],
  OCIRepository: ['url'],
};

/** Whether the guard may hold the update from one manifest to another. */
export function mayHoldUpdate(before: KubeObject, after: KubeObject): boolean {
  if (isKind(after, statefulSets)) return scalesDown(before, after);
  const isAtRisk =
    isKind(after, helmReleases) || textAt(before, 'spec', 'layerSelector', 'mediaType')?.includes('helm.chart');
  const differs = (path: string): boolean =>
    !isDeepStrictEqual(valueAt(before.spec, ...path.split('.')), valueAt(after.spec, ...path.split('.')));
  return Boolean(isAtRisk) && listAt(heldFields, after.kind).map(String).some(differs);
}

/** Those of the losses that the guard prevents: by holding the object itself, or whatever it would be deleted with. */
export function heldAmong(guard: Guard, losses: readonly Loss[]): Set<Loss> {
  const local = losses.filter(({ cluster }) => cluster === undefined);
  const holders = new Set(losses.filter(({ object }) => isGuarded(guard, object)).map(({ cause }) => objectId(cause)));
  const isDenied = ({ object, cause, via }: Loss): boolean => {
    if (via === 'reinstall' && holders.has(objectId(cause)) && !cause.metadata.annotations?.[approval]) return true;
    const isByFlux = !['contents', 'owner', 'claim'].includes(via);
    const hasData = !isApplier(object) || holders.has(objectId(object));
    return isByFlux && hasData && isGuarded(guard, object) && !isApproved(object);
  };
  const held = new Set(local.filter(isDenied));
  const byCause = new Map<string, Loss[]>();
  for (const loss of losses) remember(byCause, objectId(loss.cause), () => []).push(loss);
  for (const { object } of held) for (const loss of byCause.get(objectId(object)) ?? []) held.add(loss);
  return held;
}
