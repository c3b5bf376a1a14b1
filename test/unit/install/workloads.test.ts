import { expect, test } from 'vitest';
import { planTeardown } from '../../../src/install/plan/teardown.js';
import { ownedBy } from './facts.js';

const versions = {
  Kustomization: 'kustomize.toolkit.fluxcd.io/v1',
  HelmRelease: 'helm.toolkit.fluxcd.io/v2',
  Certificate: 'cert-manager.io/v1',
};
const object = (kind, name, { owner, namespace = 'flux-system', ...rest } = {}) => ({
  apiVersion: versions[kind] ?? 'v1',
  kind,
  metadata: {
    name,
    namespace: /^(Namespace|PersistentVolume)$/.test(kind) ? undefined : namespace,
    generation: 1,
    labels: owner && ownedBy(owner),
  },
  ...rest,
});
const root = object('Kustomization', 'root', { owner: 'root' });

test('a removal goes against the order of dependence, and waits for what lingers', () => {
  const after = (name) => ({ spec: { dependsOn: [{ name }] } });
  const tree = (name, objects, children = [], more = {}) => ({
    kustomization: object('Kustomization', name, more),
    objects,
    children,
  });
  const balancer = object('Service', 'balancer', { spec: { type: 'LoadBalancer' } });
  const infra = tree('infra', [
    object('Certificate', 'cert'),
    object('HelmRelease', 'csi'),
    object('HelmRelease', 'ingress', { spec: { suspend: true, dependsOn: [{ name: 'csi' }] } }),
  ]);
  // Its dependency is that of a Kustomization further down.
  const apps = tree(
    'apps',
    [object('Namespace', 'shop')],
    [tree('web', [balancer, object('Pod', 'pod')], [], after('infra'))],
  );
  const volumes = [
    object('PersistentVolume', 'disk', {
      spec: { persistentVolumeReclaimPolicy: 'Delete', claimRef: { namespace: 'shop', name: 'data' } },
    }),
  ];
  const steps = planTeardown(
    {
      trees: [tree('root', [], [infra, apps])],
      kept: [],
      volumes,
      losses: [],
      balancers: [{ balancer, maker: balancer }],
    },
    'flux-system',
  );
  expect(steps.map((step) => `${step.do} ${(step.ref ?? step.containers[0]).metadata.name}`)).toEqual([
    ...[
      'delete balancer',
      'delete pod',
      'delete web',
      'check-contents shop',
      'delete shop',
      'finish-deletion shop',
      'finish-deletion disk',
      'delete apps',
    ],
    ...['delete cert', 'patch ingress', 'delete ingress', 'delete csi', 'delete infra'],
  ]);
});

test('a removal spares the namespace, the CRD and the release that would take along what stays', () => {
  const installing = (id) => ({ status: { inventory: { entries: [{ id, v: 'v1' }] } } });
  const objects = [
    object('HelmRelease', 'operator', {
      spec: { targetNamespace: 'certs' },
      ...installing('_certificates.cert-manager.io_apiextensions.k8s.io_CustomResourceDefinition'),
    }),
    object('HelmRelease', 'driver', installing('_disks_storage.k8s.io_CSIDriver')),
    ...['certs', 'db', 'shop'].map((name) => object('Namespace', name)),
    object('PersistentVolumeClaim', 'claim'),
  ];
  const kept = [object('Certificate', 'precious'), object('HelmRelease', 'db', { spec: { targetNamespace: 'db' } })];
  const volumes = [
    object('PersistentVolume', 'left', {
      spec: { persistentVolumeReclaimPolicy: 'Delete' },
      status: { phase: 'Released' },
    }),
  ];
  const steps = planTeardown(
    { trees: [{ kustomization: root, objects, children: [] }], kept, volumes, losses: [], balancers: [] },
    'flux-system',
  );
  expect(steps.map((step) => `${step.do} ${(step.ref ?? step.containers[0]).metadata.name}`)).toEqual([
    'finish-deletion left',
    'delete claim',
    'delete driver',
    'check-contents shop',
    'delete shop',
    'finish-deletion shop',
  ]);
});
