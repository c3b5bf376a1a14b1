// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { expect, vi } from 'vitest';
import { bootstrap } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { settleAll } from '../../faults/model-settle.js';
import { pathWith } from '../../lab/programs.js';
import { chartYaml, prefixed } from '../../support/charts.js';
import { expectReady, paths } from '../../support/flux.js';
import { child } from '../../support/layout.js';
import { recordingPath } from '../../support/leaks.js';
import { filesOf, fromVariables, release, withHelm } from '../../support/objects.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: withHelm });
const step = story('what Flux needs in order to start is installed first, and then taken over');
const installFirst = ['Kustomization/flux-system/definitions', 'HelmRelease/flux-system/net*'];
const base = { installFirst, variables: { cidr: '10.0.0.0/8' }, healthCheck: 'skip' };
const agent = '/apis/apps/v1/namespaces/network/daemonsets/agent';
const records = async () =>
  (await scene.cluster.list('/api/v1/secrets?labelSelector=owner=helm')).map(
    ({ metadata: { namespace, labels } }) => `${namespace} ${labels.version} ${labels.status}`,
  );
const chart = {
  'Chart.yaml': chartYaml('network', '1.0.0'),
  'templates/agent.yaml': `apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}, annotations: {chart: "{{ .Chart.Version }}"}}
    spec: {containers: [{name: agent, image: "agent:1", args: ["{{ .Values.cidr }}"]}]}
`,
};
const withReal = Boolean(process.env.FLUXSTRAP_LAB_CONTROLLERS);
let chartSource = {};
const network = (spec = {}) => ({
  'infra/network.yaml': release(
    'network',
    {
      ...{ targetNamespace: 'network', releaseName: 'network', values: { cidr: '${cidr}' } },
      // The stand-in has no post-renderers, and keeps a release's record beside its objects.
      ...(withReal
        ? { postRenderers: [{ kustomize: { images: [{ name: 'agent', newTag: '2' }] } }] }
        : { storageNamespace: 'network' }),
      ...chartSource,
      ...spec,
    },
    { namespace: 'flux-system' },
  ),
});
const postRendered = {
  postRenderers: [{ kustomize: { images: [{ name: 'agent', newTag: '2' }] } }],
  storageNamespace: 'flux-system',
};
const run = (changes = {}) => bootstrap(scene.options({ ...base, ...changes }), { timeout: 120_000 });
const { PATH } = process.env;
async function usePrograms(helm = 'helm') {
  vi.stubEnv('PATH', PATH);
  vi.stubEnv('PATH', await pathWith([helm, 'kustomize']));
}

step('the repository declares a network plugin, and no controller can run', async () => {
  await usePrograms();
  await scene.cluster.stopControllers();
  const [charts, registry] = await Promise.all([scene.lab.chartServer(), scene.lab.registry()]);
  await registry.pushChart('charts', await charts.add(chart));
  const artifact = {
    ...{
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind: 'OCIRepository',
      metadata: { name: 'chart', namespace: 'flux-system' },
    },
    spec: { interval: '1h', url: registry.url('charts/network'), insecure: true, ref: { tag: '1.0.0' } },
  };
  if (withReal) chartSource = { chart: undefined, chartRef: { kind: 'OCIRepository', name: 'chart' } };
  await scene.repository.commit(
    filesOf({
      'clusters/prod/infra.yaml': child('infra', './infra', fromVariables),
      'clusters/prod/definitions.yaml': child('definitions', './definitions'),
      'definitions/pool.yaml': {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'pool', namespace: 'default' },
        data: { size: '1' },
      },
      'infra/home.yaml': {
        apiVersion: 'v1',
        kind: 'Namespace',
        metadata: { name: 'network', labels: { privileged: 'yes' } },
      },
      'infra/chart.yaml': artifact,
      ...network(postRendered),
      ...prefixed('chart', chart),
    }),
  );
});

