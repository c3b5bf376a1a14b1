import type { KubeApi, Manifest } from '../kube-api.js';
import { type Collection, Failure, FluxObject, milliseconds, requestOf, timestamp } from './flux-object.js';
import type { StandInSettings } from './start.js';

/** What differs between the kinds of source. */
export interface SourceKind {
  readonly collection: Collection;
  /** What its messages call a revision. */
  readonly noun: string;
  /** Leaves the files in the `artifactFolder` of the digest that it returns. */
  fetch(
    api: KubeApi,
    settings: StandInSettings,
    source: Manifest,
    status: FluxObject['status'],
  ): Promise<{ revision: string; digest: string }>;
}

/** One turn of source-controller. Returns the delay until the next, and throws to be retried with back-off. */
export async function reconcileSource(
  api: KubeApi,
  settings: StandInSettings,
  kind: SourceKind,
  key: string,
): Promise<number | undefined> {
  const source = await FluxObject.load(api, kind.collection.at(key));
  // An OCI HelmRepository is only an address.
  if (!source || source.manifest.spec?.type === 'oci') return undefined;
  const { metadata, spec } = source.manifest;
  if (metadata.deletionTimestamp) return void (await source.setFinalizer(false));
  if (!source.hasFinalizer) {
    await source.setFinalizer(true);
    await source.finish({ hasObserved: false });
    return 0;
  }
  if (spec.suspend) return void (await summarize(source, { hasObserved: true }));

  try {
    await updateArtifact(api, settings, kind, source);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const isStalled = ['URLInvalid', 'InvalidChartReference'].includes(error.reason);
    source.mark('FetchFailed', 'True', error.reason, error.message);
    source.markRetrying();
    source.unmark(isStalled ? 'Reconciling' : 'Stalled');
    if (isStalled) source.mark('Stalled', 'True', error.reason, error.message);
    await summarize(source, { hasObserved: isStalled });
    if (isStalled) return undefined;
    throw error;
  }
  source.unmark('Reconciling', 'Stalled');
  await summarize(source, { hasObserved: true });
  return milliseconds(spec.interval);
}

async function updateArtifact(
  api: KubeApi,
  settings: StandInSettings,
  kind: SourceKind,
  source: FluxObject,
): Promise<void> {
  const { manifest, status } = source;
  const { metadata } = manifest;
  if (metadata.generation !== status.observedGeneration) {
    await progress(source, `processing object: new generation ${status.observedGeneration} -> ${metadata.generation}`);
  } else if (requestOf(manifest) !== status.lastHandledReconcileAt) {
    await progress(source, 'reconciliation in progress');
  }
  if (!status.artifact) await progress(source, 'building artifact', { isOutdated: true });

  const { revision, digest } = await kind.fetch(api, settings, manifest, status);
  source.unmark('FetchFailed');

  if (revision !== status.artifact?.revision || digest !== status.artifact.digest) {
    const message = `new upstream revision '${revision}'`;
    if (status.artifact) source.mark('ArtifactOutdated', 'True', 'NewRevision', message);
    await progress(source, `building artifact: ${message}`, { isOutdated: true });
    const path = `${manifest.kind.toLowerCase()}/${metadata.namespace}/${metadata.name}/${revision.split(':').at(-1)}.tar.gz`;

    status.artifact = { revision, path, digest, url: `http://stand-in.invalid/${path}`, lastUpdateTime: timestamp() };
  }
  source.unmark('ArtifactOutdated');
  source.mark('ArtifactInStorage', 'True', 'Succeeded', `stored artifact for ${kind.noun} '${revision}'`);
}

/** An earlier verdict stays in `Ready` while work goes on, unless it was a success that is now known to be outdated. */
function progress(source: FluxObject, message: string, { isOutdated = false } = {}): Promise<void> {
  const ready = source.condition('Ready')?.status ?? 'Unknown';
  source.mark('Reconciling', 'True', 'Progressing', message);
  if (ready === 'Unknown' || (ready === 'True' && isOutdated)) source.mark('Ready', 'Unknown', 'Progressing', message);
  return source.save();
}

function summarize(source: FluxObject, outcome: { readonly hasObserved: boolean }): Promise<void> {
  const failed = source.condition('FetchFailed');
  const cause = failed ?? source.condition('ArtifactInStorage');
  if (cause) source.mark('Ready', failed ? 'False' : 'True', cause.reason, cause.message);
  return source.finish(outcome);
}

/** The Secret that a field of the source names. One of another `type` counts as empty. */
export async function readSecret(
  api: KubeApi,
  { metadata, spec }: Manifest,
  field: string,
  type?: string,
): Promise<Record<string, string>> {
  if (!spec[field]) return {};
  const { name } = spec[field];
  const secret = await api.get(`/api/v1/namespaces/${metadata.namespace}/secrets/${name}`);
  if (!secret) {
    const message = `failed to get secret '${metadata.namespace}/${name}': secrets "${name}" not found`;
    throw new Failure('AuthenticationFailed', message);
  }
  if (type && secret.type !== type) return {};
  const entries = Object.entries<string>(secret.data ?? {});
  return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}
