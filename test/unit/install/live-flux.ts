import { ownedBy } from './facts.js';

/** Live Flux objects, with the status that the real controllers give them. */

const groups = { Kustomization: 'kustomize', HelmRelease: 'helm' };

export const flux = (
  kind,
  name,
  { owner, spec = {}, status = {}, ready = ['True', 'Succeeded', 'fine'], also = [], generation = 1 } = {},
) => ({
  apiVersion: `${groups[kind] ?? 'source'}.toolkit.fluxcd.io/v1`,
  kind,
  metadata: { name, namespace: 'flux-system', generation, labels: owner && ownedBy(owner) },
  spec,
  status: {
    observedGeneration: 1,
    conditions: [['Ready', ...ready], ...also].map(([type, state, reason, message]) => ({
      type,
      status: state,
      reason,
      message,
      observedGeneration: 1,
    })),
    ...status,
  },
});

export const git = (more = {}) =>
  flux('GitRepository', 'git', { owner: 'root', status: { artifact: { revision: 'new' } }, ...more });

export const syncing = (name, { at = 'new', tried = at, applies = [], spec, ...more } = {}) =>
  flux('Kustomization', name, {
    owner: 'root',
    spec: { sourceRef: { kind: 'GitRepository', name: 'git' }, ...spec },
    status: {
      lastAppliedRevision: at,
      lastAttemptedRevision: tried,
      inventory: { entries: applies.map((each) => ({ id: `flux-system_${each}__ConfigMap`, v: 'v1' })) },
    },
    ...more,
  });

export const release = (name = 'web', { spec, ...more } = {}) =>
  flux('HelmRelease', name, {
    owner: 'apps',
    spec: { chart: { spec: { chart: 'shop', sourceRef: { kind: 'HelmRepository', name: 'charts' } } }, ...spec },
    status: { lastAttemptedRevision: '1.0.0' },
    ...more,
  });

export const chart = (name = 'web', { version = '1.0.0', index = 'index', ...more } = {}) =>
  flux('HelmChart', `flux-system-${name}`, {
    spec: { sourceRef: { kind: 'HelmRepository', name: 'charts' } },
    status: { observedSourceArtifactRevision: index, artifact: { revision: version } },
    ...more,
  });

export const charts = (more = {}) =>
  flux('HelmRepository', 'charts', { owner: 'apps', status: { artifact: { revision: 'index' } }, ...more });

const withoutObservedGeneration = ({ status: { observedGeneration: _, ...status }, ...object }) => ({
  ...object,
  status,
});

export const generator = ({ annotations, ...more } = {}) => {
  const spec = { sources: [{ alias: 'repo', kind: 'GitRepository', name: 'git' }] };
  const { metadata, ...rest } = withoutObservedGeneration(flux('ArtifactGenerator', 'cutter', { spec, ...more }));
  return { ...rest, apiVersion: 'source.extensions.fluxcd.io/v1beta1', metadata: { ...metadata, annotations } };
};

/** The artifact of `generator`, and `apps` as its reader. */
export const generated = (revision = 'new') => {
  const { apiVersion, kind, metadata } = generator();
  const made = { spec: { sourceRef: { apiVersion, kind, name: metadata.name } }, status: { artifact: { revision } } };
  return [
    withoutObservedGeneration(flux('ExternalArtifact', 'cut', made)),
    syncing('apps', { spec: { sourceRef: { kind: 'ExternalArtifact', name: 'cut' } } }),
  ];
};

export const failed = (reason, message = 'why') => ({ ready: ['False', reason, message] });
export const stalled = (reason, message) => ({
  ...failed(reason, message),
  also: [['Stalled', 'True', reason, message]],
});
export const checkingHealth = {
  ready: ['Unknown', 'Progressing', 'Reconciliation in progress'],
  also: [['Reconciling', 'True', 'Progressing', 'Running health checks for revision new with a timeout of 5m']],
};

export const root = syncing('root');

/** A healthy cluster, in which `changed` replace the objects of their names. */
export const clusterWith = (...changed) => [
  ...new Map(
    [root, git(), syncing('apps'), charts(), release(), chart(), ...changed].map((each) => [
      `${each.kind}/${each.metadata.name}`,
      each,
    ]),
  ).values(),
];
