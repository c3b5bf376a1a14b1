import { expect, test } from 'vitest';
import { explainOldKubernetes } from '../../../src/install/guards/upgrade.js';
import { explainPods } from '../../../src/install/observe/pods.js';

const labels = { app: 'source-controller' };
const deployment = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'source-controller', namespace: 'flux' },
  spec: { selector: { matchLabels: labels } },
};
const pod = (uid: string, status: object, creationTimestamp = '2026-01-01T00:00:00Z') => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: uid, namespace: 'flux', uid, labels, creationTimestamp },
  status,
});
const waiting = (reason: string, more = {}) => ({ containerStatuses: [{ state: { waiting: { reason } }, ...more }] });
const warning = (uid: string, message: string) => ({
  apiVersion: 'v1',
  kind: 'Event',
  metadata: { name: uid },
  involvedObject: { kind: 'Pod', uid },
  message,
  count: 3,
});

test.each([
  ['Failed to pull image "x": x: not found', 3],
  ['Failed to pull image "x": failed to authorize: 403 Forbidden', 3],
  ['Failed to pull image "x": dial tcp: i/o timeout', 0],
  ['Failed to pull image "x": 429 Too Many Requests', 0],
  ['MountVolume.SetUp failed for volume "ca": secret "ca" not found', 0],
  ['network is not ready: cni plugin not initialized', 0],
])('"%s" counts as %i refusals, and is quoted', (message, refusals) => {
  const found = explainPods(deployment, {
    pods: [pod('a', waiting('ContainerCreating'))],
    warnings: [warning('a', message)],
  });
  expect(found).toMatchObject({ refusals, text: expect.stringContaining(message) });
});

test('a crash tells how the container ended', () => {
  const lastState = { terminated: { exitCode: 137, reason: 'OOMKilled' } };
  const found = explainPods(deployment, { pods: [pod('a', waiting('CrashLoopBackOff', { lastState }))], warnings: [] });
  expect(found).toMatchObject({ refusals: 0, text: expect.stringContaining('code 137 (OOMKilled)') });
});

test('a pod that is starting is no trouble, whatever the one before it met', () => {
  const pods = [
    pod('new', waiting('ContainerCreating'), '2026-01-02T00:00:00Z'),
    pod('old', waiting('ImagePullBackOff')),
  ];
  expect(
    explainPods(deployment, { pods, warnings: [warning('old', 'Failed to pull image: not found')] }),
  ).toBeUndefined();
});

test.each([
  ['v1.33.0', 'v2.8.8', undefined],
  ['v1.32.9+k3s1', 'v2.8.0-rc.1', 'before v2.8.0'],
  ['v1.28.2-gke.1', 'v2.4.0', undefined],
  ['v1.27.0', 'v2.4.0', 'before v2.3.0'],
  ['v1.9.0', 'v2.10.0', 'Upgrade Kubernetes.'],
  ['unknown', 'v2.8.8', undefined],
])('Kubernetes %s with Flux %s', (kubernetes, flux, remedy) => {
  expect(explainOldKubernetes(kubernetes, flux)?.remedy).toEqual(remedy && expect.stringContaining(remedy));
});
