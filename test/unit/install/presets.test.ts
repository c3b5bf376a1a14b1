import { expect, test } from 'vitest';
import { guardBootstrap } from '../../../src/install/bootstrap/guards/guards.js';
import { describeEdit } from '../../../src/install/bootstrap/model/hand-edit.js';
import { planBootstrap } from '../../../src/install/bootstrap/plan/plan.js';
import { findHandEdits } from '../../../src/install/bootstrap/render/hand-edits.js';
import { changedSettings } from '../../../src/install/bootstrap/summary.js';
import { guardTenants } from '../../../src/install/guards/tenants.js';
import { watches } from '../../../src/install/model/controller-flags.js';
import { unprobed } from '../../../src/install/model/facts.js';
import { findTenantLosses } from '../../../src/install/probe/tenants.js';
import { Releases } from '../../../src/manifests/releases.js';
import { coreComponents } from '../../../src/spec/flux.js';
import { operation } from '../manifests/fixtures.js';
import { factsOf, rendered } from './facts.js';

const everything = {
  ...{ multitenant: true, openshift: true, size: 'large', shards: ['one'], decryptionSecret: 'sops' },
  controllers: { all: { tolerations: '[{ key: a, operator: Exists }]', args: ['--log-level=debug'] } },
};

async function editsBetween(was: object, now: object, edit = (text: string) => text) {
  const [before, after] = await Promise.all([was, now].map(rendered));
  const existing = new Map([...before.files].map(([path, text]) => [path, edit(text)]));
  const edits = await findHandEdits({ releases: new Releases(), operation }, after.spec.install, existing, after.files);
  return edits.flatMap(describeEdit);
}

test.each([
  ['set', {}, everything],
  ['changed', everything, { ...everything, size: 'small', shards: ['two'], decryptionSecret: 'other' }],
  ['removed', everything, {}],
])('presets that are %s are no edits by hand', async (_, was, now) => {
  expect(await editsBetween(was, now)).toEqual([]);
});

test('an edit beside a preset is named, and one that a new preset makes too is not', async () => {
  const addArgument = (text: string) => text.replace(/( +)- --concurrent=20\n/, '$&$1- --http-retry=1\n');
  expect(await editsBetween(everything, {}, addArgument)).toEqual([
    'Deployment flux-system/kustomize-controller: spec.template.spec.containers[0].args',
  ]);
  const addAccount = (text: string) =>
    text.replace('  prune: true\n', '$&  serviceAccountName: kustomize-controller\n');
  expect(await editsBetween({}, { multitenant: true }, addAccount)).toEqual([]);
  expect(await editsBetween({}, { size: 'small', interval: '2m' }, addAccount)).toEqual([
    'Kustomization flux-system/flux-system: spec.serviceAccountName',
  ]);
});

test('dropping the decryption takes force', async () => {
  const findings = async (options: object) => {
    const facts = await factsOf({ was: { decryptionSecret: 'sops' }, options });
    return [...guardBootstrap(facts, planBootstrap(facts), unprobed, {})].map(({ summary }) => summary);
  };
  expect(await findings({})).toEqual([expect.stringMatching(/^Without `decryptionSecret`/)]);
  expect(await findings({ force: true })).toEqual([expect.stringMatching(/overridden by `force`/)]);
  expect(await findings({ decryptionSecret: 'other' })).toEqual([]);
});

test('the summary names the presets that change, and no value of a controller', async () => {
  const [before, after] = await Promise.all(
    [{ size: 'small' }, { shards: ['a'], controllers: { source: { nodeSelector: { a: 'b' } } } }].map(rendered),
  );
  expect(changedSettings(after.spec.install, before.files, after.files)).toEqual([
    'size: small -> none',
    'shards: none -> a',
    'controllers.source.node_selector: added',
  ]);
});

test('the wait for health includes the shards', async () => {
  const [{ install }] = planBootstrap(await factsOf({ options: { shards: ['a'] } })).verify;
  expect(install.controllers.map(({ metadata }) => metadata.name)).toContain('kustomize-controller-a');
});

const argsOf = (deployment) => deployment.spec.template.spec.containers[0].args;
test('the root stands still while the lockdown changes, but not for flags from a patch above the Flux folder', async () => {
  const suspends = async (change: object) =>
    planBootstrap(await factsOf(change)).setup.some((step) => step.do === 'suspend');
  expect(await suspends({ options: { multitenant: true } })).toBe(true);
  expect(await suspends({ was: { multitenant: true } })).toBe(true);
  const edit = (cluster) =>
    argsOf(cluster['Deployment/kustomize-controller']).push('--default-service-account=default');
  expect(await suspends({ edit })).toBe(false);
});

