import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { ignoreAbsent, type KubeApi, type Manifest } from '../kube-api.js';
import { type Obstacle, obstacleTo, podStatus, recordWarning, refusalOf } from './obstacles.js';
import { controllerIn, deploymentKeyOf, podFor, podPath, type Runtime } from './pods.js';
import { createQueue } from './queue.js';
import { keyOf, watch } from './watch.js';

/** How long a pod, and the controller in it, outlives the reason for it. */
const graceMs = 1000;
/** How soon it tries again after an obstacle. */
const retryMs = 2000;

/** Plays the Deployment controller and the kubelet: pods and statuses for Deployments, and controllers for pods. */
export function playKubelet(api: KubeApi, runtime: Runtime): void {
  const stopByUid = new Map<string, () => Promise<void>>();
  const retiring = new Set<string>();

  const retire = async (pod: Manifest): Promise<void> => {
    const { uid } = pod.metadata;
    if (retiring.has(uid)) return;
    retiring.add(uid);
    await sleep(graceMs);
    await stopByUid.get(uid)?.();
    while (pods.get(keyOf(pod))?.metadata.uid === uid) {
      await api.delete(podPath(pod)).catch(console.error);
      await sleep(graceMs);
    }
  };

  const queue = createQueue('Deployment', async (key) => {
    const deployment = deployments.get(key) ?? (await api.get(deploymentPath(key)));
    const existing = [...pods.values()].filter((pod) => deploymentKeyOf(pod) === key);
    const isWanted = deployment && !deployment.metadata.deletionTimestamp && deployment.spec.replicas > 0;
    const wanted = isWanted ? podFor(deployment) : undefined;
    const current = existing.find((pod) => pod.metadata.name === wanted?.metadata.name);
    const older = existing.filter((pod) => pod !== current && !retiring.has(pod.metadata.uid));
    const obstacle = wanted && current?.status.phase !== 'Running' ? await start(api, wanted, current) : undefined;
    // A rolling update keeps the old pod for as long as the new one cannot run.
    const isStuck = obstacle && deployment?.spec.strategy.type !== 'Recreate';
    const kept = isStuck ? older.filter((pod) => pod.status.phase === 'Running') : [];
    for (const pod of older) if (!kept.includes(pod)) void retire(pod);

    if (deployment) await reportStatus(api, deployment, obstacle, kept.length);
    return obstacle && retryMs;
  });

  const deployments = watch(api, '/apis/apps/v1/deployments', (now, before) => {
    queue.add(keyOf((now ?? before) as Manifest));
  });
  const pods = watch(api, '/api/v1/pods', (now, before) => {
    const key = deploymentKeyOf((now ?? before) as Manifest);
    if (!key) return;
    if (before && before.metadata.uid !== now?.metadata.uid) void stopByUid.get(before.metadata.uid)?.();
    const controller = now?.status.phase === 'Running' && !stopByUid.has(now.metadata.uid) && controllerIn(now);
    if (controller) stopByUid.set(now.metadata.uid, runtime.start(controller));
    queue.add(key);
  });
}

async function start(api: KubeApi, wanted: Manifest, current: Manifest | undefined): Promise<Obstacle | undefined> {
  let pod = current;
  let obstacle: Obstacle | undefined;
  try {
    pod ??= await api.applyAs('kube-controller-manager', wanted);
    obstacle = obstacleTo(pod, await api.list('/api/v1/nodes'));
    await api.patch(`${podPath(pod)}/status`, { status: podStatus(pod, obstacle) });
  } catch (error) {
    obstacle = refusalOf(error);
  }
  if (obstacle) await recordWarning(api, pod ?? { ...wanted, kind: 'ReplicaSet' }, obstacle);
  return obstacle;
}

function deploymentPath(key: string): string {
  return `/apis/apps/v1/namespaces/${key.replace('/', '/deployments/')}`;
}

async function reportStatus(
  api: KubeApi,
  deployment: Manifest,
  obstacle: Obstacle | undefined,
  oldPods: number,
): Promise<void> {
  const isUp = !obstacle;
  const isRefused = obstacle?.reason === 'FailedCreate';
  const { metadata, spec, status: before } = deployment;
  const available = isUp ? spec.replicas : oldPods;
  const conditions = [
    available >= spec.replicas
      ? { type: 'Available', status: 'True', reason: 'MinimumReplicasAvailable' }
      : { type: 'Available', status: 'False', reason: 'MinimumReplicasUnavailable' },
    { type: 'Progressing', status: 'True', reason: isUp ? 'NewReplicaSetAvailable' : 'ReplicaSetUpdated' },
    ...(isRefused ? [{ type: 'ReplicaFailure', status: 'True', ...obstacle }] : []),
  ];
  const counts = {
    observedGeneration: metadata.generation,
    replicas: (isRefused ? 0 : spec.replicas) + oldPods,
    updatedReplicas: isRefused ? 0 : spec.replicas,
    readyReplicas: available,
    availableReplicas: available,
    unavailableReplicas: isUp ? 0 : spec.replicas,
  };
  const reported = Object.fromEntries(Object.keys(counts).map((field) => [field, before[field] ?? 0]));
  if (isDeepStrictEqual(reported, counts)) return;
  const patch = { metadata: { uid: metadata.uid }, status: { ...counts, conditions } };
  await api.patch(`${deploymentPath(keyOf(deployment))}/status`, patch).catch(ignoreAbsent);
}
