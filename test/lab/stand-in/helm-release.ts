import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreAbsent, type KubeApi, type Manifest } from '../kube-api.js';
import { parseManifests } from '../manifests.js';
import { outputOf } from '../processes.js';
import { artifactFolder } from './fetch.js';
import {
  Failure,
  FluxObject,
  failingAs,
  helmCharts,
  helmReleases,
  helmRepositories,
  milliseconds,
  timestamp,
} from './flux-object.js';
import { chartMetadataOf, chartOf } from './helm-sources.js';
import { entryFor } from './inventory.js';
import type { Work } from './queue.js';
import { artifactKinds, artifactOf, keyOfSource, type SourceRef } from './source-kinds.js';
import type { StandInSettings } from './start.js';

const chartPending = 'HelmChart is not ready: latest generation of object has not been reconciled';

export function chartSourceOf({ spec }: Manifest): SourceRef | undefined {
  return spec?.chartRef ?? spec?.chart?.spec?.sourceRef;
}

/** The turns of helm-controller. The real helm does the work, so its rules for deleting apply. */
export function releaseReconciler(api: KubeApi, settings: StandInSettings): Work {
  const lastInputs = new Map<string, string>();
  // After a failed upgrade it gives up, until the inputs change or its count of failures is reset.
  const givenUp = new Map<string, { attempt: string; failure: unknown }>();
  const account = [
    '--kube-as-user=system:serviceaccount:flux-system:helm-controller',
    '--kube-as-group=system:masters',
  ];
  const helm = (args: string[], input?: string): Promise<string> =>
    outputOf(settings.helm, [...args, ...account], {
      input,
      env: { HOME: settings.dir, KUBECONFIG: settings.kubeconfig },
    });

  const uninstall = async ({ status }: FluxObject): Promise<void> => {
    const [latest] = status.history ?? [];
    if (latest) await helm(['uninstall', latest.name, `--namespace=${latest.namespace}`, '--ignore-not-found']);
    status.history = null;
  };

  const release = async (object: FluxObject, ref: SourceRef): Promise<void> => {
    const { manifest, status } = object;
    const { metadata, spec } = manifest;
    const chart = await locateChart(api, settings, manifest, ref);
    const [{ name: chartName, version: chartVersion }] = parseManifests(
      await failingAs('SourceNotReady', helm(['show', 'chart', ...chart])),
    ) as [Manifest];
    const name = spec.releaseName ?? [spec.targetNamespace, metadata.name].filter(Boolean).join('-');
    const namespace = spec.targetNamespace ?? metadata.namespace;
    const values = JSON.stringify(await valuesOf(api, manifest));
    const followsFiles = spec.chartRef || spec.chart.spec.reconcileStrategy === 'Revision';
    const input = JSON.stringify([name, namespace, chartName, chartVersion, followsFiles && chart, values]);
    if (lastInputs.get(metadata.uid) === input) return;
    const attempt = input + metadata.annotations?.['reconcile.fluxcd.io/resetAt'];
    if (givenUp.get(metadata.uid)?.attempt === attempt) throw givenUp.get(metadata.uid).failure;
    givenUp.delete(metadata.uid);
    lastInputs.delete(metadata.uid);

    const [latest] = status.history ?? [];
    if (latest && (latest.name !== name || latest.namespace !== namespace || latest.chartName !== chartName))
      await failingAs('UninstallFailed', uninstall(object));
    const args = ['upgrade', '--install', name, ...chart, `--namespace=${namespace}`, '--values=-', '--output=json'];
    const output = failingAs(status.history ? 'UpgradeFailed' : 'InstallFailed', helm(args, values));
    if (status.history) output.catch((failure) => givenUp.set(metadata.uid, { attempt, failure }));
    const result = JSON.parse(await output);
    const labels = {
      'helm.toolkit.fluxcd.io/name': metadata.name,
      'helm.toolkit.fluxcd.io/namespace': metadata.namespace,
    };
    const entries = parseManifests(result.manifest ?? '').map(async (each) => {
      const placed = { ...each, metadata: { namespace, ...each.metadata } };
      const path = await api.pathOf(placed);
      await api.patch(path, { metadata: { labels } }).catch(ignoreAbsent);
      return entryFor(/\/namespaces\/[^/]+\//.test(path) ? placed : each);
    });
    const times = { firstDeployed: timestamp(), lastDeployed: timestamp(), digest: '', configDigest: '' };
    status.history = [
      { name, namespace, chartName, chartVersion, version: result.version, status: 'deployed', ...times },
    ];
    status.inventory = { entries: await Promise.all(entries) };
    status.storageNamespace = spec.storageNamespace ?? metadata.namespace;
    lastInputs.set(metadata.uid, input);
  };

  return async (key) => {
    const object = await FluxObject.load(api, helmReleases.at(key));
    if (!object) return undefined;
    const { metadata, spec } = object.manifest;
    if (metadata.deletionTimestamp) {
      if (!object.status.history) return undefined;
      if (!spec.suspend) await uninstall(object);
      const chart = chartMetadataOf(object.manifest);
      if (!spec.suspend) await api.delete(helmCharts.at(`${chart.namespace}/${chart.name}`)[0] ?? '');
      return void (await object.setFinalizer(false));
    }
    // A test that gives a HelmRelease no source plays its controller itself.
    const ref = chartSourceOf(object.manifest);
    const sources = ref?.kind === 'HelmRepository' ? helmRepositories : artifactKinds[ref?.kind ?? ''];
    if (!ref || !sources || !(await FluxObject.load(api, sources.at(keyOfSource(ref, object.manifest)))))
      return undefined;

    if (!spec.suspend) {
      await release(object, ref).then(
        () => object.mark('Ready', 'True', 'UpgradeSucceeded', 'Helm upgrade succeeded'),
        (error) => {
          if (!(error instanceof Failure)) throw error;
          object.mark('Ready', 'False', error.reason, error.message);
        },
      );
      if (object.status.history && !object.hasFinalizer) await object.setFinalizer(true).catch(ignoreAbsent);
    }
    await object.finish({ hasObserved: true });
    const ready = object.condition('Ready');
    // Flux soon tries again for a chart or for values, which another object may be about to make.
    return ready?.message === chartPending || ready?.reason === 'ValuesError' ? 1000 : milliseconds(spec.interval);
  };
}

/** The arguments that name the chart to helm. */
async function locateChart(
  api: KubeApi,
  settings: StandInSettings,
  release: Manifest,
  ref: SourceRef,
): Promise<string[]> {
  const { chart, version = '*' } = release.spec.chart?.spec ?? {};
  if (ref.kind === 'HelmRepository') {
    const { url, type } =
      (await FluxObject.load(api, helmRepositories.at(keyOfSource(ref, release))))?.manifest.spec ?? {};
    const made = type === 'oci' ? undefined : await chartOf(api, release);
    const stalled = made?.condition('Stalled');
    if (type !== 'oci' && (!made || stalled))
      throw new Failure('SourceNotReady', stalled ? `HelmChart is not ready: ${stalled.message}` : chartPending);
    if (!url.startsWith('http://127.0.0.1')) throw new Failure('SourceNotReady', 'the stand-in reaches only loopback');
    return [chart, `--repo=${url}`, `--version=${made?.status.artifact?.revision ?? version}`];
  }
  const folder = artifactFolder(settings, (await artifactOf(api, ref, release)).digest);
  return [join(folder, chart ?? (await readdir(folder))[0])];
}

/** From ConfigMaps and `spec.values`. Only the top keys are merged. */
async function valuesOf(api: KubeApi, { metadata, spec }: Manifest): Promise<object> {
  const values = {};
  for (const { name, valuesKey = 'values.yaml', optional } of spec.valuesFrom ?? []) {
    const source = await api.get(`/api/v1/namespaces/${metadata.namespace}/configmaps/${name}`);
    const complaint = `could not resolve ConfigMap chart values reference '${name}'`;
    if (!source && !optional) throw new Failure('ValuesError', complaint);
    const read = async (): Promise<Manifest[]> => parseManifests(source?.data?.[valuesKey] ?? '');
    Object.assign(values, ...(await failingAs('ValuesError', read(), `${complaint}: error converting YAML to JSON: `)));
  }
  return { ...values, ...spec.values };
}
