import { readiness } from '../cluster/readiness.js';
import type { Freshness } from '../git/types.js';
import { versionOfComponents } from '../manifests/recover.js';
import type { Releases } from '../manifests/releases.js';
import { followsLatest } from '../spec/install.js';
import { numberAt, textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { describeObject, type KubeObject, type ObjectRef } from '../support/kube-object.js';
import { isHeld } from './model/annotations.js';
import {
  isEncrypted,
  isFluxPart,
  isTerminating,
  labelOf,
  namespaceRef,
  pathOf,
  sourceOf,
} from './model/flux-objects.js';
import { type Install, tryBuildInstall } from './model/install.js';
import { describeOrigin, followsBranch, refOf, urlOf } from './model/origin.js';
import { withSyncedSource } from './observe/build.js';
import { type Live, observe, survey } from './observe/cluster.js';
import { deployKeyDrift } from './plan/login.js';
import { isCurrent, secretRefs, wantedSecrets } from './plan/secrets.js';
import { type Files, filePaths, readFiles } from './render/files.js';
import type { Run } from './run.js';
import { healthWarning } from './wait/health-watch.js';

export interface Inspection {
  /** Those of our files that Git holds. */
  readonly files: Files;
  /** What converging would repair, a sentence each. */
  readonly drift: readonly string[];
  /** The Flux release in Git. */
  readonly version: string | undefined;
  /** What `latest` means now, if that is the wanted version. */
  readonly latest: string | undefined;
  /** The cluster's address, if it has the whole install. */
  readonly server?: string | undefined;
}

/** Compares the cluster with what Git holds, and writes nothing. What converging cannot mend is a warning. */
export async function inspect(
  run: Run,
  releases: Releases,
  remembered: Files,
  freshness: Freshness,
): Promise<Inspection> {
  const [{ files, drift }, latest] = await Promise.all([
    compare(run, remembered, freshness),
    resolveLatest(run, releases),
  ]);
  return {
    files,
    drift,
    latest,
    server: drift.length === 0 ? run.cluster.server : undefined,
    version: versionOfComponents(files.get(filePaths(run.spec.install).components) ?? ''),
  };
}

/** A failure must not block the plan that pins a version instead. */
async function resolveLatest({ spec, operation }: Run, releases: Releases): Promise<string | undefined> {
  if (!followsLatest(spec.install)) return undefined;
  return releases.latest(spec.install.releaseSource, operation).catch((error: unknown) => {
    if (!(error instanceof FluxstrapError) || operation.signal.aborted) throw error;
    operation.report({ type: 'warning', summary: error.summary, detail: error.detail, remedy: error.remedy });
    return undefined;
  });
}

interface Comparison extends Pick<Inspection, 'files' | 'drift'> {
  /** The live ones. */
  readonly controllers: readonly KubeObject[];
  readonly sync: readonly KubeObject[];
}

export async function compare(run: Run, remembered: Files, freshness?: Freshness): Promise<Comparison> {
  const { spec, cluster, branch, operation } = run;
  const { namespace } = spec.install;
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const [snapshot, known] = await Promise.all([
    branch.snapshot(operation, freshness),
    run.withSlot(() => survey(cluster, namespace)),
  ]);
  const files = await readFiles(snapshot, spec.install, remembered.values());

  const missing = Object.values(filePaths(spec.install)).filter((path) => !files.has(path));
  const install = missing.length > 0 ? undefined : await tryBuildInstall(run, snapshot);
  const gitDrift = [
    ...missing.map((path) => `${path} is missing from Git`),
    ...(install instanceof Error ? [install.summary] : []),
  ];
  if (!install || install instanceof Error) {
    const drift = [...gitDrift, ...absence(namespaceRef(namespace), known.namespace)];
    return { files, drift, controllers: known.controllers, sync: [] };
  }

  const live = await run.withSlot(() =>
    observe(cluster, known, { install, namespace, others: secretRefs(spec, install) }),
  );
  const controllers = install.controllers.flatMap((each) => live.find(each) ?? []);
  const sync = [install.source, install.root].flatMap((each) => live.find(each) ?? []);
  for (const found of [...controllers, ...sync]) {
    const warning = isHeld(found) ? undefined : healthWarning(found, install);
    if (warning) operation.report({ type: 'warning', ...warning });
  }
  return {
    files,
    drift: await clusterDrift(run, await withSyncedSource(run, snapshot, install, live), live),
    controllers,
    sync,
  };
}

/**
 * Edited fields are left out on purpose: Flux sets them back by itself, and those that an admission webhook
 * or a patch above the Flux folder changes would differ for ever.
 */
async function clusterDrift(run: Run, install: Install, live: Live): Promise<string[]> {
  const home = namespaceRef(install.root.metadata.namespace ?? run.spec.install.namespace);
  const lostHome = absence(home, live.find(home));
  if (lostHome.length > 0) return lostHome;

  const own = [...install.objects.filter(isFluxPart), ...install.controllers, install.source, install.root];
  const secretDrift = (await wantedSecrets(run, install, live)).flatMap((secret) => {
    const found = live.find(secret.ref);
    return found && !isCurrent(secret, found)
      ? [`${describeObject(found)} differs from the configuration`]
      : absence(secret.ref, found);
  });
  return [
    ...[...new Set(own)].filter((each) => !isEncrypted(each)).flatMap((wanted) => absence(wanted, live.find(wanted))),
    ...secretDrift,
    ...(await deployKeyDrift(run, { install, live })),
    ...install.controllers.flatMap((wanted) =>
      controllerDrift(wanted, live.find(wanted), followsBranch(run, install.source)),
    ),
    ...syncDrift(install, live),
  ];
}

function absence(wanted: ObjectRef, found: KubeObject | undefined): string[] {
  if (!found) return [`${describeObject(wanted)} is missing`];
  return isTerminating(found) ? [`${describeObject(wanted)} is being deleted`] : [];
}

function controllerDrift(wanted: KubeObject, found: KubeObject | undefined, syncsBranch: boolean): string[] {
  if (!found) return [];
  const isStopped = (object: KubeObject): boolean => numberAt(object, 'spec', 'replicas') === 0;
  if (isStopped(found) && !isStopped(wanted)) return [`${describeObject(found)} is scaled to zero`];
  const [version, inGit] = [labelOf(found, 'version'), labelOf(wanted, 'version')];
  return version === inGit || !syncsBranch
    ? []
    : [`${describeObject(found)} is of Flux ${version}, but Git holds ${inGit}`];
}

function syncDrift({ source, root }: Install, live: Live): string[] {
  const [liveSource, liveRoot] = [live.find(source), live.find(root)];
  return [
    liveSource &&
      (urlOf(liveSource) !== urlOf(source) || refOf(liveSource) !== refOf(source)) &&
      `${describeObject(source)} follows ${describeOrigin(liveSource)}, not ${describeOrigin(source)}`,
    liveSource &&
      secretNameOf(liveSource) !== secretNameOf(source) &&
      readiness(liveSource).state === 'failed' &&
      `${describeObject(source)} fails with another Secret than Git names`,
    liveRoot &&
      pathOf(liveRoot) !== pathOf(root) &&
      `${describeObject(root)} syncs ./${pathOf(liveRoot)}, not ./${pathOf(root)}`,
    liveRoot &&
      describeObject(sourceOf(liveRoot)) !== describeObject(source) &&
      `${describeObject(root)} reads from ${describeObject(sourceOf(liveRoot))}`,
    liveRoot && isHeld(liveRoot) && `${describeObject(root)} was left suspended by a run that did not finish`,
    ...live.formerRoots.map((former) => `${describeObject(former)} has yet to hand over to ${root.metadata.name}`),
  ].filter((reason) => typeof reason === 'string');
}

function secretNameOf(source: KubeObject): string | undefined {
  return textAt(source, 'spec', 'secretRef', 'name');
}
