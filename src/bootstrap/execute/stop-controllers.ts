import { conditionOf } from '../../cluster/readiness.js';
import { coreComponents, extraComponents } from '../../spec/flux.js';
import { textAt } from '../../support/data.js';
import { describeObject, type KubeObject } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { deleteAlone, hold } from '../model/annotations.js';
import { deployments, kindOfCrd, labelOf, podKind, selects } from '../model/flux-objects.js';
import { getAll } from '../observe/cluster.js';
import type { Removal } from '../observe/removal.js';
import type { ClusterRun } from '../run.js';
import { awaitDeletion } from './await-deletion.js';
import { dropFluxFinalizer, listObjectsOf } from './finalizers.js';

const fluxComponents: readonly string[] = [...coreComponents, ...extraComponents];

/** Every object that `uninstall` deletes by name. */
export function removedObjects(removal: Removal): KubeObject[] {
  const { controllers, parts, roots, sources, definitions, neighbours, namespace } = removal;
  return [
    ...controllers,
    ...parts,
    ...roots,
    ...sources,
    ...(neighbours.length > 0 ? [] : definitions),
    ...(namespace ? [namespace] : []),
  ];
}

/** Removes Flux and keeps the workloads, which survive only because the controllers go before their objects. */
export async function uninstall(run: ClusterRun, removal: Removal, namespace: string): Promise<void> {
  const { cluster, operation } = run;
  await stopControllers(run, removal, namespace);

  operation.report({ type: 'step', message: "Deleting Flux's objects" });
  const shared = removal.neighbours.length > 0;
  if (shared) await leaveSharedCluster(run, removal);
  else await dropAllFinalizers(run, removal);
  const awaited = [...(shared ? [] : removal.definitions), ...(removal.namespace ? [removal.namespace] : [])];
  await Promise.all(
    [...removal.parts, ...awaited].map((object) => cluster.delete(object, { uid: object.metadata.uid })),
  );
  if (awaited.length > 0) await awaitDeletion(run, awaited, namespace, (object) => isStuckOnOthers(run, object));

  if (removal.sparedNamespace) {
    const summary = `${describeObject(removal.sparedNamespace)} stays, because it was made elsewhere or holds workloads`;
    operation.report({ type: 'warning', summary, remedy: 'Set `keepNamespace` to silence this.' });
  }
  operation.report({ type: 'done', message: 'Flux is uninstalled; the workloads keep running' });
}

/** An emptied namespace lingers while any API of the cluster is down, as is usual once its nodes have gone. */
function isStuckOnOthers({ operation }: ClusterRun, namespace: KubeObject): boolean {
  const failure = conditionOf(namespace, 'NamespaceDeletionDiscoveryFailure');
  if (failure?.status !== 'True' || conditionOf(namespace, 'NamespaceContentRemaining')?.status !== 'False')
    return false;
  const summary = `${describeObject(namespace)} is empty, but goes only once every API of the cluster answers`;
  operation.report({ type: 'warning', summary, detail: failure.message });
  return true;
}

async function stopControllers(run: ClusterRun, { roots, controllers }: Removal, namespace: string): Promise<void> {
  const { cluster, operation } = run;
  operation.report({ type: 'step', message: 'Stopping the controllers' });
  await Promise.all(roots.map((root) => hold(cluster, root)));
  // A sync that was under way may bring a Deployment back while its own pod winds down.
  let running = controllers;
  do {
    await Promise.all(running.map((controller) => cluster.delete(controller)));
    await awaitPods(run, running, namespace);
    running = await getAll(cluster, controllers);
  } while (running.length > 0);
}

/** Also waits for the pods of Deployments that an earlier run deleted. Gives up when one of them is back. */
async function awaitPods(
  { cluster, operation }: ClusterRun,
  controllers: readonly KubeObject[],
  namespace: string,
): Promise<void> {
  const isController = (pod: KubeObject): boolean =>
    !['Succeeded', 'Failed'].includes(textAt(pod, 'status', 'phase') ?? '') &&
    (controllers.some((controller) => selects(controller, pod)) ||
      fluxComponents.includes(labelOf(pod, 'component') ?? pod.metadata.labels?.app ?? ''));
  const namespaces = new Set([namespace, ...controllers.flatMap(({ metadata }) => metadata.namespace ?? [])]);
  for (const home of namespaces) {
    const settled = new AbortController();
    const signal = AbortSignal.any([operation.signal, settled.signal]);
    const isBack = (found: KubeObject): boolean =>
      controllers.some(({ metadata }) => metadata.name === found.metadata.name && metadata.uid !== found.metadata.uid);
    await Promise.race([
      cluster.watch(podKind, { namespace: home }, (pods) => (pods.some(isController) ? undefined : true), signal),
      cluster.watch(deployments, { namespace: home }, (found) => found.some(isBack) || undefined, signal),
    ]).finally(() => settled.abort());
  }
}

async function dropAllFinalizers({ cluster }: ClusterRun, { definitions }: Removal): Promise<void> {
  const objects = await Promise.all(definitions.map((crd) => listObjectsOf(cluster, crd)));
  await Promise.all(objects.flat().map((object) => dropFluxFinalizer(cluster, object)));
}

/** Another instance may watch our namespace, and would prune or uninstall for whatever is deleted unsuspended. */
async function leaveSharedCluster({ cluster, operation }: ClusterRun, removal: Removal): Promise<void> {
  const { roots, sources, definitions, namespace, neighbours } = removal;
  const pruning = definitions.filter((crd) => ['Kustomization', 'HelmRelease'].includes(kindOfCrd(crd).kind));
  const inside = namespace
    ? await Promise.all(pruning.map((crd) => listObjectsOf(cluster, crd, namespace.metadata.name)))
    : [];
  for (const object of [...inside.flat(), ...roots, ...sources]) {
    await deleteAlone(cluster, object);
    await dropFluxFinalizer(cluster, object);
  }
  const others = new Set(neighbours.flatMap(({ metadata }) => metadata.namespace ?? []));
  operation.report({ type: 'done', message: `The CRDs stay for the Flux in ${firstNames([...others], 5)}` });
}
