import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeApi, Manifest } from '../kube-api.js';
import { gitRepositories, kustomizations, requestOf } from './flux-object.js';
import { reconcileGitRepository } from './git-repository.js';
import { kustomizationReconciler, sourceKeyOf } from './kustomization.js';
import type { Controller, ControllerName, Runtime } from './pods.js';
import { createQueue, type Queue, type Work } from './queue.js';
import type { StandInSettings } from './start.js';
import { keyOf, watch } from './watch.js';

/** How long a stopping controller may take to finish what it has begun. */
const shutdownMs = 10_000;

/** Imitates source-controller and kustomize-controller. An object is served while any instance covers it. */
export function imitateControllers(api: KubeApi, settings: StandInSettings): Runtime {
  const running = new Set<Controller>();
  const isServed = (name: ControllerName, key: string): boolean =>
    [...running].some((controller) => controller.name === name && covers(controller, key));
  const queueFor = (name: ControllerName, work: Work): Queue =>
    createQueue(name, async (key) => (isServed(name, key) ? work(key) : undefined));

  const queues = {
    'source-controller': queueFor('source-controller', (key) => reconcileGitRepository(api, settings, key)),
    'kustomize-controller': queueFor(
      'kustomize-controller',
      kustomizationReconciler(api, settings, (sourceKey) => isServed('source-controller', sourceKey)),
    ),
  };

  const onSource = (now: Manifest | undefined, before: Manifest | undefined): void => {
    if (!now) return;
    if (asksForWork(now, before)) queues['source-controller'].add(keyOf(now));
    const revision = now.status?.artifact?.revision;
    if (!revision || revision === before?.status?.artifact?.revision) return;
    for (const [key, kustomization] of objects['kustomize-controller']) {
      if (sourceKeyOf(kustomization) === keyOf(now)) queues['kustomize-controller'].add(key);
    }
  };
  const onKustomization = (now: Manifest | undefined, before: Manifest | undefined): void => {
    if (now && asksForWork(now, before)) queues['kustomize-controller'].add(keyOf(now));
  };
  const isNeeded = (): boolean => running.size > 0;
  const objects = {
    'source-controller': watch(api, gitRepositories.all, onSource, isNeeded),
    'kustomize-controller': watch(api, kustomizations.all, onKustomization, isNeeded),
  };

  return {
    start(controller) {
      const queue = queues[controller.name];
      running.add(controller);
      for (const key of objects[controller.name].keys()) if (covers(controller, key)) queue.add(key);
      return async () => {
        running.delete(controller);
        await Promise.race([queue.drain((key) => covers(controller, key)), sleep(shutdownMs)]);
      };
    },
  };
}

function covers({ namespace, watchesAllNamespaces }: Controller, key: string): boolean {
  return watchesAllNamespaces || key.startsWith(`${namespace}/`);
}

/** Changes of status, labels and finalizers wake nothing. Deletion does, because it raises the generation. */
function asksForWork(now: Manifest, before: Manifest | undefined): boolean {
  if (now.metadata.uid !== before?.metadata.uid || now.metadata.generation !== before?.metadata.generation) return true;
  return requestOf(now) !== undefined && requestOf(now) !== requestOf(before as Manifest);
}
