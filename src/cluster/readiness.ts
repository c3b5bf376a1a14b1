import { listAt, numberAt, textAt, valueAt } from '../support/data.js';
import { groupOf, isFluxKind, type KubeObject } from '../support/kube-object.js';

export interface Readiness {
  readonly state: 'ready' | 'progressing' | 'failed';
  readonly reason: string;
  readonly message: string;
}

export interface Condition {
  readonly status: string;
  readonly reason: string;
  readonly message: string;
  readonly observedGeneration: number | undefined;
}

const unobserved: Readiness = {
  state: 'progressing',
  reason: 'NotObserved',
  message: 'Its controller has not yet reported on its current generation.',
};

/** Judges Deployments, CRDs and Flux objects by their status. Any other object is ready once it exists. */
export function readiness(object: KubeObject): Readiness {
  const group = groupOf(object);
  if (object.metadata.deletionTimestamp) return progressing('Terminating', 'It is being deleted.');
  if (group === 'apps' && object.kind === 'Deployment') return deploymentReadiness(object);
  if (group === 'apiextensions.k8s.io') return definitionReadiness(object);
  if (isFluxKind(object)) return fluxReadiness(object);
  return { state: 'ready', reason: 'Exists', message: 'It exists.' };
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const condition = listAt(object, 'status', 'conditions').find((item) => textAt(item, 'type') === type);
  if (!condition) return undefined;
  return {
    status: textAt(condition, 'status') ?? 'Unknown',
    reason: textAt(condition, 'reason') ?? '',
    message: textAt(condition, 'message') ?? '',
    observedGeneration: numberAt(condition, 'observedGeneration'),
  };
}

function deploymentReadiness(object: KubeObject): Readiness {
  if (!isCurrent(object, numberAt(object, 'status', 'observedGeneration'))) return unobserved;
  const progress = conditionOf(object, 'Progressing');
  if (progress?.reason === 'ProgressDeadlineExceeded') return verdict('failed', progress);

  const wanted = numberAt(object, 'spec', 'replicas') ?? 1;
  const count = (field: string): number => numberAt(object, 'status', field) ?? 0;
  const [all, updated, available] = [count('replicas'), count('updatedReplicas'), count('availableReplicas')];
  const obstacle = conditionOf(object, 'ReplicaFailure');
  if (updated < wanted && obstacle?.status === 'True') return verdict('progressing', obstacle);
  if (updated < wanted) return progressing('Updating', `${updated} of ${wanted} replicas are up to date.`);
  if (all > wanted) return progressing('Updating', `${all - wanted} of ${all} replicas have yet to stop.`);
  const message = `${available} of ${wanted} replicas are available.`;
  return available < wanted ? progressing('Unavailable', message) : { state: 'ready', reason: 'Available', message };
}

function definitionReadiness(object: KubeObject): Readiness {
  const names = conditionOf(object, 'NamesAccepted');
  if (names?.status === 'False') return verdict('failed', names);
  const established = conditionOf(object, 'Established');
  if (established?.status === 'True') return verdict('ready', established);
  return progressing('Installing', 'It is not yet established.');
}

function fluxReadiness(object: KubeObject): Readiness {
  if (valueAt(object, 'spec', 'suspend') === true) {
    return { state: 'failed', reason: 'Suspended', message: 'It is suspended.' };
  }
  const ready = conditionOf(object, 'Ready');
  // ArtifactGenerators and ExternalArtifacts name their generation only in their conditions.
  const observed = numberAt(object, 'status', 'observedGeneration') ?? ready?.observedGeneration;
  if (!ready || !isCurrent(object, ready.observedGeneration ?? observed)) return unobserved;
  // A controller that is retrying does not update `status.observedGeneration`, so a failure is reported without it.
  if (ready.status === 'False') return verdict('failed', ready);
  if (ready.status !== 'True') return verdict('progressing', ready);
  return isCurrent(object, observed) ? verdict('ready', ready) : unobserved;
}

function isCurrent({ metadata }: KubeObject, observed: number | undefined): boolean {
  return observed !== undefined && observed >= (metadata.generation ?? 0);
}

function verdict(state: Readiness['state'], { reason, message }: Condition): Readiness {
  return { state, reason, message };
}

function progressing(reason: string, message: string): Readiness {
  return { state: 'progressing', reason, message };
}
