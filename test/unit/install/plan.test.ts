import { expect, test } from 'vitest';
import { planBootstrap } from '../../../src/install/bootstrap/plan/plan.js';
import { unprobed } from '../../../src/install/model/facts.js';
import { healthOf } from '../../../src/install/model/health.js';
import { findRoots, findSyncingKustomization } from '../../../src/install/model/roots.js';
import { writesOfStep } from '../../../src/install/steps/table.js';
import { driftOfPlan, writesOfPlan } from '../../../src/install/views/writes.js';
import { encoded, factsOf, idOf, ownedBy, rendered, running, sshFacts, sshKey, withDeployKey } from './facts.js';

const short = ({ action, object }) =>
  `${action} ${object
    .replace(/ flux-system\/| \S*\.\/clusters\/prod$/, ' ')
    .replace(/^clusters.*\//, '')
    .trim()}`;
const stepsFor = async (change, probe) => writesOfPlan(planBootstrap(await factsOf(change), probe)).map(short);
const reconciled = ['reconcile GitRepository flux-system', 'reconcile Kustomization flux-system'];
const setBy = (manager, fieldsV1) => [{ manager, operation: 'Update', fieldsV1 }];
const suspendedByUs = (root) => {
  root.spec.suspend = true;
  root.metadata.annotations = { ...root.metadata.annotations, 'fluxstrap/held': 'true' };
};
const scaled = (name, manager) => (cluster) => {
  cluster[`Deployment/${name}`].spec.replicas = 0;
  cluster[`Deployment/${name}`].metadata.managedFields.push(...setBy(manager, { 'f:spec': { 'f:replicas': {} } }));
};

test.each([
  ['nothing', {}, []],
  [
    'an interval',
    { options: { interval: '5m' } },
    ['commit gotk-sync.yaml', 'update GitRepository flux-system', ...reconciled],
  ],
  [
    'a password, with no health check',
    { options: { healthCheck: 'skip', git: { http: { username: 'deploy', password: 'new' } } } },
    ['update Secret flux-system', 'reconcile GitRepository flux-system'],
  ],
  [
    'a branch',
    { options: { git: { branch: 'next' } } },
    [
      ...['suspend Kustomization flux-system', 'commit gotk-sync.yaml', 'update GitRepository flux-system'],
      ...[
        'reconcile GitRepository flux-system',
        'resume Kustomization flux-system',
        'reconcile Kustomization flux-system',
      ],
    ],
  ],
  [
    "the root's name",
    { options: { kustomizationName: 'root' } },
    [
      ...['suspend Kustomization flux-system', 'commit gotk-sync.yaml', 'reconcile GitRepository flux-system'],
      ...[
        'create Kustomization root',
        'delete Kustomization flux-system',
        'mark Kustomization root',
        'reconcile Kustomization root',
      ],
    ],
  ],
  [
    'a suspension that a dead run left',
    { edit: (cluster) => suspendedByUs(cluster['Kustomization/flux-system']) },
    ['reconcile GitRepository flux-system', 'resume Kustomization flux-system', 'reconcile Kustomization flux-system'],
  ],
  [
    'a controller that was scaled to zero',
    { edit: scaled('source-controller', 'kubectl') },
    ['update Deployment source-controller', ...reconciled],
  ],
  [
    'labels that a platform keeps on the namespace',
    { edit: (cluster) => delete cluster['Namespace/flux-system'].metadata.labels['pod-security.kubernetes.io/warn'] },
    [],
  ],
])('the steps for %s', async (_name, change, steps) => {
  expect(await stepsFor(change)).toEqual(steps);
});

