import { isKind, isTerminating, kustomizations, namespaceRef } from '../../flux/objects.js';
import type { Freshness } from '../../git/types.js';
import type { Releases } from '../../manifests/releases.js';
import { followsLatest } from '../../spec/install.js';
import { omit, textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { withoutLogins } from '../../support/logins.js';
import type { Operation } from '../../support/operation.js';
import { isSuspendedByUs } from '../model/annotations.js';
import type { Live } from '../model/facts.js';
import { healthOf, healthWarning, isReady, isStopped } from '../model/health.js';
import type { Install } from '../model/install.js';
import { syncObjectsOf } from '../model/install.js';
import { runningVersion } from '../model/parts.js';
import type { Files } from '../model/prior.js';
import { unprotectedWarning } from '../model/protection.js';
import { listFluxObjects } from '../observe/workloads.js';
import { missingDrift } from '../plan/objects.js';
import type { Inspection, Run } from './method.js';
import type { WorkloadStatus } from './workload-status.js';
import { workloadStatus } from './workload-status.js';

export interface Refreshed extends Omit<Inspection, 'controllers' | 'sync'> {
  /** What `latest` means now, if that is the wanted version. */
  readonly latest: string | undefined;
  /** The newest release that a controller runs. */
  readonly running?: string | undefined;
  /** Whether the controllers are ready, and nothing has drifted. */
  readonly isSettled?: boolean;
  /** The cluster's address, if it has the whole install. */
  readonly server?: string | undefined;
}

/** Compares the cluster with its manifests, and writes nothing. A fault that converging cannot repair is a warning. */
export async function refresh(
  run: Run,
  releases: Releases,
  remembered: Files,
  freshness: Freshness,
): Promise<Refreshed> {
  const [inspection, latest] = await Promise.all([
    run.inspect(releases, remembered, freshness),
    resolveLatest(run, releases),
  ]);
  const { drift, controllers } = inspection;
  return {
    ...omit(inspection, ['controllers', 'sync']),
    latest,
    running: runningVersion(controllers),
    isSettled: drift.length === 0 && controllers.every(isReady),
    server: drift.length === 0 ? run.cluster.server : undefined,
  };
}

/** A failure is only a warning, so that the user can still plan a change to a pinned version. */
async function resolveLatest({ spec, operation }: Run, releases: Releases): Promise<string | undefined> {
  if (!followsLatest(spec.install)) return undefined;
  return releases.latest(spec.install.releaseSource, operation).catch((error: unknown) => {
    if (!(error instanceof FluxstrapError) || operation.signal.aborted) throw error;
    operation.report({ type: 'warning', summary: error.summary, detail: error.detail, remedy: error.remedy });
    return undefined;
  });
}

export interface Status extends WorkloadStatus {
  /** The release that runs. */
  readonly version: string | undefined;
  readonly health: 'healthy' | 'unhealthy' | 'absent';
  /** What the root Kustomization last applied. */
  readonly revision: string | undefined;
  /** Drift, and whatever is not ready. */
  readonly problems: readonly string[];
}

export async function status(run: Run, releases: Releases, freshness: Freshness): Promise<Status> {
  const { drift, controllers, sync } = await run.inspect(releases, undefined, freshness);
  const unprotected = unprotectedWarning(run.spec.install, sync);
  if (unprotected) run.operation.report({ type: 'warning', ...unprotected });
  const unready = [...controllers, ...sync].flatMap((object) => {
    const { state, message } = healthOf(object);
    // A stopped controller is already listed as drift.
    return state === 'ready' || (isStopped(object) && drift.length > 0) ? [] : `${describeObject(object)}: ${message}`;
  });
  const root = sync.find((object) => isKind(object, kustomizations));
  const { waitFor = [] } = run.spec.install;
  const listed = controllers.length > 0 ? await listFluxObjects(run.cluster, waitFor) : { objects: [] };
  const { unready: awaited, ...workloads } = await workloadStatus(run, run.spec.install, listed, root);
  const problems = [...drift, ...unready, ...awaited].map((text) => withoutLogins(text));
  const health = problems.length > 0 ? 'unhealthy' : 'healthy';
  return {
    version: runningVersion(controllers),
    health: controllers.length === 0 ? 'absent' : health,
    revision: sync.map((object) => textAt(object, 'status', 'lastAppliedRevision')).find(Boolean),
    problems,
    ...workloads,
  };
}

/** Warns of the parts of Flux that are suspended or failing, and returns the live parts. */
export function reportHealth(
  install: Install,
  live: Live,
  { report }: Operation,
): Record<'controllers' | 'sync', KubeObject[]> {
  const controllers = install.controllers.flatMap((each) => live.find(each) ?? []);
  const sync = syncObjectsOf(install).flatMap((each) => live.find(each) ?? []);
  for (const found of [...controllers, ...sync]) {
    const warning = isSuspendedByUs(found) ? undefined : healthWarning(found, install);
    if (warning) report({ type: 'warning', ...warning });
  }
  return { controllers, sync };
}

/** The drift of a namespace that is missing or being deleted. */
export function namespaceDrift(name: string, found: KubeObject | undefined): string[] {
  return !found || isTerminating(found) ? [missingDrift(namespaceRef(name), found ? [found] : [])] : [];
}
