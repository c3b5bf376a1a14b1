import { helmInstall } from '../../manifests/helm-install.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject } from '../../support/kube-object.js';
import type { ClusterRun } from '../model/connections.js';
import { isInstalled, labelOfInputs, recordsOf } from '../model/first-release.js';
import type { StepOf } from '../model/step.js';

/**
 * Deletes the records that an earlier attempt left, and installs afresh, so that a killed run is finished too. Helm adopts
 * the objects that are already marked as the release's, and without a record it deletes none.
 */
export async function installRelease(
  { cluster, operation }: ClusterRun,
  step: StepOf<'install-release'>,
): Promise<void> {
  const { release } = step;
  const records = await recordsOf(cluster, release);
  if (isInstalled(step, records)) return;
  for (const record of records) await cluster.delete(record, { uid: record.metadata.uid });

  const complaint = await helmInstall(
    release,
    { kubeconfig: await cluster.kubeconfig(), labels: labelOfInputs(step) },
    operation,
  );
  if (complaint !== undefined) {
    throw new FluxstrapError('cluster', {
      summary: `helm cannot install ${describeObject(step.ref)}`,
      detail: step.mask(complaint),
      remedy: 'Correct it in Git, and run again.',
      field: 'installFirst',
    });
  }
  if (release.storageNamespace === release.namespace) return;
  // `helm` cannot store its record in another namespace, so move it to where Flux looks for it.
  for (const record of await recordsOf(cluster, release)) {
    const { name, labels } = record.metadata;
    await cluster.create({ ...record, metadata: { name, namespace: release.storageNamespace, labels } });
    await cluster.delete(record);
  }
}
