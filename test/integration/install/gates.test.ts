// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { beforeAll, expect, vi } from 'vitest';
import { withEngine } from '../../../src/install/engine.js';
import { resolveStatus } from '../../../src/spec/diagnosis.js';
import { type ChartServer, startChartServer } from '../../lab/chart-server.js';
import { eventually } from '../../lab/lab.js';
import { pathWith } from '../../lab/programs.js';
import { shopChart, withoutWaiting } from '../../support/charts.js';
import { twoControllers } from '../../support/components.js';
import { child, patched, paths, removing, setting } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: [...twoControllers, 'helm-controller'] });
const waitFor = ['Kustomization/*/*', 'HelmRelease/*/*'];
const good = { GREETING: 'hello', VERSION: '1.0.0' };
const filled = 'postBuild: { substituteFrom: [{ kind: ConfigMap, name: flux-variables }] }';
const manifest = (apiVersion: string, kind: string, name: string, rest: object) =>
  JSON.stringify({ apiVersion, kind, metadata: { name, namespace: 'flux-system' }, ...rest });
const greeting = async () =>
  (await scene.cluster.get('/api/v1/namespaces/flux-system/configmaps/web-settings'))?.data.greeting;
const statusOf = (patterns?: string[]) => {
  const spec = resolveStatus({ kubernetes: { configPath: scene.cluster.kubeconfig }, waitFor: patterns });
  return withEngine((engine) => engine.clusterStatus(spec, { timeout: 60_000 }));
};
let charts: ChartServer;

// Every interval is an hour, so whatever happens here is the run's doing.
beforeAll(async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  charts = await startChartServer(scene.lab.dir);
  await charts.add(shopChart());
  const chart = { chart: 'shop', version: '${VERSION}', sourceRef: { kind: 'HelmRepository', name: 'charts' } };
  await scene.repository.commit({
    'clusters/prod/children.yaml': [
      child('config', './config', filled),
      child('apps', './apps', `${filled}\n  wait: true`),
    ].join('---\n'),
    'config/values.yaml': `${manifest('v1', 'ConfigMap', 'values', { data: { 'values.yaml': 'greeting: ${GREETING}' } })}\n`,
    'config/plain.yaml':
      'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: plain, namespace: default }\ndata:\n  text: a ${GREETING}\n',
    'apps/charts.yaml': manifest('source.toolkit.fluxcd.io/v1', 'HelmRepository', 'charts', {
      spec: { url: charts.url, interval: '1h' },
    }),
    'apps/web.yaml': manifest('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'web', {
      spec: {
        interval: '1h',
        chart: { spec: chart },
        valuesFrom: [{ kind: 'ConfigMap', name: 'values' }],
        values: { persistence: false },
        ...withoutWaiting,
      },
    }),
  });
  return charts.stop;
});

const step = story('a gate judges the change that the run has made');

step('a first run ends once the release is installed', async () => {
  await scene.bootstrap({ variables: good, waitFor });
  expect(await greeting()).toBe('hello');
});

step("a variable reaches a release through another Kustomization's ConfigMap before the run ends", async () => {
  const { steps, warnings } = await scene.bootstrap({ variables: { ...good, GREETING: 'hi' } });
  expect(await greeting()).toBe('hi');
  expect(steps.at(-1)).toEqual({ action: 'reconcile', object: 'HelmRelease flux-system/web' });
  expect(warnings).toEqual([]);
});

step('a variable that breaks a build fails the run at once', async () => {
  const run = scene.bootstrap({ variables: { ...good, GREETING: 'a: [b' }, waitFor, allowPrune: ['*/*/*'] });
  await expect(run).rejects.toThrow(/cannot become ready.*Kustomization flux-system\/config: BuildFailed/s);
});

step("so does one that only spoils a release's values", async () => {
  const run = scene.bootstrap({ variables: { ...good, GREETING: '[b' }, waitFor, allowPrune: ['*/*/*'] });
  await expect(run).rejects.toThrow(/cannot become ready.*HelmRelease flux-system\/web: ValuesError/s);
});

const next = { variables: { ...good, VERSION: '1.0.1' }, waitFor, allowPrune: ['*/*/*'] };

step("a chart version that does not exist fails it with the chart's own error", async () => {
  await expect(scene.bootstrap(next)).rejects.toThrow(
    /cannot become ready.*HelmChart flux-system\/flux-system-web.*version matching '1.0.1'/s,
  );
});

step('once that version is published, the same run passes', async () => {
  await charts.add(shopChart('1.0.1'));
  expect(await scene.bootstrap(next)).toMatchObject({ warnings: [] });
  expect(await greeting()).toBe('hello');
  expect(await statusOf(waitFor)).toMatchObject({ health: 'healthy', attention: [] });
});

step('a patch whose target fits nothing is warned of, and the commit names the cluster', async () => {
  const kustomizationOverride = patched(
    removing('networking.k8s.io/v1', 'NetworkPolicy', 'allow-scraping'),
    setting('Deployment', '/spec/minReadySeconds', 1, 'source-controler'),
  );
  const { warnings } = await scene.bootstrap({ ...next, kustomizationOverride });
  expect(warnings).toEqual(['`kustomizationOverride` has a target that fits no object, in patch 2\n']);
  expect((await scene.repository.log())[0]?.subject).toBe('Update Flux manifests for clusters/prod');
});

step('status shows a suspension and a failing source, which count where they are named', async () => {
  await scene.cluster.patch(paths.root('apps'), { spec: { suspend: true } });
  charts.intercept(() => ({ status: 503 }));
  await scene.cluster.patch(paths.source('charts').replace('gitrepositories', 'helmrepositories'), {
    spec: { interval: '2h' },
  });
  await eventually(async () =>
    expect(await statusOf()).toMatchObject({
      health: 'healthy',
      attention: [{ state: 'suspended' }, { state: 'failed', message: expect.stringContaining('503') }],
    }),
  );
  expect(await statusOf(['HelmRelease/*/web'])).toMatchObject({ health: 'unhealthy' });
});
