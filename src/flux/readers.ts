import { readiness } from '../cluster/readiness.js';
import { listAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import type { Comparison } from './compare.js';
import { configsReadBy, dependenciesOf, inLevels } from './graph.js';
import type { LiveGraph } from './live-graph.js';
import {
  artifactGenerators,
  externalArtifacts,
  helmRepositories,
  inventoryEntries,
  isApplier,
  isConfig,
  isKind,
  isSuspended,
  isTerminating,
  readyConditionOf,
  refOfEntry,
} from './objects.js';
import { isStatic } from './progress.js';
import { controllerOf } from './simulate.js';

/**
 * Flux acts at once on a new spec or revision. A new ConfigMap or Secret waits for the reader's interval, and a
 * dependency for a retry. So some of the objects that a change reaches must be asked to reconcile.
 */

export interface Reader {
  readonly object: KubeObject;
  /** `stale` is asked because its variables, values or login change, and `unsure` because its status cannot tell. */
  readonly asked: 'stale' | 'unsure' | undefined;
  /** Whether an awaited object needs it. */
  readonly isAwaited: boolean;
}

export interface Spread {
  readonly comparison: Comparison;
  /** The ConfigMaps and Secrets that the run writes itself. */
  readonly written: readonly ObjectRef[];
  /** Those that are resumed after these writes, which makes them reconcile. */
  readonly resumed: readonly ObjectRef[];
  readonly awaited: readonly KubeObject[];
}

/** The objects that a change reaches, and those on its way to them, each after all that it needs. */
export function readersInOrder(graph: LiveGraph, { comparison, written, resumed, awaited }: Spread): Reader[] {
  const idsOf = (refs: readonly ObjectRef[]): Set<string> => new Set(refs.map(objectId));
  const [direct, indirect, woken] = [idsOf(written), idsOf(changedConfigs(comparison)), idsOf(resumed)];
  const isStale = (object: KubeObject): boolean =>
    configsReadBy(object)
      .map(objectId)
      .some((id) => indirect.has(id) || (direct.has(id) && !woken.has(objectId(object))));
  const { changes, unknown, broken, deletions } = comparison;
  const affected = [...resumed, ...[...changes, ...unknown, ...broken].map(({ applier }) => applier)];
  const reached = [...affected.flatMap((ref) => graph.find(ref) ?? []), ...graph.objects.filter(isStale)];
  const needed = withNeeds(graph, awaited);
  const deleted = idsOf(deletions.map(({ object }) => object));
  const live = [...withNeeds(graph, [...needed, ...reached])].filter(
    (each) => isReconciled(each) && !deleted.has(objectId(each)),
  );
  const sorted = live.toSorted((a, b) => (objectId(a) < objectId(b) ? -1 : 1));
  return inLevels(sorted, (each) => graph.needsOf(each))
    .flat()
    .map((object) => {
      const isAwaited = needed.has(object);
      const isUnsure = mayLag(object) || (isAwaited && mayBeOutdated(object));
      return { object, isAwaited, asked: isStale(object) ? 'stale' : isUnsure ? 'unsure' : undefined };
    });
}

/** The ConfigMaps and Secrets that Flux changes, or may change for all that we know. */
export function changedConfigs({ changes, unknown }: Comparison): ObjectRef[] {
  const changed = changes.flatMap(({ before, after }) => after ?? before ?? []);
  return [...changed, ...unknown.flatMap(({ applier }) => inventoryEntries(applier).map(refOfEntry))].filter(isConfig);
}

function withNeeds(graph: LiveGraph, objects: readonly KubeObject[]): Set<KubeObject> {
  const found = new Set(objects);
  for (const object of found) for (const needed of graph.needsOf(object)) found.add(needed);
  return found;
}

/** An object without a Ready condition may have no controller, and an ExternalArtifact has none of its own. */
function isReconciled(object: KubeObject): boolean {
  const isIdle = isSuspended(object) || isTerminating(object) || isStatic(object) || isKind(object, externalArtifacts);
  return !isIdle && readyConditionOf(object) !== undefined;
}

/** Whether it may wait for a retry, or has a status that does not show which revisions it has read. */
function mayLag(object: KubeObject): boolean {
  const includes = listAt(object, 'spec', 'include').length > 0;
  return dependenciesOf(object).length > 0 || includes || isKind(object, artifactGenerators);
}

/** Somebody else, or a run that died, may have changed its values, published its chart or mended its failure. */
function mayBeOutdated(object: KubeObject): boolean {
  const readsConfigs = isApplier(object) && controllerOf(object).configsOf(object).length > 0;
  return readsConfigs || isKind(object, helmRepositories) || readiness(object).state === 'failed';
}

export function askedAmong(readers: readonly Reader[]): KubeObject[] {
  return readers.flatMap(({ object, asked }) => (asked ? object : []));
}
