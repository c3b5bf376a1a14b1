// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { cacheChart, prefixed, shopChart, withoutWaiting } from '../support/charts.js';
import type { Kit } from './model-cases.js';

/** A HelmRelease, with a chart from one kind of source and values from one kind of place. */
export function helm(kit: Kit) {
  const { namespace, files, object, random, drop, byHand } = kit;
  const values = { extras: ['a', 'b'], keep: random.chance(0.15), ...(random.chance(0.2) && { child: './nested' }) };
  const spec = { interval: '1h', ...structuredClone(withoutWaiting), values };
  files['apps/release.yaml'] = object('HelmRelease', 'shop', { spec }, 'helm.toolkit.fluxcd.io/v2');
  for (const path of ['nested/top', 'nested/inner/low'])
    files[`${path}.yaml`] = object('ConfigMap', path.replaceAll('/', '-'));
  const chartEdits = random.pick([fromGit, fromGit, fromRepository, fromRepository, fromArtifact])(kit, spec);
  if (random.chance(0.15)) {
    const annotations = { 'helm.sh/resource-policy': 'keep' };
    byHand.push(
      (find) =>
        find('PersistentVolumeClaim', 'shop-data') && {
          apiVersion: 'v1',
          kind: 'PersistentVolumeClaim',
          metadata: { name: 'shop-data', namespace, annotations },
        },
    );
  }

  const setPersistence = random.pick([
    () => (on: boolean) => Object.assign(values, { persistence: on }),
    () => {
      Object.assign(values, { persistence: '${keep}' });
      return (on: boolean) =>
        Object.assign(files['cluster/vars.yaml'].data, { keep: on ? 'true' : random.pick(['false', 'no', 'off']) });
    },
    () => {
      spec.valuesFrom = [{ kind: 'ConfigMap', name: 'values' }];
      return (on: boolean) =>
        Object.assign(files, {
          'apps/values.yaml': object('ConfigMap', 'values', { data: { 'values.yaml': `persistence: ${on}` } }),
        });
    },
    () => {
      spec.valuesFrom = [{ kind: 'Secret', name: 'switch', valuesKey: 'on', targetPath: 'persistence' }];
      return (on: boolean) =>
        Object.assign(files, { 'cluster/switch.yaml': object('Secret', 'switch', { stringData: { on: String(on) } }) });
    },
    () => {
      spec.valuesFrom = [{ kind: 'ConfigMap', name: 'made' }];
      files['apps/names.yaml'] = {
        nameReference: [
          { kind: 'ConfigMap', version: 'v1', fieldSpecs: [{ kind: 'HelmRelease', path: 'spec/valuesFrom/name' }] },
        ],
      };
      return (on: boolean) => Object.assign(files, { 'apps/made.txt': `persistence: ${on}` });
    },
  ])();
  setPersistence(true);
  const listResources = () => {
    if (!files['apps/made.txt']) return;
    const resources = Object.keys(files).flatMap(
      (path) => /^apps\/((?!names|kustomization).*\.yaml)$/.exec(path)?.[1] ?? [],
    );
    const configMapGenerator = [{ name: 'made', namespace, files: ['values.yaml=made.txt'] }];
    files['apps/kustomization.yaml'] = { resources, configMapGenerator, configurations: ['names.yaml'] };
  };
  // The list must follow what other features and edits add and drop.
  Object.defineProperty(files, 'complete', { value: listResources });
  const patch = (body: object) => () =>
    Object.assign(spec, {
      postRenderers: [
        { kustomize: { patches: [{ target: { kind: 'ConfigMap', name: 'shop-a' }, patch: JSON.stringify(body) }] } },
      ],
    });
  return {
    ...chartEdits,
    'no persistence': () => setPersistence(false),
    'no persistence, again': () => setPersistence(false),
    'another greeting': () => Object.assign(values, { greeting: 'hi' }),
    'other extras': () => Object.assign(values, { extras: random.pick([['a'], ['b', 'c'], ['a', 'b', 'c']]) }),
    'no subchart': () => Object.assign(values, { cache: random.pick([{ enabled: false }, { persistence: false }]) }),
    'another child': () =>
      Object.assign(values, { child: values.child ? random.pick(['./nested/inner', '']) : './nested' }),
    'a patch that deletes': patch({ $patch: 'delete', apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'any' } }),
    'a patch that renames': patch([{ op: 'replace', path: '/metadata/name', value: 'shop-renamed' }]),
    'another identity': () =>
      Object.assign(
        spec,
        random.pick([
          { releaseName: 'market' },
          { releaseName: 'shop' },
          { targetNamespace: namespace },
          { storageNamespace: 'default', releaseName: namespace },
        ]),
      ),
    'drop the release': () => drop('apps/release.yaml'),
  };
}