test('a sync in progress does not make a plan undo what a platform has set, but a failed one does', async () => {
  const whileRoot =
    (status, newGenerations, lastResult = 'ReconciliationSucceeded') =>
    (cluster) => {
      const root = cluster['Kustomization/flux-system'];
      root.metadata.generation += newGenerations;
      root.status = {
        ...root.status,
        conditions: [{ type: 'Ready', status, observedGeneration: root.metadata.generation }],
        history: [{ lastReconciledStatus: lastResult }],
      };
      cluster['Namespace/flux-system'].metadata.labels['pod-security.kubernetes.io/warn'] = 'baseline';
    };
  const repair = 'update Namespace flux-system';
  expect(await stepsFor({ edit: whileRoot('Unknown', 0) })).not.toContain(repair);
  expect(await stepsFor({ edit: whileRoot('Unknown', 1) })).toContain(repair);
  expect(await stepsFor({ edit: whileRoot('Unknown', 0, 'HealthCheckFailed') })).toContain(repair);
  expect(await stepsFor({ edit: whileRoot('False', 0) })).toContain(repair);
});

test('an apply that the server would undo is left out', async () => {
  const name = 'Deployment/source-controller';
  const edit = (cluster) => Object.assign(cluster[name].spec.template.spec.containers[0], { image: 'mirror/source' });
  expect(await stepsFor({ edit })).toContain('update Deployment source-controller');
  const unaffected = new Set(['flux-system_source-controller_apps_Deployment']);
  expect(await stepsFor({ edit }, { ...unprobed, unaffected })).toEqual([]);
});

test('a first install has its namespace, then its login, and then the rest', async () => {
  const steps = await stepsFor({ empty: true });
  expect(steps.filter((step) => !step.startsWith('commit')).slice(0, 2)).toEqual([
    'create Namespace flux-system',
    'create Secret flux-system',
  ]);
});

test('what lies in a namespace that is being deleted is made anew, after the deletion', async () => {
  const edit = (cluster) => Object.assign(cluster['Namespace/flux-system'].metadata, { deletionTimestamp: 'now' });
  const steps = await stepsFor({ edit });
  expect(steps[0]).toBe('finish-deletion Namespace flux-system');
  expect(steps).toContain('create Deployment source-controller');
});

test.each([
  [
    'a missing controller',
    (cluster) => delete cluster['Deployment/source-controller'],
    ['Deployment flux-system/source-controller is missing'],
  ],
  ['an edited field', (cluster) => Object.assign(cluster['GitRepository/flux-system'].spec, { interval: '9m' }), []],
  [
    'another password',
    (cluster) => Object.assign(cluster['Secret/flux-system'].data, { password: 'eA==' }),
    ['Secret flux-system/flux-system differs from the configuration'],
  ],
  [
    'a stopped controller',
    scaled('kustomize-controller', 'kubectl'),
    ['Deployment flux-system/kustomize-controller is scaled to zero'],
  ],
])('the drift of %s', async (_name, edit, drift) => {
  expect(driftOfPlan(planBootstrap(await factsOf({ edit })))).toEqual(drift);
});

const phases = (plan) =>
  Object.fromEntries(
    ['before', 'after', 'cleanup'].map((phase) => [
      phase,
      plan[phase].flatMap((step) => {
        if (step.do === 'host') return writesOfStep(step).map(short);
        if (step.do !== 'write-secret') return [];
        const changed = Object.entries(step.secret.data).filter(
          ([key, value]) => value !== null || step.live?.data[key],
        );
        return changed.map(([key, value]) => `${value === null ? '-' : '+'}${key}`).join(' ');
      }),
    ]),
  );
const overSsh = (cluster) => {
  const knownHosts = 'git.invalid ssh-ed25519 AAAA\n';
  cluster['Secret/flux-system'].data = encoded({
    identity: 'private kept',
    'identity.pub': 'ssh-ed25519 kept\n',
    known_hosts: knownHosts,
  });
};
const keptEntry = {
  id: '1',
  title: 'flux-system-main-flux-system-./clusters/prod',
  key: 'ssh-ed25519 kept',
  readOnly: false,
};
const replacing = (type) => ({
  options: withDeployKey(type),
  was: withDeployKey(type),
  edit: overSsh,
  ssh: sshFacts('generated', { replacesKey: true }),
  atHost: { deployKeys: [keptEntry], storedKey: keptEntry.key },
});
const newKey = '+identity +identity.pub +known_hosts';

