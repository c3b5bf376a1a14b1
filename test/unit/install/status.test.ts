import { expect, test } from 'vitest';
import { fleetReport } from '../../../src/cli/output/fleet-table.js';
import { statusText } from '../../../src/cli/output/status.js';
import { actions } from '../../../src/fleet/actions.js';
import { isSuccess } from '../../../src/fleet/outcome.js';
import { clusterStatus } from '../../../src/install/run/cluster-status.js';
import { status } from '../../../src/install/run/inspect.js';
import { twoControllers } from '../../support/components.js';
import { idOf } from './facts.js';
import { chart, charts, clusterWith, failed, git, release, root, syncing } from './live-flux.js';

test('the status shows no login that a live source has in its address', async () => {
  const url = 'https://deploy:s3cret@git.invalid/fleet.git';
  const source = {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: 'flux-system', namespace: 'flux-system', generation: 1 },
    status: {
      observedGeneration: 1,
      conditions: [{ type: 'Ready', status: 'False', message: `unable to clone '${url}'` }],
    },
  };
  const run = {
    spec: { install: { selfProtection: false } },
    operation: {},
    cluster: clusterOf([]),
    inspect: async () => ({ drift: [`It follows branch main of ${url}`], controllers: [], sync: [source] }),
  };

  expect((await status(run)).problems).toEqual([
    'It follows branch main of https://git.invalid/fleet.git',
    "GitRepository flux-system/flux-system: unable to clone 'https://git.invalid/fleet.git'",
  ]);
});

const operation = { report() {} };
const plain = { paint: (_, text) => text };
const controller = (name) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, namespace: 'flux-system', generation: 1 },
  status: { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 },
});
const controllers = twoControllers.map(controller);

function clusterOf(objects, record = `${idOf(root)} v1`) {
  const home = {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: 'flux-system', annotations: { 'fluxstrap/objects': record } },
  };
  const all = [home, ...controllers, ...objects];
  const calls = [];
  const ofKind = (verb, { kind }) => calls.push(`${verb} ${kind}`) && all.filter((each) => each.kind === kind);
  return {
    calls,
    server: 'https://cluster.invalid',
    servedKind: async (group, kind) => ({ apiVersion: `${group}/v1`, kind }),
    list: async (kind) => ofKind('list', kind),
    get: async (ref) => ofKind('get', ref).find(({ metadata }) => metadata.name === ref.metadata.name),
  };
}
const directRoot = { ...root, metadata: { ...root.metadata, annotations: { 'fluxstrap/direct': 'true' } } };
const statusOf = (cluster, waitFor) => clusterStatus({ cluster, operation }, { namespace: 'flux-system', waitFor });

test('a controller that a direct install has lost makes it unhealthy', async () => {
  const record = [root, controller('helm-controller')].map((each) => `${idOf(each)} v1`).join('\n');
  expect(await statusOf(clusterOf(clusterWith(directRoot), record))).toMatchObject({
    health: 'unhealthy',
    problems: ['Deployment flux-system/helm-controller: It does not exist.'],
  });
});

const troubled = clusterWith(
  directRoot,
  syncing('apps', { spec: { suspend: true } }),
  charts(failed('Failed', '503')),
  syncing('late', { at: 'old' }),
  syncing('infra'),
  syncing('network', { owner: 'infra' }),
);

test('the tree is folded where all is well, and shows what fails, is suspended or is behind', async () => {
  const found = await statusOf(clusterOf(troubled));
  expect(found.health).toBe('healthy');
  expect(statusText(found, plain)).toContain(
    [
      '✔ Kustomization flux-system/root',
      '  ! Kustomization flux-system/apps (suspended): It is suspended.',
      '    ✗ HelmRepository flux-system/charts (failed): Failed: 503',
      '    ✔ HelmRelease flux-system/web, and 1 under it',
      '  ! Kustomization flux-system/late (behind): It has yet to read new from GitRepository flux-system/git.',
      '  ✔ Kustomization flux-system/infra, and 1 under it',
      '  ✔ GitRepository flux-system/git',
    ].join('\n'),
  );
  expect(await statusOf(clusterOf(troubled), ['Kustomization/flux-system/infra'])).toMatchObject({ health: 'healthy' });
  expect(await statusOf(clusterOf(troubled), ['Kustomization/*/late'])).toMatchObject({ health: 'unhealthy' });
});

test("a fleet's status shows the same, and counts what `wait_for` names", async () => {
  const outcomeOf = async (waitFor) => {
    const spec = { install: { selfProtection: false, waitFor } };
    const inspect = async () => ({ drift: [], controllers, sync: [git(), root] });
    const run = { spec, inspect, operation, cluster: clusterOf(troubled), withSlot: (work) => work() };
    return {
      ...(await actions.status({ status: () => status(run) }, { spec })),
      cluster: { name: 'prod', wave: 'all' },
    };
  };
  const shown = await outcomeOf([]);
  expect(isSuccess(shown)).toBe(true);
  expect(fleetReport([shown], false)).toMatch(/apps \(suspended\).*\n.*charts \(failed\): Failed: 503/);
  expect(isSuccess(await outcomeOf(['HelmRelease/*/web']))).toBe(false);
});

test('3,000 objects take one list for each kind, and a few lines', async () => {
  const many = Array.from({ length: 1000 }, (_, index) => [
    syncing(`team-${index}`),
    release(`app-${index}`, { owner: `team-${index}`, ...(index === 7 && failed('UpgradeFailed')) }),
    chart(`app-${index}`),
  ]).flat();
  const [small, large] = [clusterOf(clusterWith(directRoot)), clusterOf(clusterWith(directRoot, ...many))];
  await statusOf(small, ['*/*/*']);
  const found = await statusOf(large, ['*/*/*']);
  expect(large.calls).toEqual(small.calls);
  expect(large.calls).toEqual([...new Set(large.calls)]);
  expect(found.problems).toEqual(['HelmRelease flux-system/app-7: UpgradeFailed: why']);
  expect(statusText(found, plain).split('\n').length).toBeLessThan(25);
});
