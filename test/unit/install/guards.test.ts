import { expect, test } from 'vitest';
import { guardBootstrap, guardStalePlan } from '../../../src/install/bootstrap/guards/guards.js';
import { guardHosting } from '../../../src/install/bootstrap/guards/hosting.js';
import { guardSyncedPath } from '../../../src/install/bootstrap/guards/target.js';
import { planBootstrap } from '../../../src/install/bootstrap/plan/plan.js';
import { guardUpgrade } from '../../../src/install/guards/upgrade.js';
import { unprobed } from '../../../src/install/model/facts.js';
import { enforce } from '../../../src/install/model/finding.js';
import { FluxstrapError } from '../../../src/support/errors.js';
import { encoded, factsOf, sshFacts } from './facts.js';

const told = (findings) =>
  [...findings].map((each) => `${each instanceof Error ? 'refused' : each.type}: ${each.summary ?? each.message}`);
async function findingsOf(change, probed = {}) {
  const [facts, probe] = [await factsOf(change), { ...unprobed, ...probed }];
  return [...guardSyncedPath(facts), ...guardBootstrap(facts, planBootstrap(facts, probe), probe, {})];
}

const sourceCrd = 'CustomResourceDefinition/gitrepositories.source.toolkit.fluxcd.io';
const managedByHelm = (cluster) =>
  Object.assign(cluster[sourceCrd].metadata.labels, { 'app.kubernetes.io/managed-by': 'Helm' });
const withBeta = (storage) => (cluster) => {
  const { versions } = cluster[sourceCrd].spec;
  versions[0].storage = !storage;
  versions.push({ name: 'v1beta0', served: true, storage });
};
const betaUse = {
  apiUses: [{ id: 'apps_shop_source.toolkit.fluxcd.io_GitRepository', version: 'v1beta0', applier: 'apps' }],
};
const monitor = {
  apiVersion: 'monitoring.coreos.com/v1',
  kind: 'PodMonitor',
  metadata: { name: 'flux', namespace: 'flux-system' },
};
const unserved = (comesWithRoot) => ({ unserved: [{ object: monitor, comesWithRoot }] });
const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'flux-system', namespace: 'flux-system' } };
const rejections = [new FluxstrapError('cluster', { summary: 'It is immutable' })];
const loginError = new FluxstrapError('git-login', { summary: 'Denied' });
const overSsh = { git: { url: 'ssh://git@git.invalid/other', http: undefined } };
const withKey = (cluster) => Object.assign(cluster['Secret/flux-system'].data, encoded({ identity: 'private kept' }));
const changed = { options: { interval: '5m' } };