function fromGit({ files, places, random, fleet, drop }: Kit, spec) {
  const isLocal = random.chance();
  const dependency = {
    name: 'cache',
    version: isLocal ? '*' : '1.x',
    condition: 'cache.enabled',
    repository: isLocal ? 'file://../cache' : places.charts,
  };
  Object.assign(files, prefixed('charts/shop', shopChart()), isLocal && prefixed('charts/cache', cacheChart('1.0.0')));
  const metadata = { apiVersion: 'v2', name: 'shop', version: '1.0.0', dependencies: [dependency] };
  files['charts/shop/Chart.yaml'] = metadata;
  const chart = {
    chart: './charts/shop',
    sourceRef: fleet,
    reconcileStrategy: random.pick(['Revision', 'ChartVersion']),
  };
  spec.chart = { spec: chart };
  const bump = () => random.chance(0.7) && Object.assign(metadata, { version: '1.0.1' });
  return {
    'a template less': () => drop('charts/shop/templates/legacy.yaml') && bump(),
    'other defaults': () =>
      Object.assign(files, { 'charts/shop/values.yaml': 'persistence: false\ncache: {enabled: false}' }) && bump(),
    'another subchart': () =>
      (isLocal
        ? Object.assign(files, prefixed('charts/cache', cacheChart('2.0.0')))
        : Object.assign(dependency, { version: '2.x' })) && bump(),
    'an ignored template': () => Object.assign(files, { 'charts/shop/.helmignore': 'legacy.yaml' }) && bump(),
    'a values file': () =>
      Object.assign(chart, { valuesFiles: ['charts/shop/values.yaml', './charts/shop/small.yaml'] }),
    'another chart name': () => Object.assign(metadata, { name: 'store' }),
  };
}

function fromRepository({ files, source, places, random }: Kit, spec) {
  const address = random.pick([
    { url: places.charts },
    { url: `oci://${places.registry}/charts`, type: 'oci', insecure: true },
  ]);
  files['cluster/charts.yaml'] = source('HelmRepository', 'charts', address);
  const chart = {
    chart: 'shop',
    version: random.pick(['1.0.0', '~1.0']),
    sourceRef: { kind: 'HelmRepository', name: 'charts' },
  };
  const usesRef = random.chance(0.2);
  if (usesRef)
    files['cluster/chart.yaml'] = {
      ...source('HelmChart', 'chart', {}),
      spec: Object.assign(chart, { interval: '1h' }),
    };
  Object.assign(spec, usesRef ? { chartRef: { kind: 'HelmChart', name: 'chart' } } : { chart: { spec: chart } });
  const rename = () => Object.assign(chart, { chart: 'store', version: '1.0.0' });
  return {
    'another version': () => Object.assign(chart, { version: random.pick(['1.0.1', '1.1.0', '2.0.0']) }),
    'another range': () => Object.assign(chart, { version: random.pick(['1.x', '>=1.0.0', '<1.1', '*']) }),
    'a values file': () => Object.assign(chart, { valuesFiles: ['small.yaml'] }),
    'another chart': rename,
    'another chart, in place': () =>
      rename() && Object.assign(spec.upgrade, { chartNameChangeStrategy: 'InPlaceUpdate' }),
  };
}

function fromArtifact({ files, object, source, places, random, fleet, drop }: Kit, spec) {
  if (random.chance(0.4)) {
    Object.assign(files, prefixed('charts/shop', shopChart()));
    const artifacts = [{ name: 'chart', copy: [{ from: '@repo/charts/shop/', to: '@artifact/' }] }];
    files['cluster/cutter.yaml'] = object(
      'ArtifactGenerator',
      'cutter',
      { spec: { sources: [{ alias: 'repo', ...fleet }], artifacts } },
      'source.extensions.fluxcd.io/v1beta1',
    );
    spec.chartRef = { kind: 'ExternalArtifact', name: 'chart' };
    const merge = { from: '@repo/charts/shop/small.yaml', to: '@artifact/shop/values.yaml', strategy: 'Merge' };
    return {
      'a template less': () => drop('charts/shop/templates/legacy.yaml'),
      'merged values': () => artifacts[0].copy.push(merge),
    };
  }
  const layerSelector = {
    mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip',
    operation: random.pick(['copy', 'extract']),
  };
  const artifact = source('OCIRepository', 'chart', {
    url: `oci://${places.registry}/charts/shop`,
    insecure: true,
    ref: { tag: '1.0.0' },
    layerSelector,
  });
  files['cluster/chart.yaml'] = artifact;
  spec.chartRef = { kind: 'OCIRepository', name: 'chart' };
  return {
    'another tag': () =>
      Object.assign(artifact.spec, { ref: random.pick([{ tag: '1.0.1' }, { tag: '2.0.0' }, { semver: '1.x' }]) }),
    'another artifact': () =>
      Object.assign(artifact.spec, { url: `oci://${places.registry}/charts/store`, ref: { tag: '1.0.0' } }),
  };
}