step('a wrong pattern, encrypted values and a missing helm are refused before any write', async () => {
  expect(await scene.refusal({ ...base, installFirst: ['HelmRelease/kube-system/cilium'] })).toMatch(
    /`installFirst` has HelmRelease\/kube-system\/cilium, which matches nothing.*HelmRelease\/flux-system\/network/s,
  );
  await scene.repository.createBranch('sealed');
  const secret = {
    ...{
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'key', namespace: 'flux-system' },
      sops: { version: '3' },
    },
    stringData: { key: 'ENC[AES256_GCM,data:c2VjcmV0c2VjcmV0,iv:aXY=,tag:dGFn,type:str]' },
  };
  const valuesFrom = [{ kind: 'Secret', name: 'key', valuesKey: 'key', targetPath: 'key' }];
  const infra = child('infra', './infra', { ...fromVariables, decryption: { provider: 'sops' } });
  await scene.repository.commit(
    filesOf({ 'clusters/prod/infra.yaml': infra, 'infra/key.yaml': secret, ...network({ valuesFrom }) }),
    { branch: 'sealed' },
  );
  expect(await scene.refusal({ ...base, git: { branch: 'sealed' } })).toContain('needs values that are encrypted');

  vi.stubEnv('PATH', (await recordingPath(scene.lab.dir, process.env.PATH, ['git', 'kustomize'])).path);
  expect(await scene.refusal(base)).toMatch(/helm was not found.*Install Helm/s);
  await usePrograms();
});

step('they are steps of the plan, in the given order and before the controllers', async () => {
  const planned = await withEngine((engine) => engine.dryRun(resolveSpec(scene.options(base)), { timeout: 120_000 }));
  const { steps } = await run();
  expect(steps).toEqual(planned.steps);
  const names = [
    'ConfigMap default/pool',
    'Namespace network',
    'HelmRelease flux-system/network',
    'Deployment flux-system/helm-controller',
  ];
  expect([...new Set(steps.map(({ object }) => object))].filter((name) => names.includes(name))).toEqual(names);
  expect((await scene.cluster.get(agent)).spec.template.spec.containers).toMatchObject([
    { image: 'agent:2', args: ['10.0.0.0/8'] },
  ]);
  expect((await scene.cluster.get(paths.namespace('network'))).metadata.labels.privileged).toBe('yes');
  expect(await records()).toEqual(['flux-system 1 deployed']);
  const writes = await scene.cluster.writes();
  expect((await run()).applied).toEqual([]);
  expect(await scene.cluster.writes()).toEqual(writes);
});

step('a release left pending-install is finished, with Helm 3 too', async () => {
  const { uid } = (await scene.cluster.get(agent)).metadata;
  const record = paths.secret('sh.helm.release.v1.network.v1');
  await scene.cluster.patch(record, { metadata: { labels: { status: 'pending-install' } } });
  await usePrograms('helm-3');
  expect((await run()).applied).toEqual(['HelmRelease flux-system/network']);
  await usePrograms();
  expect([await records(), (await scene.cluster.get(agent)).metadata.uid]).toEqual([['flux-system 1 deployed'], uid]);
});

step('a rebuilt cluster gets them again, and a correction in Git reaches it while Flux cannot run', async () => {
  await scene.cluster.rebuild();
  await run({ variables: { cidr: 'wrong' } });
  await scene.repository.commit(filesOf(network()));
  await run();
  expect((await scene.cluster.get(agent)).spec.template.spec.containers[0].args).toEqual(['10.0.0.0/8']);
});

step('Flux takes them over as they are, and fluxstrap leaves them alone from then on', async () => {
  const state = async () => {
    const [{ metadata, spec }, pool] = await Promise.all([agent, paths.workload('pool')].map(scene.cluster.get));
    return [metadata.uid, spec.template, pool.metadata.uid];
  };
  const before = await state();
  await scene.cluster.startControllers();
  await run({ healthCheck: 'wait', waitFor: ['HelmRelease/*/*'] });
  await settleAll(scene.cluster);
  await expectReady(scene.cluster, '/apis/helm.toolkit.fluxcd.io/v2/namespaces/flux-system/helmreleases/network');
  expect(await state()).toEqual(before);

  await scene.repository.commit(filesOf(network({ values: { cidr: 'later' } })));
  vi.stubEnv('PATH', (await recordingPath(scene.lab.dir, process.env.PATH, ['git', 'kustomize'])).path);
  expect((await run()).steps).toEqual([]);
  await usePrograms();
});
