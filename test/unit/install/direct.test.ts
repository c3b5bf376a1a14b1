import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from 'vitest';
import { guardDirect, guardSyncedSource } from '../../../src/install/direct/guards.js';
import { withUsableKey } from '../../../src/install/direct/observe.js';
import { planDirect } from '../../../src/install/direct/plan.js';
import { renderDirect } from '../../../src/install/direct/render.js';
import { unprobed } from '../../../src/install/model/facts.js';
import { annotationsOf } from '../../../src/install/model/record.js';
import { liveOf } from '../../../src/install/observe/live.js';
import { planUninstall } from '../../../src/install/plan/removal.js';
import { Releases } from '../../../src/manifests/releases.js';
import { resolveDirectSpec } from '../../../src/spec/direct.js';
import { runOperation } from '../../../src/support/operation.js';
import { twoControllers } from '../../support/components.js';
import { base, idOf, ownedBy, ready, rendered, running } from './facts.js';

const releases = new Releases();
const sync = { url: base.git.url, path: base.path, secretName: 'flux-system' };
const withHelm = { components: [...twoControllers, 'helm-controller'] };
const bucketCrd = 'CustomResourceDefinition/buckets.source.toolkit.fluxcd.io';

async function direct(options) {
  const given = { kubernetes: base.kubernetes, components: twoControllers, embeddedManifests: true, sync, ...options };
  const spec = resolveDirectSpec(given);
  const render = (operation) => renderDirect({ releases, operation }, spec, [], {});
  return { spec, ...(await runOperation({ timeout: 60_000 }, render)) };
}

