import type { Freshness } from '../git/types.js';
import { versionOfComponents } from '../manifests/recover.js';
import type { Releases } from '../manifests/releases.js';
import { followsLatest } from '../spec/install.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject } from '../support/kube-object.js';
import { isSuspendedByUs, ownerMarkOf } from './model/annotations.js';
import { isTerminating, namespaceRef, pathOf, runningVersion } from './model/flux-objects.js';
import { healthWarning, isReady } from './model/health.js';
import { findRoots } from './model/roots.js';
import { tryBuildInstall } from './observe/build.js';
import { survey } from './observe/cluster.js';
import { checkoutAfter, completeFacts, observeSides } from './observe/facts.js';
import { absence } from './plan/drift.js';
import { planSteps } from './plan/plan.js';
import { unchangedDraft } from './render/draft.js';
import { type Files, filePaths, readFiles } from './render/files.js';
import type { Reader } from './run.js';
import { driftOfPlan } from './views/writes.js';

export interface Refreshed {
  /** Those of our files that Git holds. */
  readonly files: Files;
  /** What converging would repair, a sentence each. */
  readonly drift: readonly string[];
  /** The Flux release in Git. */
  readonly version: string | undefined;
  /** What `latest` means now, if that is the wanted version. */
  readonly latest: string | undefined;
  readonly owner?: string | undefined;
  /** The newest that a controller runs. */
  readonly running?: string | undefined;
  /** Whether the controllers are ready, and nothing has drifted. */
  readonly isSettled?: boolean;
  /** Whether the Flux folder has left Git, or the root has left the path. */
  readonly mayHaveMoved?: boolean;
  /** The cluster's address, if it has the whole install. */
  readonly server?: string | undefined;
}

/** Compares the cluster with what Git holds, and writes nothing. What converging cannot mend is a warning. */
export async function refresh(
  run: Reader,
  releases: Releases,
  remembered: Files,
  freshness: Freshness,
): Promise<Refreshed> {
  const [{ files, drift, controllers, owner, rootPaths }, latest] = await Promise.all([
    compare(run, remembered, freshness),
    resolveLatest(run, releases),
  ]);
  return {
    files,
    drift,
    latest,
    owner,
    running: runningVersion(controllers),
    isSettled: drift.length === 0 && controllers.every(isReady),
    mayHaveMoved:
      !files.has(filePaths(run.spec.install).components) ||
      rootPaths.some((path) => path !== run.spec.install.syncFolder),
    server: drift.length === 0 ? run.cluster.server : undefined,
    version: versionOfComponents(files.get(filePaths(run.spec.install).components) ?? ''),
  };
}

/** A failure must not block the plan that pins a version instead. */
async function resolveLatest({ spec, operation }: Reader, releases: Releases): Promise<string | undefined> {
  if (!followsLatest(spec.install)) return undefined;
  return releases.latest(spec.install.releaseSource, operation).catch((error: unknown) => {
    if (!(error instanceof FluxstrapError) || operation.signal.aborted) throw error;
    operation.report({ type: 'warning', summary: error.summary, detail: error.detail, remedy: error.remedy });
    return undefined;
  });
}

interface Comparison extends Pick<Refreshed, 'files' | 'drift' | 'owner'> {
  readonly rootPaths: readonly string[];
  /** The live ones. */
  readonly controllers: readonly KubeObject[];
  readonly sync: readonly KubeObject[];
}

export async function compare(run: Reader, remembered: Files, freshness?: Freshness): Promise<Comparison> {
  const { spec, cluster, branch, operation } = run;
  const { namespace } = spec.install;
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const [snapshot, known] = await Promise.all([
    branch.snapshot(operation, freshness),
    run.withSlot(() => survey(cluster, namespace)),
  ]);
  const files = await readFiles(snapshot, spec.install, remembered.values());

  const [owner, rootPaths] = [ownerMarkOf(known.home), findRoots(known).map(pathOf)];
  const missing = Object.values(filePaths(spec.install)).filter((path) => !files.has(path));
  const install = missing.length > 0 ? undefined : await tryBuildInstall(run, snapshot);
  const gitDrift = [
    ...missing.map((path) => `${path} is missing from Git`),
    ...(install instanceof Error ? [install.summary] : []),
  ];
  if (!install || install instanceof Error) {
    const drift = [...gitDrift, ...lostNamespace(namespace, known.home)];
    return { files, drift, owner, rootPaths, controllers: known.controllers, sync: [] };
  }

  const draft = unchangedDraft(spec.install, files, '');
  const sides = await run.withSlot(() => observeSides(run, known, checkoutAfter(snapshot, draft), install));
  const { live } = sides;
  const controllers = sides.install.controllers.flatMap((each) => live.find(each) ?? []);
  const sync = [install.source, install.root].flatMap((each) => live.find(each) ?? []);
  for (const found of [...controllers, ...sync]) {
    const warning = isSuspendedByUs(found) ? undefined : healthWarning(found, install);
    if (warning) operation.report({ type: 'warning', ...warning });
  }
  const home = namespaceRef(install.root.metadata.namespace ?? namespace);
  if (!live.find(home)) return { files, drift: [absence(home, live.terminating)], rootPaths, controllers, sync };
  const facts = await completeFacts(run, { ...sides, former: install, draft });
  return { files, drift: driftOfPlan(planSteps(facts)), owner, rootPaths, controllers, sync };
}

function lostNamespace(name: string, found: KubeObject | undefined): string[] {
  return !found || isTerminating(found) ? [absence(namespaceRef(name), found ? [found] : [])] : [];
}
