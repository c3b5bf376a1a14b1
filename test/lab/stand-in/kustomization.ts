import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { KubeApi, Manifest } from '../kube-api.js';
import { type Applied, applyInStages } from './apply.js';
import { build } from './build.js';
import { artifactFolder } from './fetch.js';
import { Failure, FluxObject, failingAs, kustomizations, milliseconds } from './flux-object.js';
import { entryFor, type InventoryEntry, prune } from './inventory.js';
import { type Controller, flagOf } from './pods.js';
import type { Work } from './queue.js';
import { SharedDefinitions } from './shared-definitions.js';
import { artifactOf } from './source-kinds.js';
import type { StandInSettings } from './start.js';
import { substitute } from './substitute.js';

/** Flux waits 30 s. */
const dependencyRetryMs = 500;

export function sourceKeyOf({ metadata, spec }: Manifest): string {
  return `${spec.sourceRef.namespace ?? metadata.namespace}/${spec.sourceRef.name}`;
}

interface Running {
  /** Whether a source's controller is up to hand out its artifact. */
  isServed(sourceKey: string): boolean;
  controllerOf(kustomization: Manifest): Controller | undefined;
}

/** The turns of kustomize-controller. */
export function kustomizationReconciler(
  api: KubeApi,
  settings: StandInSettings,
  { isServed, controllerOf }: Running,
): Work {
  const applied: Applied = new Map();
  const shared = new SharedDefinitions();
  const lastBuilds = new Map<string, { input: string; objects: Manifest[] }>();

  const buildOnce = async (folder: string, { metadata, spec }: Manifest): Promise<Manifest[]> => {
    const input = JSON.stringify([folder, spec]);
    const last = lastBuilds.get(metadata.uid);
    const objects = last?.input === input ? last.objects : await build(folder, spec, settings);
    lastBuilds.set(metadata.uid, { input, objects });
    return objects;
  };

  // Admission policies tell Flux by its account. Its own rights are not what the tests are about.
  const own = api.as('system:serviceaccount:flux-system:kustomize-controller', 'system:masters');
  const actingFor = (manifest: Manifest): KubeApi => {
    const account = manifest.spec.serviceAccountName ?? flagOf(controllerOf(manifest), 'default-service-account');
    return account ? api.as(`system:serviceaccount:${manifest.metadata.namespace}:${account}`) : own;
  };

  const sync = async (kustomization: FluxObject): Promise<void> => {
    const { manifest, status } = kustomization;
    const { namespace } = manifest.metadata;
    const controller = controllerOf(manifest);
    if (flagOf(controller, 'no-cross-namespace-refs') === 'true' && !sourceKeyOf(manifest).startsWith(`${namespace}/`))
      throw new Failure('AccessDenied', 'cross-namespace references have been blocked');
    const applier = actingFor(manifest);
    const { revision, digest } = await artifactOf(api, manifest.spec.sourceRef, manifest);
    await checkDependencies(api, manifest, revision);
    const progress = (step: string): Promise<void> => {
      kustomization.mark('Reconciling', 'True', 'Progressing', `${step} for revision ${revision}`);
      return kustomization.save();
    };
    kustomization.mark('Ready', 'Unknown', 'Progressing', 'Reconciliation in progress');
    await progress('Fetching manifests');
    // Flux keeps trying the download meanwhile, so this is no verdict yet.
    if (!isServed(sourceKeyOf(manifest))) throw new Error('failed to download archive: source-controller is down');
    const folder = join(artifactFolder(settings, digest), join('/', manifest.spec.path ?? ''));
    if (!existsSync(folder)) throw new Failure('ArtifactFailed', `kustomization path not found: ${manifest.spec.path}`);

    status.lastAttemptedRevision = revision;
    await progress('Building manifests');
    const built = await failingAs('BuildFailed', buildOnce(folder, manifest));
    const objects = await failingAs('BuildFailed', substitute(api, manifest, built));
    await progress('Detecting drift');
    await failingAs('ReconciliationFailed', applyInStages(applier, manifest, objects, applied, shared));

    const entries = objects.map(entryFor);
    const stale = entriesOf(kustomization).filter(({ id }) => !entries.some((entry) => entry.id === id));
    status.inventory = { entries };
    if (manifest.spec.prune) await failingAs('PruneFailed', prune(applier, manifest, stale, shared));
    status.lastAppliedRevision = revision;
    kustomization.mark('Ready', 'True', 'ReconciliationSucceeded', `Applied revision: ${revision}`);
  };

  return async (key) => {
    const kustomization = await FluxObject.load(api, kustomizations.at(key));
    if (!kustomization) return undefined;
    const { manifest } = kustomization;
    const { metadata, spec } = manifest;
    if (metadata.deletionTimestamp) {
      if (prunesOnDeletion(manifest)) await prune(own, manifest, entriesOf(kustomization), shared);
      lastBuilds.delete(metadata.uid);
      return void (await kustomization.setFinalizer(false));
    }

    let delay: number | undefined;
    if (!kustomization.hasFinalizer) {
      await kustomization.setFinalizer(true);
      delay = 0;
    } else if (!spec.suspend) {
      delay = milliseconds(spec.interval);
      await sync(kustomization).catch((error) => {
        if (!(error instanceof Failure)) throw error;
        kustomization.mark('Ready', 'False', error.reason, error.message);
        kustomization.markRetrying();
        const isWaiting = error.reason === 'DependencyNotReady';
        delay = isWaiting ? dependencyRetryMs : milliseconds(spec.retryInterval ?? spec.interval);
      });
    }
    // After a failure the status keeps its old `observedGeneration`; only the condition's own one moves.
    const isReady = kustomization.condition('Ready')?.status === 'True';
    if (isReady) kustomization.unmark('Reconciling');
    await kustomization.finish({ hasObserved: isReady });
    return delay;
  };
}

/** Each must be Ready, and on the same revision if it reads the same source. */
async function checkDependencies(api: KubeApi, manifest: Manifest, revision: string): Promise<void> {
  for (const { name, namespace = manifest.metadata.namespace } of manifest.spec.dependsOn ?? []) {
    const key = `${namespace}/${name}`;
    const dependency = await FluxObject.load(api, kustomizations.at(key));
    const unready = (problem: string) => new Failure('DependencyNotReady', `dependency '${key}' ${problem}`);
    if (!dependency) throw unready('not found');
    const { status, manifest: other } = dependency;
    if (dependency.condition('Ready')?.status !== 'True' || status.observedGeneration !== other.metadata.generation)
      throw unready('is not ready');
    if (sourceKeyOf(other) === sourceKeyOf(manifest) && status.lastAppliedRevision !== revision)
      throw unready('revision is not up to date');
  }
}

function entriesOf({ status }: FluxObject): InventoryEntry[] {
  return status.inventory?.entries ?? [];
}

function prunesOnDeletion({ spec: { suspend, prune, deletionPolicy = 'MirrorPrune' } }: Manifest): boolean {
  return !suspend && (deletionPolicy === 'MirrorPrune' ? prune : deletionPolicy !== 'Orphan');
}