/** A healthy direct install, keyed as `running` keys a bootstrap. */
async function installed(options = {}) {
  const { install } = await direct(options);
  const status = { ...ready, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const objects = JSON.parse(JSON.stringify(install.objects.map((each) => ({ ...each, status }))));
  const cluster = Object.fromEntries(objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
  for (const { metadata } of objects) metadata.generation = 1;
  Object.assign(cluster['Namespace/flux-system'].metadata.annotations, annotationsOf(install));
  return cluster;
}

const bootstrapped = async (options = {}) => running((await rendered(options)).install);

async function factsOf(cluster, options = {}) {
  const { spec, version, install } = await direct(options);
  const objects = Object.values(cluster);
  const ofKind = (kind) => objects.filter((object) => object.kind === kind);
  const instance = {
    namespace: 'flux-system',
    home: cluster['Namespace/flux-system'],
    controllers: ofKind('Deployment'),
    kustomizations: ofKind('Kustomization'),
  };
  return {
    ...{ spec, install, version, server: base.kubernetes.host },
    live: liveOf(objects, instance, install, install.objects),
    related: [],
  };
}

async function stepsFor(cluster, options = {}) {
  const { before, after } = planDirect(await factsOf(cluster, options));
  return [...before, ...after].map((step) => `${step.do} ${step.component ?? step.ref?.metadata.name}`);
}

async function refusalsOf(cluster, options = {}, probed = {}) {
  const [facts, probe] = [await factsOf(cluster, options), { ...unprobed, ...probed }];
  const findings = [...guardDirect(facts, planDirect(facts, probe), probe, {})];
  return findings.flatMap((each) => (each instanceof Error ? each.message : [])).join('\n');
}

test.each([
  ['the same controllers and sync', {}, {}, /^$/],
  ['a controller left out', withHelm, {}, /helm-controller: it is not in `components`/],
  ['no sync', {}, { sync: undefined }, /Kustomization flux-system\/flux-system: without `sync`, it is deleted/],
  [
    'no sync, by force',
    {},
    { sync: undefined, force: true },
    /^Without `sync`.*add Kustomization.flux-system.flux-system/s,
  ],
  ['no sync, by force and any pattern', {}, { sync: undefined, force: true, allowPrune: ['*/*/*'] }, /^Without `sync`/],
  ['no sync, by force and name', {}, { sync: undefined, force: true, allowPrune: ['Kustomization/*/*'] }, /^$/],
])('a change-over with %s', async (_, was, options, words) => {
  expect(await refusalsOf(await bootstrapped(was), { changeOver: true, ...options })).toMatch(words);
});

test('a change-over that died may go on with other options', async () => {
  const settings = (await installed({ sync: { ...sync, interval: '7m' } }))['ConfigMap/fluxstrap-settings'];
  expect(await refusalsOf({ ...(await bootstrapped()), settings }, { changeOver: true })).toBe('');
});

test('a further controller from Git does not make a bootstrap of a direct install', async () => {
  const helm = (await bootstrapped(withHelm))['Deployment/helm-controller'];
  expect(await refusalsOf({ ...(await installed()), helm })).toBe('');
});

test("the user's Kustomization is no root, though it has Flux's old files", async () => {
  const mine = (await bootstrapped({ kustomizationName: 'mine' }))['Kustomization/mine'];
  expect(await stepsFor({ ...(await installed()), mine })).toEqual([]);
  expect(await stepsFor({ ...(await installed({ sync: undefined })), mine }, { sync: undefined })).toEqual([]);
});

test.each([
  ['NetworkPolicy/allow-egress', false, true],
  ['NetworkPolicy/allow-egress', true, false],
  ['Kustomization/flux-system', true, true],
])('%s would come back, with force %s', async (name, force, isRefused) => {
  const cluster = await installed();
  const recreated = [{ object: cluster[name], applier: cluster['Kustomization/flux-system'] }];
  expect((await refusalsOf(cluster, { force }, { recreated })).includes('would bring back')).toBe(isRefused);
});

test('a dropped CRD waits only for the pods of a controller that goes with it', async () => {
  const cluster = await installed(withHelm);
  const later = structuredClone(cluster[bucketCrd]);
  later.metadata.name = 'laters.source.toolkit.fluxcd.io';
  cluster['Namespace/flux-system'].metadata.annotations['fluxstrap/objects'] += `\n${idOf(later)} v1`;
  const steps = await stepsFor({ ...cluster, later });
  expect(steps).toContain(`delete ${later.metadata.name}`);
  expect(steps.filter((step) => step.startsWith('await-pods'))).toEqual(['await-pods helm-controller']);
});

test("a CRD that another instance's root applies is left to it", async () => {
  const cluster = await installed();
  const { metadata } = cluster[bucketCrd];
  metadata.managedFields = [{ manager: 'kustomize-controller', operation: 'Apply', fieldsV1: {} }];
  expect(await stepsFor(cluster)).toEqual([`mark ${metadata.name}`]);
  delete metadata.annotations['fluxstrap/direct'];
  delete metadata.annotations['kustomize.toolkit.fluxcd.io/reconcile'];
  Object.assign(metadata.labels, ownedBy('other'), { 'app.kubernetes.io/instance': 'other' });
  expect(await stepsFor(cluster)).toEqual([]);
});

test.each(['Namespace/flux-system', bucketCrd])('%s gets back a mark that it has lost', async (name) => {
  const cluster = await installed();
  delete cluster[name].metadata.annotations['kustomize.toolkit.fluxcd.io/reconcile'];
  expect(await stepsFor(cluster)).toEqual([`apply ${cluster[name].metadata.name}`]);
});

test('a destroy takes a root whose source was never made, at its own path only', async () => {
  const removal = { roots: [(await installed())['Kustomization/flux-system']], sources: [] };
  const refusals = async (options) => [...guardSyncedSource((await direct(options)).spec, removal, 'the cluster')];
  expect(await refusals({})).toEqual([]);
  expect(await refusals({ sync: { ...sync, path: 'other' } })).toHaveLength(1);
});

test('a destroy takes the marks off what stays, unless another direct install needs them', async () => {
  const [cluster, other] = await Promise.all([installed(), bootstrapped()]);
  const [keptNamespace, definition] = [cluster['Namespace/flux-system'], cluster[bucketCrd]];
  const removal = {
    roots: [],
    sources: [],
    controllers: [],
    parts: [],
    dependents: [],
    definitions: [definition],
    keptNamespace,
  };
  const unmarked = (beside) =>
    planUninstall({ ...removal, neighbours: [beside['Deployment/source-controller']] }, 'flux-system')
      .filter((step) => step.patch?.metadata.annotations['kustomize.toolkit.fluxcd.io/reconcile'] === null)
      .map(({ ref }) => ref);
  expect([unmarked(other), unmarked(cluster)]).toEqual([[keptNamespace, definition], [keptNamespace]]);
});

test('an uninstall beside another Flux frees what its own root owns, and nothing else', async () => {
  const cluster = await installed();
  const root = { ...cluster['Kustomization/flux-system'], metadata: { name: 'flux-system', uid: 'ours' } };
  const dependents = ['ours', 'theirs'].map((uid) => ({
    ...{ apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
    metadata: { name: uid, ownerReferences: [{ apiVersion: root.apiVersion, kind: root.kind, uid }] },
  }));
  const neighbours = [cluster['Deployment/source-controller']];
  const removal = { roots: [root], sources: [], controllers: [], parts: [], definitions: [], dependents, neighbours };
  expect(planUninstall(removal, 'flux-system').filter((step) => step.do === 'patch')).toMatchObject([
    { ref: dependents[0], patch: { metadata: { ownerReferences: [] } } },
  ]);
});

test('an SSH login is checked before it is stored, and put in a form that Flux reads', async () => {
  const encoding = { type: 'pkcs8', format: 'pem', cipher: 'aes-128-cbc', passphrase: 'sesame' } as const;
  const privateKey = generateKeyPairSync('ed25519').privateKey.export(encoding);
  const hostKey = `ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI${'A'.repeat(43)}`;
  const ssh = {
    url: 'git@git.invalid:fleet.git',
    privateKey,
    password: 'sesame',
    knownHosts: `git.invalid ${hostKey}`,
  };
  const checked = (changes) =>
    withUsableKey(resolveDirectSpec({ kubernetes: base.kubernetes, sync: { ...ssh, ...changes } }));
  await expect(checked({ password: 'wrong' })).rejects.toThrow('Correct `sync.password`');
  await expect(checked({ knownHosts: `other.invalid ${hostKey}` })).rejects.toThrow('has no key for git.invalid');
  const { sync: stored } = await checked({});
  expect(stored).toMatchObject({ password: undefined, privateKey: expect.not.stringContaining('ENCRYPTED') });
});
