import { expect, test } from 'vitest';
import { unreadyAmong } from '../../../src/bootstrap/model/workloads.js';
import { planTeardown } from '../../../src/bootstrap/plan/teardown.js';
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
const status = (ready, reason, more = {}) => ({
  observedGeneration: 1,
  conditions: [{ type: 'Ready', status: ready, reason, message: 'why' }],
  ...more,
});
const syncing = (name, owner, applied, ready = 'True', reason = 'Succeeded', attempted = applied) =>
  object('Kustomization', name, {
    owner,
    spec: { sourceRef: { kind: 'GitRepository', name: 'git' } },
    status: status(ready, reason, { lastAppliedRevision: applied, lastAttemptedRevision: attempted }),
  });
const root = syncing('root', 'root', 'new');
const release = object('HelmRelease', 'web', { owner: 'apps', status: status('True', 'Installed') });

test.each([
  ['a release under a synced applier', 'HelmRelease/*/web', [syncing('apps', 'root', 'new')], []],
  [
    'a release whose applier is behind',
    'HelmRelease/flux-system/web',
    [syncing('apps', 'root', 'old')],
    ['It waits for Kustomization flux-system/apps'],
  ],
  [
    'a release whose applier cannot build',
    'HelmRelease/flux-system/web',
    [syncing('apps', 'root', 'old', 'False', 'BuildFailed', 'new')],
    ['BuildFailed: why'],
  ],
  [
    'a release with an unhealthy neighbour',
    'HelmRelease/flux-system/web',
    [syncing('apps', 'root', 'old', 'False', 'HealthCheckFailed', 'new')],
    [],
  ],
  [
    'a Kustomization that is Ready but behind',
    'Kustomization/flux-system/apps',
    [syncing('apps', 'root', 'old')],
    ['It is still at old'],
  ],
  [
    'a wildcard that may yet match more',
    'HelmRelease/*/*',
    [syncing('apps', 'root', 'new'), syncing('late', 'root', undefined, 'False', 'DependencyNotReady')],
    ['It has yet to apply'],
  ],
  [
    'a wildcard beside a failure',
    'HelmRelease/*/*',
    [syncing('apps', 'root', 'new'), syncing('other', 'root', 'old', 'False', 'BuildFailed', 'new')],
    [],
  ],
])('waiting for %s', (_, pattern, objects, reasons) => {
  const revisions = new Map([['flux-system_git_source.toolkit.fluxcd.io_GitRepository', new Set(['new'])]]);
  const unready = unreadyAmong([pattern], root, { objects: [root, release, ...objects], revisions });
  expect(unready.map(({ reason }) => reason)).toEqual(reasons.map((reason) => expect.stringContaining(reason)));
});

test('a removal goes against the order of dependence, and waits for what lingers', () => {
  const after = (name) => ({ spec: { dependsOn: [{ name }] } });
  const tree = (name, objects, children = [], more = {}) => ({
    kustomization: object('Kustomization', name, more),
    objects,
    children,
  });
  const infra = tree('infra', [
    object('Certificate', 'cert'),
    object('HelmRelease', 'csi'),
    object('HelmRelease', 'ingress', { spec: { suspend: true, dependsOn: [{ name: 'csi' }] } }),
  ]);
  // Its dependency is that of a Kustomization further down.
  const apps = tree(
    'apps',
    [object('Namespace', 'shop')],
    [
      tree(
        'web',
        [object('Service', 'balancer', { spec: { type: 'LoadBalancer' } }), object('Pod', 'pod')],
        [],
        after('infra'),
      ),
    ],
  );
  const volumes = [
    object('PersistentVolume', 'disk', {
      spec: { persistentVolumeReclaimPolicy: 'Delete', claimRef: { namespace: 'shop', name: 'data' } },
    }),
  ];
  const steps = planTeardown({ trees: [tree('root', [], [infra, apps])], kept: [], volumes }, 'flux-system');
  expect(steps.map((step) => `${step.do} ${step.ref.metadata.name}`)).toEqual([
    ...[
      'delete balancer',
      'delete pod',
      'delete web',
      'delete shop',
      'await-deletion shop',
      'await-deletion disk',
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
  const steps = planTeardown({ trees: [{ kustomization: root, objects, children: [] }], kept, volumes }, 'flux-system');
  expect(steps.map((step) => `${step.do} ${step.ref.metadata.name}`)).toEqual([
    'await-deletion left',
    'delete claim',
    'delete driver',
    'delete shop',
    'await-deletion shop',
  ]);
});
