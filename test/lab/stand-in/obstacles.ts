import { ApiError, type KubeApi, type Manifest } from '../kube-api.js';

/** What keeps a pod from running, with the reason and the message of the event that Kubernetes would record. */
export interface Obstacle {
  readonly reason: 'FailedCreate' | 'FailedScheduling' | 'Failed';
  readonly message: string;
}

interface Taint {
  readonly key: string;
  readonly value?: string;
}

/** A cluster with no Node objects has room for every pod. */
export function obstacleTo(pod: Manifest, nodes: readonly Manifest[]): Obstacle | undefined {
  const tolerated = (pod.spec.tolerations ?? []).map(({ key }: Taint) => key);
  const taints = nodes.map((node): Taint => node.spec.taints?.find(({ key }: Taint) => !tolerated.includes(key)));
  const [taint] = taints;
  if (taint && taints.every(Boolean)) {
    const cause = `${nodes.length} node(s) had untolerated taint {${taint.key}: ${taint.value ?? ''}}`;
    return { reason: 'FailedScheduling', message: `0/${nodes.length} nodes are available: ${cause}.` };
  }
  const image = imagesOf(pod).find((name) => /unpullable|unpublished/.test(name));
  const cause = image?.includes('unpublished') ? `${image}: not found` : 'dial tcp: i/o timeout';
  return image ? { reason: 'Failed', message: `Failed to pull image "${image}": ${cause}` } : undefined;
}

/** For a pod that admission has turned away. Any other error is thrown again. */
export function refusalOf(error: unknown): Obstacle {
  if (error instanceof ApiError && error.status === 403) return { reason: 'FailedCreate', message: error.message };
  throw error;
}

export function podStatus(pod: Manifest, obstacle: Obstacle | undefined): object {
  if (obstacle?.reason === 'FailedScheduling') {
    const unscheduled = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: obstacle.message };
    return { phase: 'Pending', conditions: [unscheduled] };
  }
  const state = (image: string): object =>
    obstacle
      ? { waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` } }
      : { running: { startedAt: new Date().toISOString() } };
  return {
    phase: obstacle ? 'Pending' : 'Running',
    conditions: [{ type: 'Ready', status: obstacle ? 'False' : 'True' }],
    containerStatuses: pod.spec.containers.map(({ name, image }: { name: string; image: string }) => ({
      name,
      image,
      ready: !obstacle,
      restartCount: 0,
      state: state(image),
    })),
  };
}

/** As in Kubernetes, a repeated event is counted and not stored again. */
export async function recordWarning(api: KubeApi, about: Manifest, { reason, message }: Obstacle): Promise<void> {
  const { name, namespace, uid } = about.metadata;
  const metadata = { name: `${name}.${reason.toLowerCase()}`, namespace };
  const before = await api.get(`/api/v1/namespaces/${namespace}/events/${metadata.name}`);
  await api.applyAs('kubelet', {
    apiVersion: 'v1',
    kind: 'Event',
    metadata,
    type: 'Warning',
    reason,
    message,
    involvedObject: { kind: about.kind, name, namespace, uid },
    count: (before?.count ?? 0) + 1,
    lastTimestamp: new Date().toISOString(),
  });
}

function imagesOf(pod: Manifest): string[] {
  return pod.spec.containers.map(({ image }: { image: string }) => image);
}