test.each([
  [
    'a token gives way to a deploy key',
    { options: withDeployKey(), ssh: sshFacts('generated') },
    { before: [newKey, 'add-deploy-key Deploy key'], after: [], cleanup: ['-username -password'] },
  ],
  [
    'a deploy key gives way to a token',
    { was: withDeployKey(), edit: overSsh, droppedKeys: [keptEntry] },
    {
      before: ['+username +password'],
      after: [],
      cleanup: ['remove-deploy-key Deploy key', '-identity -identity.pub -known_hosts'],
    },
  ],
  [
    'a working key is replaced',
    replacing('github'),
    { before: [], after: ['add-deploy-key Deploy key', newKey, 'remove-deploy-key Deploy key'], cleanup: [] },
  ],
  [
    'Gitea has its title already',
    replacing('gitea'),
    { before: [], after: ['add-deploy-key Deploy key', newKey], cleanup: [] },
  ],
  [
    'the host has lost the key',
    {
      ...replacing('github'),
      ssh: sshFacts('kept', { spareKey: sshKey('spare') }),
      atHost: { deployKeys: [], storedKey: keptEntry.key },
    },
    { before: [], after: ['add-deploy-key Deploy key'], cleanup: [] },
  ],
])('the login, when %s', async (_name, change, expected) => {
  expect(phases(planBootstrap(await factsOf(change)))).toEqual(expected);
});

test.each([
  ['source-controller', 'kustomize-controller', 'failed'],
  ['helm-controller', 'kubectl', 'failed'],
  ['helm-controller', 'kustomize-controller', 'ready'],
])('%s, scaled to zero by %s, is %s', async (name, manager, state) => {
  const cluster = running((await rendered({ components: undefined })).install);
  scaled(name, manager)(cluster);
  const deployment = { ...cluster[`Deployment/${name}`], status: { observedGeneration: 1 } };
  expect(healthOf(deployment).state).toBe(state);
});

test.each([
  ['applies a shard', {}, true],
  ['applies a shard, and is applied by the root', ownedBy('root'), true],
  ['applies a shard of an install that has no root', {}, false],
])("a user's Kustomization that %s is no root", async (_name, labels, hasRoot) => {
  const cluster = running((await rendered({ kustomizationName: 'root' })).install);
  const shard = structuredClone(cluster['Deployment/source-controller']);
  shard.metadata.name = 'source-controller-shard1';
  shard.spec.template.spec.containers[0].args.push('--watch-label-selector=sharding.fluxcd.io/key=shard1');
  const root = cluster['Kustomization/root'];
  const shards = {
    ...root,
    metadata: { name: 'a-shards', namespace: 'flux-system', labels },
    spec: { ...root.spec, path: './shards' },
    status: { inventory: { entries: [{ id: idOf(shard) }] } },
  };
  const controllers = [shard, cluster['Deployment/source-controller']];
  const instance = { namespace: 'flux-system', controllers, kustomizations: [shards, ...(hasRoot ? [root] : [])] };
  expect(findRoots(instance)).toEqual(hasRoot ? [root] : []);
  expect(findSyncingKustomization(instance)).toBe(hasRoot ? root : undefined);
});

test('a move registers the deploy key under the title of the new path', async () => {
  const [ssh, title] = [sshFacts('kept'), 'flux-system-main-flux-system-./clusters/prod'];
  const atHost = {
    deployKeys: [{ id: '1', title, key: ssh.key.publicLine, readOnly: true }],
    storedKey: ssh.key.publicLine,
  };
  const changesOf = async (path) => {
    const { before, after } = planBootstrap(
      await factsOf({ was: withDeployKey(), options: { ...withDeployKey(), path }, ssh, atHost }),
    );
    return [...before, ...after].flatMap(({ change }) => (change ? `${change.do} ${change.name}` : []));
  };
  expect(await changesOf('clusters/prod')).toEqual([]);
  expect(await changesOf('eu/prod')).toEqual([
    `remove-deploy-key ${title}`,
    'add-deploy-key flux-system-main-flux-system-./eu/prod',
  ]);
});