test.each([
  ['a rerun', {}, {}, []],
  ['a first install', { empty: true }, { kubernetesVersion: 'v1.34.0' }, []],
  ['a deletion guard', { options: { deletionGuard: true } }, { servesPolicies: true }, []],
  [
    'the same before Kubernetes 1.30',
    { options: { deletionGuard: true } },
    { servesPolicies: false },
    [/^refused: `deletionGuard` needs ValidatingAdmissionPolicies/],
  ],
  ['another path', { options: { path: 'clusters/test' } }, {}, [/^refused: This cluster syncs .\/clusters\/prod/]],
  ['an install of Helm', { edit: managedByHelm }, {}, [/^refused: .* managed by Helm/]],
  [
    'the same with force',
    { edit: managedByHelm, options: { force: true } },
    {},
    [/^warning: .* by Helm \(overridden by `force`\)/],
  ],
  [
    'renaming a suspended root',
    {
      options: { kustomizationName: 'root' },
      edit: (cluster) => Object.assign(cluster['Kustomization/flux-system'].spec, { suspend: true }),
    },
    {},
    [/^refused: .* is suspended/],
  ],
  ['an old Kubernetes', { empty: true }, { kubernetesVersion: 'v1.30.0' }, [/^refused: .* needs Kubernetes 1.33/]],
  [
    'the same, allowed',
    { empty: true, options: { allowUnsupportedKubernetes: true } },
    { kubernetesVersion: 'v1.30.0' },
    [/^warning: .* needs Kubernetes/],
  ],
  ['a rejected dry run', changed, { rejections }, [/^refused: It is immutable/]],
  [
    'a missing right, which explains it',
    { options: { git: { http: { username: 'deploy', password: 'new' } } } },
    { rejections, lackingRights: [{ verb: 'patch', ref: secret }] },
    [/^refused: The Kubernetes user lacks rights/],
  ],
  ['a dropped version that is stored, beside one that stays', { edit: withBeta(true) }, {}, []],
  [
    'a dropped version that is the only one',
    { edit: (cluster) => Object.assign(cluster[sourceCrd].spec.versions[0], { name: 'v1beta0' }) },
    {},
    [/^refused: The cluster stores .* as v1beta0/],
  ],
  ['a dropped version that is used', { edit: withBeta(false) }, betaUse, [/^refused: .* drops API versions/]],
  ['a dropped version that is unused', { edit: withBeta(false) }, {}, []],
  ['an unknown kind, with a commit', changed, unserved(false), [/^refused: .* does not serve the kind of PodMonitor/]],
  ['an unknown kind, without', {}, unserved(false), [/^warning: .* does not serve/]],
  ['a kind that the root brings', changed, unserved(true), [/^done: PodMonitor .* is left to Flux/]],
  ['no login where one is needed', {}, { loginError }, [/^refused: The cluster would have no login/]],
  [
    'a new key, and nobody to show it to',
    { empty: true, options: overSsh, ssh: sshFacts('generated') },
    {},
    [/nobody to show/],
  ],
  ['a new key, and somebody', { empty: true, options: overSsh, ssh: sshFacts('generated'), canShowKey: true }, {}, []],
  [
    "another run's key",
    { options: overSsh, edit: withKey, ssh: sshFacts('generated'), canShowKey: true },
    {},
    [/^refused: Another run/],
  ],
  [
    'a kept key that the new repository denies',
    { options: overSsh, edit: withKey, ssh: sshFacts('kept') },
    { loginError },
    [/^refused: .* kept from/],
  ],
])('%s', async (_name, change, probe, expected) => {
  expect(told(await findingsOf(change, probe))).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("a field that the release's CRD lacks is refused", async () => {
  const facts = await factsOf(changed);
  facts.install.source.spec.sparseCheckouts = ['apps'];
  const findings = guardBootstrap(facts, planBootstrap(facts), unprobed, {});
  expect(told(findings)).toEqual([expect.stringContaining('has no spec.sparseCheckouts in Flux v2.8.8')]);
});

test('a hand-added decryption is not overwritten', async () => {
  const facts = await factsOf(changed);
  const path = 'clusters/prod/flux-system/gotk-sync.yaml';
  facts.draft.existing.set(path, `${facts.draft.existing.get(path)}  decryption:\n    provider: sops\n`);
  expect(told(guardBootstrap(facts, planBootstrap(facts), unprobed, {}))).toEqual([
    expect.stringContaining('would lose spec.decryption'),
  ]);
});

test.each([
  ['v2.10.0', {}, ['refused']],
  ['v2.10.0', { force: true }, ['warning']],
  ['v2.9.4', {}, []],
])('the retired feature gate with Flux %s and %j gives %j', async (version, options, verdicts) => {
  const facts = await factsOf({ options });
  const [controller] = structuredClone(facts.install.controllers);
  controller.spec.template.spec.containers[0].args.push('--feature-gates=ObjectLevelWorkloadIdentity=true');
  const upgrade = {
    ...facts,
    version,
    install: { ...facts.install, controllers: [controller] },
  };
  expect(told(guardUpgrade(upgrade, unprobed)).map((line) => line.split(':')[0])).toEqual(verdicts);
});

test('all refusals come as one error', async () => {
  const findings = await findingsOf({ empty: true }, { ...unserved(false), kubernetesVersion: 'v1.30.0' });
  expect(() => enforce(findings)).toThrow(/needs Kubernetes.*Also: The cluster does not serve/s);
});

test.each([
  [undefined, 0],
  [['clusters/prod/flux-system/gotk-sync.yaml'], 0],
  [['clusters/prod/flux-system/gotk-components.yaml'], 1],
])('a plan that showed %j as changing', async (mayChange, refusals) => {
  const { spec, draft } = await factsOf(changed);
  expect([...guardStalePlan(spec, draft, { mayChange })]).toHaveLength(refusals);
});

const repository = { visibility: 'private' };
test.each([
  ['an existing repository', {}, { repository }, []],
  ['a missing one', {}, { owner: { isGroup: true } }, []],
  ['an unknown organisation', {}, { owner: { isGroup: false } }, [/^refused: .* is not created/]],
  ["somebody else's account", { personal: true }, { owner: { tokenUser: 'other' } }, [/^refused: .* is not created/]],
  [
    'an unknown team',
    { teams: new Map([['devs', undefined]]) },
    { repository },
    [/^refused: --team devs is not known/],
  ],
  ['another visibility', { visibility: 'public' }, { repository }, [/^warning: .* stays private/]],
  ['the same, reconciled', { visibility: 'public', reconcile: true }, { repository }, []],
  [
    'another role',
    { teams: new Map([['devs', 'admin']]) },
    { repository, teams: new Map([['devs', 'pull']]) },
    [/^warning: devs keeps/],
  ],
])('at the host, %s', async (_name, wanted, found, expected) => {
  const { spec } = await factsOf();
  const hosting = { owner: 'platform', teams: new Map(), readWriteKey: false, ...wanted };
  const findings = guardHosting({ ...spec, hosting }, { deployKeys: [], hosting: { teams: new Map(), ...found } });
  expect(told(findings)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});
