import { managersOf } from '../../cluster/ownership.js';
import type { Readiness } from '../../cluster/readiness.js';
import { readiness } from '../../cluster/readiness.js';
import { isKind, isSuspended, isTerminating } from '../../flux/objects.js';
import { isSyncingAgain } from '../../flux/progress.js';
import { isRequiredComponent } from '../../spec/flux.js';
import { numberAt } from '../../support/data.js';
import type { Explanation } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import type { Live } from './facts.js';
import { type Install, syncObjectsOf } from './install.js';
import { isFluxManager } from './managers.js';
import { deployments, isFluxPart } from './parts.js';

/** The health of a live controller, source or root. Waits, dry runs, drift and status all use it, so that they agree. */
export function healthOf(object: KubeObject): Readiness {
  if (!isStopped(object) || isTerminating(object)) return readiness(object);
  return { state: 'failed', reason: 'ScaledToZero', message: 'It is scaled to zero.' };
}

export function isReady(object: KubeObject | undefined): boolean {
  return object !== undefined && healthOf(object).state === 'ready';
}

export function isHealthy(install: Install, live: Live): boolean {
  return [...install.controllers, ...syncObjectsOf(install)].every((wanted) => isReady(live.find(wanted)));
}

/**
 * Like `isHealthy`, but a sync in progress counts as ready. Flux starts one at every interval and every commit, and what
 * a plan applies must not depend on the moment at which it looks.
 */
export function isHealthyOrSyncing(install: Install, live: Live): boolean {
  const parts = [...install.controllers, ...syncObjectsOf(install)].map(live.find);
  return parts.every((found) => found !== undefined && (isReady(found) || isSyncingAgain(found)));
}

/** Whether a Deployment is scaled to zero. An optional controller that Git scales to zero does not count. */
export function isStopped(object: KubeObject): boolean {
  if (!isKind(object, deployments) || numberAt(object, 'spec', 'replicas') !== 0) return false;
  const setters = managersOf(object, 'spec', 'replicas');
  const isFromGit = setters.length > 0 && setters.every(isFluxManager);
  return !isFromGit || isRequiredComponent(object.metadata.name);
}

const workloadFailures = [
  'BuildFailed',
  'ReconciliationFailed',
  'HealthCheckFailed',
  'PruneFailed',
  'DependencyNotReady',
];
/** After its error, kustomize-controller lists what it did apply. */
const appliedLine = /^\S+\/\S+ (created|configured|unchanged|skipped|deleted)$/gm;

/** A warning for a live object that is suspended or has failed. An object that is still progressing gets none. */
export function healthWarning(found: KubeObject, install: Install): Explanation | undefined {
  const name = describeObject(found);
  if (isSuspended(found))
    return { summary: `${name} is suspended`, remedy: 'Flux syncs nothing new until you resume it.' };
  const { state, message } = readiness(found);
  if (state !== 'failed') return undefined;
  if (!failsOnWorkloads(found, install)) return { summary: `${name} is not ready`, detail: message };
  return {
    summary: `Flux runs, but ${name} cannot apply your manifests`,
    detail: message,
    remedy: 'Correct them in Git; Flux then goes on by itself.',
  };
}

/** Whether the root fails on the user's manifests: its error names none of Flux's own objects, which we have applied. */
export function failsOnWorkloads(root: KubeObject, install: Install): boolean {
  const { reason, message } = readiness(root);
  const complaint = `${message.replace(appliedLine, '')} `;
  const own = [...install.objects.filter(isFluxPart), ...syncObjectsOf(install)];
  const namesFlux = own.some((object) => complaint.includes(`${describeObject(object).replace(' ', '/')} `));
  return root.kind === 'Kustomization' && workloadFailures.includes(reason) && !namesFlux;
}
