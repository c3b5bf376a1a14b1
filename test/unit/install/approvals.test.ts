import { expect, test } from 'vitest';
import { mayHoldUpdate } from '../../../src/flux/guard/rules.js';
import { withdrawApprovals } from '../../../src/install/steps/approve.js';
import { objectId } from '../../../src/support/kube-object.js';

const home = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'flux-system' } };
const ownedBy = (name) => ({
  'kustomize.toolkit.fluxcd.io/name': name,
  'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
});
const claim = {
  ...{ apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
  metadata: { name: 'db', namespace: 'shop', labels: ownedBy('apps') },
};
const applier = (name, parent, metadata = {}, spec = {}) => ({
  ...{ apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', spec },
  metadata: { name, namespace: 'flux-system', generation: 1, labels: ownedBy(parent), ...metadata },
  status: { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] },
});
const root = applier('root', 'root');
const [apps, teams] = [applier('apps', 'teams'), applier('teams', 'root')];
const ending = { deletionTimestamp: '2026-01-01T00:00:00Z' };
const behind = { generation: 2 };

test.each([
  ['Flux has spared the object', [claim, apps, teams], ['db', 'flux-system']],
  ['it is gone', [apps, teams], ['flux-system']],
  ['its Kustomization is being deleted', [claim, applier('apps', 'teams', ending), teams], ['flux-system']],
  ['one above that is', [claim, apps, applier('teams', 'root', ending)], ['flux-system']],
  ['its Kustomization has yet to act', [claim, applier('apps', 'teams', behind), teams], []],
  ['that is suspended', [claim, applier('apps', 'teams', behind, { suspend: true }), teams], ['db', 'flux-system']],
])('if %s, these lose their approval or mark', async (_name, objects, expected) => {
  const written: string[] = [];
  const write = async ({ metadata }) => void written.push(metadata.name);
  const cluster = {
    get: async (ref) => [root, ...objects].find((each) => objectId(each) === objectId(ref)),
    servedKind: async () => undefined,
    patch: write,
    apply: write,
  };
  await withdrawApprovals(cluster, { do: 'withdraw-approvals', ref: home, approved: [claim] });
  expect(written).toEqual(expected);
});

test.each([
  [1, true],
  [3, false],
])('an update from 2 replicas to %i needs an approval: %s', (replicas, expected) => {
  const database = (count) => ({
    ...{ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { name: 'db' } },
    spec: { replicas: count, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } },
  });
  expect(mayHoldUpdate(database(2), database(replicas))).toBe(expected);
});
