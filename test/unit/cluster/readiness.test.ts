import { expect, test } from 'vitest';
import { readiness } from '../../../src/cluster/readiness.js';

const metadata = { name: 'a', generation: 2 };
const rolledOut = { observedGeneration: 2, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };

test.each([
  [{}, 'ready', 'Available'],
  [{ observedGeneration: 1 }, 'progressing', 'NotObserved'],
  [{ updatedReplicas: 0 }, 'progressing', 'Updating'],
  [{ replicas: 2 }, 'progressing', 'Updating'],
  [{ availableReplicas: undefined }, 'progressing', 'Unavailable'],
  [
    { updatedReplicas: 0, conditions: [{ type: 'ReplicaFailure', status: 'True', reason: 'Quota' }] },
    'progressing',
    'Quota',
  ],
  [{ conditions: [{ type: 'Progressing', reason: 'ProgressDeadlineExceeded' }] }, 'failed', 'ProgressDeadlineExceeded'],
])('a Deployment with %j is %s', (status, state, reason) => {
  const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', metadata, status: { ...rolledOut, ...status } };
  expect(readiness(deployment)).toMatchObject({ state, reason });
});

const kustomization = (status: string, ofCondition: number, observedGeneration: number) => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata,
  status: { observedGeneration, conditions: [{ type: 'Ready', status, observedGeneration: ofCondition }] },
});

test.each([
  ['True', 2, 2, 'ready'],
  ['True', 1, 2, 'progressing'],
  ['True', 2, 1, 'progressing'],
  ['Unknown', 2, 2, 'progressing'],
  ['False', 1, 1, 'progressing'],
  ['False', 2, -1, 'failed'],
])(
  'a Flux object of generation 2 with Ready=%s at %i, observed at %i, is %s',
  (status, ofCondition, observed, state) => {
    expect(readiness(kustomization(status, ofCondition, observed)).state).toBe(state);
  },
);

test('a Flux object that is silent, suspended or being deleted is not ready', () => {
  const ready = kustomization('True', 2, 2);
  expect(readiness({ ...ready, status: { observedGeneration: 2 } }).state).toBe('progressing');
  expect(readiness({ ...ready, spec: { suspend: true } })).toMatchObject({ state: 'failed', reason: 'Suspended' });
  expect(readiness({ ...ready, metadata: { ...metadata, deletionTimestamp: 'now' } }).reason).toBe('Terminating');
});
