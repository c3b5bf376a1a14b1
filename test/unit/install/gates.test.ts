import { expect, test } from 'vitest';
import { Chains } from '../../../src/flux/chain.js';
import { noDifference } from '../../../src/flux/compare.js';
import { failsForGood } from '../../../src/flux/failures.js';
import { LiveGraph } from '../../../src/flux/live-graph.js';
import { readersInOrder } from '../../../src/flux/readers.js';
import { unreadyAmong } from '../../../src/install/model/workloads.js';
import { resumeWorkloads } from '../../../src/install/plan/hold.js';
import { Relay } from '../../../src/install/steps/relay.js';
import {
  chart,
  charts,
  checkingHealth,
  clusterWith,
  failed,
  flux,
  generated,
  generator,
  git,
  release,
  root,
  stalled,
  syncing,
} from './live-flux.js';

const [web, apps, every] = ['HelmRelease/*/web', 'Kustomization/*/apps', 'HelmRelease/*/*'];
const noVersion = chart('web', stalled('InvalidChartReference', "no 'shop' chart with version matching '9.9.9' found"));
const waiting = release('web', failed('SourceNotReady'));
const reading = (name) => ({ valuesFrom: [{ kind: 'ConfigMap', name }] });
const filling = (name, optional = false) => ({
  postBuild: { substituteFrom: [{ kind: 'ConfigMap', name, optional }] },
});
const broken = { at: 'old', tried: 'new', ...failed('BuildFailed') };

test.each([
  ['a current chain', web, [], undefined],
  [
    'an applier that is behind',
    web,
    [syncing('apps', { at: 'old' })],
    /^waits: It waits for Kustomization flux-system\/apps. It has yet to read new/,
  ],
  ['an applier with new variables', web, [syncing('apps', { generation: 2 })], /^waits: .*apps. NotObserved/],
  ['a root with new variables', web, [syncing('root', { generation: 2 })], /^waits: .*root. NotObserved/],
  ['an applier that cannot build', web, [syncing('apps', broken)], /^ends: .*apps. BuildFailed: why/],
  ['a build that failed on an old revision', apps, [syncing('apps', { ...broken, tried: 'old' })], /^waits/],
  ['a build that its parent may mend', apps, [syncing('apps', broken), syncing('root', { at: 'old' })], /^waits/],
  [
    'a build whose optional variables may have come',
    apps,
    [syncing('apps', { ...broken, spec: filling('x', true) })],
    /^waits/,
  ],
  ['an unhealthy neighbour', web, [syncing('apps', { ...broken, ...failed('HealthCheckFailed') })], undefined],
  [
    'an applier in its health checks',
    web,
    [syncing('apps', { at: 'old', tried: 'new', ...checkingHealth })],
    undefined,
  ],
  ['a suspended applier', web, [syncing('apps', { spec: { suspend: true } })], /^ends: .*apps. It is suspended/],
  ['a failing source', apps, [git(failed('GitOperationFailed', '503'))], /^waits: .*GitRepository.*503/],
  ['a generated artifact', apps, [generator(), ...generated()], undefined],
  ['a generated artifact that is yet to be read', apps, [generator(), ...generated('newer')], /^waits: .*read newer/],
  [
    'a generator with a new spec',
    apps,
    [generator({ generation: 2 }), ...generated()],
    /^waits: .*cutter. NotObserved/,
  ],
  [
    'a generator that is switched off',
    apps,
    [generator({ annotations: { 'source.extensions.fluxcd.io/reconcile': 'Disabled' } }), ...generated()],
    /^ends: .*cutter. It is suspended/,
  ],
  [
    'a generator that finds no files',
    apps,
    [generator(failed('BuildFailed', "cut build failed: no files match pattern 'team/**'")), ...generated()],
    /^ends: .*cutter. BuildFailed/,
  ],
  [
    'a generator whose disk is full',
    apps,
    [generator(failed('BuildFailed', 'cut build failed: no space left on device')), ...generated()],
    /^waits: .*cutter. BuildFailed/,
  ],
  ['a chart behind its index', web, [chart('web', { index: 'old' })], /^waits: .*HelmChart.*yet to read index/],
  ['a release behind its chart', web, [chart('web', { version: '2.0.0' })], /^waits: It has yet to read 2.0.0/],
  [
    'values that are yet to be applied',
    web,
    [release('web', { spec: reading('values') }), syncing('config', { at: 'old', applies: ['values'] })],
    /^waits: .*flux-system\/config/,
  ],
  ['a chart version that does not exist', web, [waiting, noVersion], /^ends: It waits for HelmChart.*'9.9.9'/],
  [
    'the same, under health checks',
    apps,
    [waiting, noVersion, syncing('apps', { spec: { wait: true }, ...checkingHealth })],
    /^ends: It waits for HelmChart.*'9.9.9'/,
  ],
  ['the same, once the release is corrected', web, [release('web', { generation: 2 }), noVersion], /^waits/],
  [
    'the same, while the index cannot be fetched',
    web,
    [waiting, noVersion, charts(failed('Failed', '503'))],
    /^waits: .*HelmRepository.*503/,
  ],
  [
    'a dependency that cannot build',
    apps,
    [
      syncing('infra', broken),
      syncing('apps', {
        spec: { dependsOn: [{ name: 'infra' }] },
        ...failed('DependencyNotReady', "dependency 'flux-system/infra' is not ready"),
      }),
    ],
    /^ends: .*infra. BuildFailed/,
  ],
  [
    'a wildcard that may yet match more',
    every,
    [syncing('late', { at: 'old', ...failed('DependencyNotReady') })],
    /^waits: It has yet to apply/,
  ],
  ['a wildcard beside a failure', every, [syncing('other', broken)], undefined],
])('waiting, with %s', (_, pattern, changed, expected) => {
  const unready = unreadyAmong([pattern], root, new Chains({ objects: clusterWith(...changed) }));
  const verdicts = unready.map(({ isFinal, reason }) => `${isFinal ? 'ends' : 'waits'}: ${reason}`);
  expect(verdicts).toEqual(expected ? [expect.stringMatching(expected)] : []);
});

