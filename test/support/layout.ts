import { workload } from './flux.js';

/** Manifests for repositories whose workloads lie under child Kustomizations. */

export const child = (name: string, path: string, spec: object = {}) => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name, namespace: 'flux-system' },
  spec: { interval: '1h', path, prune: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' }, ...spec },
});

export const asYaml = (object: object) => `${JSON.stringify(object)}\n`;

/** Beside the root's `shop`: a child that applies `web` and `db`. */
export const withApps = {
  'clusters/prod/apps.yaml': asYaml(child('apps', './apps')),
  'apps/web/web.yaml': workload('web'),
  'apps/db/db.yaml': workload('db'),
};
