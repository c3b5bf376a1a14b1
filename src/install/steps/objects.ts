import { retryConflicts } from '../../cluster/api-error.js';
import { applyInStages } from '../../cluster/apply.js';
import type { Cluster } from '../../cluster/client.js';
import { distinctObjects } from '../../flux/objects.js';
import { unmadeToken } from '../../spec/hosting.js';
import { mapValues } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { ClusterRun } from '../model/connections.js';
import type { WantedSecret } from '../model/secret.js';
import { concurrentKeyError, newSecret, storedData, storedSshIn } from '../model/secret.js';
import type { StepOf } from '../model/step.js';
import { getAll } from '../observe/cluster.js';
import type { LeftoverPods } from '../wait/deletion.js';
import { awaitPods } from '../wait/deletion.js';
import type { StepContext, StepResult } from './context.js';
import { dropFluxFinalizer } from './finalizers.js';

export async function writeSecret({ cluster, results }: StepContext, planned: WantedSecret): Promise<void> {
  const secret = withDeployToken(planned, results.deployToken);
  const { ref, data, replaces } = secret;
  await retryConflicts(async () => {
    const found = replaces && (await cluster.get(ref));
    const { identity } = storedSshIn(found);
    // If the reply to our own write was lost, the stored key is ours and no conflict.
    if (identity && identity !== replaces?.identity && identity !== data.identity) throw concurrentKeyError(ref);
    const metadata = found && { resourceVersion: found.metadata.resourceVersion };
    if ((found || !replaces) && (await cluster.patch(ref, { metadata, data: storedData(secret) }))) return;
    await cluster.create(newSecret(secret));
  });
}

export async function applyObjects(cluster: Cluster, steps: readonly StepOf<'apply'>[]): Promise<void> {
  try {
    await applyInStages(
      cluster,
      steps.map(({ ref }) => ref),
      steps[0]?.manager,
    );
  } catch (error) {
    // The API server quotes a value that it rejects.
    const mask = steps.find((step) => step.mask)?.mask;
    if (!mask || !(error instanceof FluxstrapError)) throw error;
    const { code, summary, detail, remedy } = error;
    throw new FluxstrapError(code, { summary: mask(summary), detail: detail && mask(detail), remedy });
  }
}

export async function deleteObject(
  cluster: Cluster,
  { ref, alone, orphaned }: Omit<StepOf<'delete'>, 'do'>,
): Promise<void> {
  if (!alone) await cluster.delete(ref, { uid: ref.metadata.uid });
  else {
    // Delete only the resourceVersion that we suspended, in case somebody resumes the object meanwhile.
    await retryConflicts(async () => {
      const suspended = await cluster.patch(ref, { spec: { suspend: true } });
      if (suspended) await cluster.delete(ref, { resourceVersion: suspended.metadata.resourceVersion });
    });
  }
  const left = orphaned && (await cluster.get(ref, { metadataOnly: true }));
  if (left) await dropFluxFinalizer(cluster, left);
}

/** Uses server-side apply: annotations patched onto an object without managedFields get no owner, and Flux removes them. */
export function mark(cluster: Cluster, { ref, manager, annotations }: StepOf<'mark'>): Promise<unknown> {
  const { name, namespace } = ref.metadata;
  // Even an empty map would keep the manager among the object's owners.
  const metadata = { name, namespace, annotations: Object.keys(annotations).length > 0 ? annotations : undefined };
  return cluster.apply({ apiVersion: ref.apiVersion, kind: ref.kind, metadata }, { fieldManager: manager });
}

/** A plan has only a placeholder for the token that the host makes. */
function withDeployToken(secret: WantedSecret, token: StepResult['deployToken']): WantedSecret {
  if (!token) return secret;
  const made = new Map<unknown, string>([
    [unmadeToken.username, token.username],
    [unmadeToken.password, token.password],
  ]);
  return { ...secret, data: mapValues(secret.data, (value) => made.get(value) ?? value) };
}

export async function stopControllers(
  run: ClusterRun,
  controllers: readonly KubeObject[],
  leftovers: LeftoverPods,
): Promise<void> {
  const { cluster } = run;
  // A sync in progress may recreate a Deployment while kustomize-controller's pod is still terminating.
  let running = controllers;
  do {
    await Promise.all(running.map((controller) => cluster.delete(controller)));
    // Deployments are recreated one by one, so the wait must watch all of them, not only those just deleted.
    await awaitPods(run, distinctObjects([...controllers, ...running]), leftovers);
    running = await getAll(cluster, controllers);
  } while (running.length > 0);
}