test.each([
  ['GitRepository', 'GitOperationFailed', `unable to clone: couldn't find remote ref "refs/tags/v9"`, true],
  ['GitRepository', 'GitOperationFailed', 'unable to clone: dial tcp: connection refused', false],
  ['GitRepository', 'CopyFailure', "failed to copy 'a' include from b to c: stat b: no such file or directory", true],
  ['GitRepository', 'InvalidCommitSignature', 'signature verification of commit failed', true],
  ['OCIRepository', 'OCIArtifactPullFailed', 'failed to determine artifact digest: MANIFEST_UNKNOWN', true],
  ['OCIRepository', 'VerificationError', 'failed to verify the signature: no matching signatures', true],
  ['OCIRepository', 'VerificationError', 'failed to verify the signature: i/o timeout', false],
  ['HelmRelease', 'ValuesError', "could not resolve 'x': error converting YAML to JSON: yaml: line 1", true],
  ['HelmRelease', 'ValuesError', `could not resolve 'x': configmaps "x" not found`, false],
  ['HelmRelease', 'ArtifactFailed', 'Could not load chart: chart illegally contains content outside', true],
  ['HelmRelease', 'ArtifactFailed', 'Could not load chart: failed to verify integrity', false],
  ['Kustomization', 'BuildFailed', "post build failed: substitute from 'ConfigMap/x' error: not found", false],
  ['Kustomization', 'ReconciliationFailed', 'Service/a dry-run failed (Invalid): spec.ports', true],
  ['Kustomization', 'ReconciliationFailed', 'Issuer/a dry-run failed: no matches for kind "Issuer"', false],
])('a retry cannot mend a %s with %s, %s: %s', (kind, reason, message, expected) =>
  expect(failsForGood(flux(kind, 'x', failed(reason, message)))).toBe(expected),
);

const configMap = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'flux-system' } });
const config = syncing('config', { spec: filling('variables'), applies: ['values'] });
const chained = [
  config,
  release('web', { spec: { ...reading('values'), dependsOn: [{ name: 'zdb' }] } }),
  release('zdb', { spec: reading('values') }),
  release('other', { spec: reading('elsewhere') }),
];
const spread = { comparison: noDifference, written: [], resumed: [], awaited: [] };
const ofVariables = {
  ...spread,
  written: [configMap('variables')],
  resumed: [config],
  comparison: { ...noDifference, changes: [{ applier: config, after: configMap('values') }] },
};
const readersOf = (objects, given) => readersInOrder(new LiveGraph({ objects }), given);
const asked = (readers) => readers.flatMap(({ object, asked: why }) => (why ? `${object.metadata.name} ${why}` : []));

test('a change is taken to those that Flux would leave until their interval, and to no others', () => {
  const objects = clusterWith(...chained);
  expect(asked(readersOf(objects, ofVariables))).toEqual(['zdb stale', 'web stale']);
  const unknown = { ...noDifference, unknown: [{ applier: config }] };
  expect(asked(readersOf(objects, { ...spread, comparison: unknown }))).toEqual(['zdb stale', 'web stale']);
  expect(asked(readersOf(objects, { ...spread, awaited: [chained[3]] }))).toEqual(['charts unsure', 'other unsure']);

  const login = { ...configMap('login'), kind: 'Secret' };
  const locked = clusterWith(charts({ spec: { secretRef: { name: 'login' } } }));
  expect(asked(readersOf(locked, { ...spread, written: [login] }))).toEqual(['charts stale']);
});

test('each reader is asked once all that it needs has acted, and is not ready until it answers', async () => {
  const requests = new Map();
  const patch = async ({ metadata }, { metadata: { annotations } }) => requests.set(metadata.name, annotations);
  const relay = new Relay({ cluster: { patch } }, readersOf(clusterWith(...chained), ofVariables));
  const look = async (answered, ...changed) => {
    const objects = structuredClone(clusterWith(...chained, ...changed));
    for (const { metadata, status } of objects) {
      metadata.annotations = requests.get(metadata.name);
      if (answered.includes(metadata.name)) [status.lastHandledReconcileAt] = Object.values(metadata.annotations);
    }
    const chains = new Chains({ objects }, { isUpToDate: relay.isUpToDate });
    await relay.advance(chains);
    return [[...requests.keys()].join(), unreadyAmong([web], root, chains).length];
  };
  expect(await look([], { ...config, metadata: { ...config.metadata, generation: 2 } })).toEqual(['', 1]);
  expect(await look([])).toEqual(['zdb', 1]);
  expect(await look(['zdb'])).toEqual(['zdb,web', 1]);
  expect(await look(['zdb', 'web'])).toEqual(['zdb,web', 0]);
});

test('a dependency is resumed before the objects that depend on it', () => {
  const level = [syncing('infra'), syncing('apps', { spec: { dependsOn: [{ name: 'infra' }] } })];
  const steps = resumeWorkloads({ workloads: [level] });
  expect(steps.map(({ ref, depth }) => [ref.metadata.name, depth])).toEqual([
    ['infra', 1],
    ['apps', 0],
  ]);
});
