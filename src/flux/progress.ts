import { conditionOf, readiness } from '../cluster/readiness.js';
import { listAt, numberAt, textAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { helmCharts, helmReleases, helmRepositories, isKind, isSuspended, kustomizations } from './objects.js';

/** What the status of one live Flux object says of how far its controller has come. */

/** An OCI HelmRepository is only an address. It has no controller and no status. */
export function isStatic(object: KubeObject): boolean {
  return isKind(object, helmRepositories) && textAt(object, 'spec', 'type') === 'oci';
}

/** Whether its controller has begun to work on its current spec. */
export function hasSeenSpec(object: KubeObject): boolean {
  const seen = ['Ready', 'Reconciling'].map((type) => conditionOf(object, type)?.observedGeneration);
  return [...seen, numberAt(object, 'status', 'observedGeneration')].includes(object.metadata.generation);
}

/** A Kustomization that is running its health checks has finished applying. */
export function isCheckingHealth(object: KubeObject): boolean {
  const work = conditionOf(object, 'Reconciling');
  return (
    conditionOf(object, 'Ready')?.status === 'Unknown' &&
    work?.observedGeneration === object.metadata.generation &&
    work?.message.startsWith('Running health checks') === true
  );
}

/** Whether a Kustomization has applied its objects, and they are not healthy, or not yet. */
export function awaitsHealth(object: KubeObject): boolean {
  return isCheckingHealth(object) || readiness(object).reason === 'HealthCheckFailed';
}

/**
 * Whether an object that was ready is only repeating its work. A retry after a failure looks the same, unless
 * `status.history` shows the failure. Failed builds are not in the history, and Flux before 2.7 has none.
 */
export function isSyncingAgain(object: KubeObject): boolean {
  return (
    !isSuspended(object) &&
    conditionOf(object, 'Ready')?.status === 'Unknown' &&
    // Flux sets this only once the current spec has synced.
    numberAt(object, 'status', 'observedGeneration') === object.metadata.generation &&
    [undefined, 'ReconciliationSucceeded'].includes(lastResultOf(object))
  );
}

/** An object whose health checks fail spends most of its time retrying, and then looks like it is progressing. */
export function isRetrying(object: KubeObject): boolean {
  return readiness(object).state === 'progressing' && /Failed$/.test(lastResultOf(object) ?? '');
}

function lastResultOf(object: KubeObject): string | undefined {
  return textAt(listAt(object, 'status', 'history')[0], 'lastReconciledStatus');
}

/** The revision that a source offers. */
export function offeredRevision(source: KubeObject): string | undefined {
  return textAt(source, 'status', 'artifact', 'revision');
}

/** Whether a reader's status is about one revision of its source. It is true where the status cannot tell. */
export function hasRead(reader: KubeObject, source: KubeObject, revision: string): boolean {
  const status = (field: string): string | undefined => textAt(reader, 'status', field);
  if (isKind(reader, kustomizations)) {
    if (readiness(reader).state === 'ready') return status('lastAppliedRevision') === revision;
    // A sync that fails before its build names the revision only in this condition.
    const isNamed = conditionOf(reader, 'Reconciling')?.message.includes(`revision ${revision}`) ?? false;
    return isNamed || status('lastAttemptedRevision') === revision;
  }
  if (isKind(reader, helmCharts)) return (status('observedSourceArtifactRevision') ?? revision) === revision;
  if (!isKind(reader, helmReleases)) return true;
  if (isKind(source, helmCharts)) return (status('lastAttemptedRevision') ?? revision) === revision;
  return revision.endsWith(status('lastAttemptedRevisionDigest') ?? '');
}