const groups = { HelmRelease: 'helm', Kustomization: 'kustomize', Alert: 'notification' };
const object = (kind: string, name: string, spec = {}, labels = {}) => ({
  apiVersion: `${groups[kind]}.toolkit.fluxcd.io/v1`,
  kind,
  metadata: { name, namespace: name, labels },
  spec,
});

async function tenantFindings(objects: object[], { options = {}, was = {}, ...change }) {
  const components = coreComponents;
  const facts = await factsOf({ ...change, options: { components, ...options }, was: { components, ...was } });
  const cluster = {
    servedKind: async (group, kind) => ({ apiVersion: `${group}/v1`, kind }),
    list: async ({ kind }) => objects.filter((each) => each.kind === kind),
  };
  return [...guardTenants(facts, await findTenantLosses(cluster, facts))].map((each) => [
    each instanceof Error ? 'refused' : 'warned',
    ...each.detail.split('\n'),
  ]);
}

test('the lockdown names HelmReleases and Alerts too, and only warns where the default account has a role', async () => {
  const elsewhere = { kind: 'HelmRepository', name: 'charts', namespace: 'flux-system' };
  const subjects = ['bound', 'remote'].map((namespace) => ({ kind: 'ServiceAccount', name: 'default', namespace }));
  const objects = [
    object('HelmRelease', 'chart', { serviceAccountName: 'a', chart: { spec: { sourceRef: elsewhere } } }),
    object('HelmRelease', 'fine', { serviceAccountName: 'a', chartRef: { ...elsewhere, namespace: 'fine' } }),
    object('HelmRelease', 'bare'),
    object('HelmRelease', 'bound'),
    object('HelmRelease', 'remote', { kubeConfig: {} }),
    object('Alert', 'alert', { eventSources: [elsewhere] }),
    { kind: 'ClusterRoleBinding', metadata: { name: 'tenants' }, subjects },
  ];
  expect(await tenantFindings(objects, { options: { multitenant: true } })).toEqual([
    [
      'refused',
      'Alert alert/alert could no longer refer to HelmRepository flux-system/charts',
      'HelmRelease bare/bare would run as the service account bare/default',
      'HelmRelease chart/chart could no longer refer to HelmRepository flux-system/charts',
      'HelmRelease remote/remote would run as the service account remote/default',
    ],
    ['warned', 'HelmRelease bound/bound would run as the service account bound/default'],
  ]);
  const locked = { multitenant: true };
  expect(await tenantFindings(objects, { was: locked, options: { ...locked, shards: ['a'] } })).toEqual([]);
  const local = { watchAllNamespaces: false };
  expect(await tenantFindings(objects, { was: local, options: { ...local, ...locked } })).toEqual([]);
});

test('flags that would take the rights of the root itself are refused', async () => {
  const controllers = { kustomize: { args: ['--default-service-account=flux'] } };
  expect(await tenantFindings([], { options: { controllers } })).toEqual([
    ['refused', 'Kustomization flux-system/flux-system would run as the service account flux-system/flux'],
  ]);
});

test("a first shard must not strand a labelled object, and a shard of the user's own counts", async () => {
  const objects = [object('HelmRelease', 'app', {}, { 'sharding.fluxcd.io/key': 'theirs' })];
  const options = { shards: ['ours'] };
  expect(await tenantFindings(objects, { options })).toEqual([
    ['refused', 'HelmRelease app/app is of the shard theirs'],
  ]);
  const edit = (cluster) => {
    cluster.theirs = structuredClone(cluster['Deployment/helm-controller']);
    cluster.theirs.metadata.name = 'helm-controller-theirs';
    argsOf(cluster.theirs).push('--watch-label-selector', 'sharding.fluxcd.io/key in (theirs, more)');
  };
  expect(await tenantFindings(objects, { options, edit })).toEqual([]);
});

test.each([
  ['', true],
  ['a', true],
  ['!a', false],
  ['a==1,!b', true],
  ['a!=1', false],
  ['b!=1', true],
  ['a in (2, 1),b notin (1)', true],
  ['a notin (1,2)', false],
  ['origin=1', false],
])('the selector "%s" on the label a=1 gives %s', (selector, expected) => {
  const controller = {
    spec: { template: { spec: { containers: [{ args: [`--watch-label-selector=${selector}`] }] } } },
  };
  expect(watches(controller, { metadata: { labels: { a: '1' } } })).toBe(expected);
});
