import type { ClusterReader, Kind, Selection } from '../../cluster/client.js';
import { conditionOf } from '../../cluster/readiness.js';
import { isTerminating } from '../../flux/objects.js';
import { listAt, numberAt, textAt, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject } from '../../support/kube-object.js';
import { deployments, podKind, selects } from '../model/parts.js';

/** Why a controller's pod does not run. */
export interface PodTrouble {
  /** Kubernetes' word for it, such as `ImagePullBackOff`. */
  readonly reason: string;
  readonly text: string;
  readonly remedy: string | undefined;
  /** How often Kubernetes has reported a failure that waiting cannot fix. */
  readonly refusals: number;
}

/** The objects in a namespace that can explain why a Deployment is not ready. */
export type Evidence = Readonly<Record<keyof typeof evidenceKinds, readonly KubeObject[]>>;

export const evidenceKinds = {
  deployments: [deployments, {}],
  pods: [podKind, {}],
  warnings: [{ apiVersion: 'v1', kind: 'Event' }, { fieldSelector: 'type=Warning' }],
} as const satisfies Record<string, readonly [Kind, Selection]>;

/** Scheduling failures, network errors and crashes are not listed: they often pass while a cluster is still being built. */
const permanentFailures = [
  /exceeded quota|insufficient quota|failed quota/,
  /violates PodSecurity|denied the request|no PriorityClass with name/,
  /InvalidImageName|ErrImageNeverPull/,
  /Failed to pull image.*(not found|manifest unknown|unauthorized|denied|forbidden)/is,
];

const remedies: readonly (readonly [RegExp, string])[] = [
  [/quota/i, "Raise the namespace's ResourceQuota, or patch the controllers' resources or priority class."],
  [/^\w*Image/, 'Check `registry`, and `imagePullSecret` if the registry needs a login.'],
  [/taint/i, 'Name the taint in `tolerationKeys`, or add a node without it.'],
  [/^Unschedulable/, 'Add a node on which the pod fits.'],
  [/^CrashLoopBackOff/, 'Read the log of that pod with "kubectl logs --previous".'],
];

/** Explains why a live Deployment's pod does not run. Without the right to read pods or events, it says less. */
export async function podTrouble(cluster: ClusterReader, deployment: KubeObject): Promise<PodTrouble | undefined> {
  const read = ([kind, selection]: readonly [Kind, Selection]): Promise<KubeObject[]> =>
    cluster.list(kind, { ...selection, namespace: deployment.metadata.namespace }).catch((error: unknown) => {
      if (error instanceof FluxstrapError && error.code === 'cluster') return [];
      throw error;
    });
  const [pods, warnings] = await Promise.all([read(evidenceKinds.pods), read(evidenceKinds.warnings)]);
  return explainPods(deployment, { pods, warnings });
}

export function explainPods(
  deployment: KubeObject,
  { pods, warnings }: Pick<Evidence, 'pods' | 'warnings'>,
): PodTrouble | undefined {
  const { name } = deployment.metadata;
  const obstacle = conditionOf(deployment, 'ReplicaFailure');
  if (obstacle?.status === 'True') {
    // A ReplicaSet is named after its Deployment, with one more word.
    const own = eventsOf(warnings, 'ReplicaSet', (set) => textAt(set, 'name')?.replace(/-[^-]*$/, '') === name);
    return trouble(obstacle.reason, obstacle.message, own);
  }
  const pod = newestPod(deployment, pods);
  if (!pod || conditionOf(pod, 'Ready')?.status === 'True') return undefined;
  const events = eventsOf(warnings, 'Pod', (involved) => textAt(involved, 'uid') === pod.metadata.uid);
  const state = stateOf(pod);
  const told = events.map(messageOf).filter((message) => !/^(Error: |Back-off )/.test(message));
  const event = told.at(-1);
  if (!event && !state.message && /^(Pending|Running|ContainerCreating|PodInitializing)$/.test(state.reason)) {
    return undefined;
  }
  const words = [state.message, event && !state.message?.includes(event) ? `Last event: ${event}` : undefined];
  const text = [`${describeObject(pod)} is in ${state.reason}`, ...words].filter(Boolean).join('. ');
  return trouble(state.reason, text, events);
}

function trouble(reason: string, text: string, events: readonly KubeObject[]): PodTrouble {
  const counts = events
    .filter((event) => permanentFailures.some((pattern) => pattern.test(messageOf(event))))
    .map((event) => numberAt(event, 'series', 'count') ?? numberAt(event, 'count') ?? 1);
  const remedy = remedies.find(([pattern]) => pattern.test(`${reason} ${text}`))?.[1];
  return { reason, text, remedy, refusals: counts.reduce((sum, count) => sum + count, 0) };
}

/** In a rolling update, the older pods say nothing of what we applied. */
function newestPod(deployment: KubeObject, pods: readonly KubeObject[]): KubeObject | undefined {
  const rank = (pod: KubeObject): string =>
    `${pod.metadata.creationTimestamp} ${conditionOf(pod, 'Ready')?.status === 'True' ? 0 : 1}`;
  const own = pods.filter((pod) => selects(deployment, pod) && !isTerminating(pod));
  return own.toSorted((a, b) => rank(a).localeCompare(rank(b))).at(-1);
}

function stateOf(pod: KubeObject): { readonly reason: string; readonly message: string | undefined } {
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False') return scheduled;
  const containers = ['initContainerStatuses', 'containerStatuses'].flatMap((list) => listAt(pod, 'status', list));
  const stuck = containers.find((container) => valueAt(container, 'state', 'waiting'));
  const reason = textAt(stuck, 'state', 'waiting', 'reason');
  if (!reason) {
    const phase = textAt(pod, 'status', 'reason') ?? textAt(pod, 'status', 'phase') ?? 'Pending';
    return { reason: phase, message: textAt(pod, 'status', 'message') };
  }
  const ended = valueAt(stuck, 'lastState', 'terminated');
  const exit = `It last ended with code ${numberAt(ended, 'exitCode')} (${textAt(ended, 'reason') ?? 'Error'})`;
  return { reason, message: ended ? exit : textAt(stuck, 'state', 'waiting', 'message') };
}

/** Oldest first. */
function eventsOf(events: readonly KubeObject[], kind: string, isAbout: (involved: unknown) => boolean): KubeObject[] {
  const timeOf = (event: KubeObject): string => textAt(event, 'lastTimestamp') ?? textAt(event, 'eventTime') ?? '';
  return events
    .filter(({ involvedObject }) => textAt(involvedObject, 'kind') === kind && isAbout(involvedObject))
    .toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)));
}

function messageOf(event: KubeObject): string {
  return textAt(event, 'message') ?? '';
}
