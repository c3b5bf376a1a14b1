import { listObjects } from '../faults/model-settle.js';
import type { Cluster } from '../lab/lab.js';
import { withoutWaiting } from './charts.js';
import { asYaml } from './layout.js';

/** Workloads that hold data, as objects. */

export const withHelm = ['source-controller', 'kustomize-controller', 'helm-controller'];
export const fromVariables = { postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'flux-variables' }] } };
export const keeping = { annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } };

export const claim = (name: string, metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name, namespace: 'default', ...metadata },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});

export const namespace = (name: string) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });

/** Of a chart in the repository that the cluster syncs. */
export const release = (name: string, spec = {}, metadata = {}, chart = './chart') => ({
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  metadata: { name, namespace: 'default', ...metadata },
  spec: {
    interval: '1h',
    ...withoutWaiting,
    chart: {
      spec: {
        chart,
        reconcileStrategy: 'Revision',
        sourceRef: { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' },
      },
    },
    ...spec,
  },
});

export const claimPath = (name: string, home = 'default') =>
  `/api/v1/namespaces/${home}/persistentvolumeclaims/${name}`;

/** Files from objects. Null removes a file, and text stays text. */
export const filesOf = (files: Record<string, object | string | null>) =>
  Object.fromEntries(
    Object.entries(files).map(([path, each]) => [
      path,
      each && typeof each === 'object' ? [each].flat().map(asYaml).join('---\n') : each,
    ]),
  );

/** The uid of each claim that nobody has deleted, by its name. */
export async function claimsOf(cluster: Cluster) {
  const claims = (await listObjects(cluster, ['PersistentVolumeClaim'])).filter(
    ({ metadata }) => !metadata.deletionTimestamp,
  );
  return Object.fromEntries(claims.map(({ metadata }) => [metadata.name, metadata.uid]));
}
