import { createHash } from 'node:crypto';
import { load } from 'js-yaml';
import maxSatisfying from 'semver/ranges/max-satisfying.js';
import type { KubeApi, Manifest } from '../kube-api.js';
import { Failure, FluxObject, failingAs, helmCharts, helmRepositories } from './flux-object.js';
import { readSecret, type SourceKind } from './source.js';

/** These two only report. A HelmRelease's turn has the real helm download the chart. */

type Index = { entries?: Record<string, { version: string }[]> };

/** By revision. */
const indexes = new Map<string, Index>();

export const helmRepository: SourceKind = {
  collection: helmRepositories,
  noun: 'revision',
  async fetch(api, _, source) {
    const { username, password } = await readSecret(api, source, 'secretRef');
    const download = async (url: string): Promise<string> => {
      if (!url.startsWith('http://127.0.0.1')) throw new Error('the stand-in reaches only loopback');
      const headers = username ? { authorization: `Basic ${btoa(`${username}:${password}`)}` } : undefined;
      const reply = await fetch(url, { headers });
      if (!reply.ok) throw new Error(`failed to fetch ${url} : ${reply.status} ${reply.statusText}`);
      return reply.text();
    };
    const prefix = 'failed to fetch Helm repository index: ';
    const text = await failingAs('Failed', download(`${source.spec.url}/index.yaml`), prefix);
    const revision = `sha256:${createHash('sha256').update(text).digest('hex')}`;
    indexes.set(revision, load(text) as Index);
    return { revision, digest: revision };
  },
};

export const helmChart: SourceKind = {
  collection: helmCharts,
  noun: 'version',
  async fetch(api, _, { metadata, spec }, status) {
    const repository = await FluxObject.load(api, helmRepositories.at(`${metadata.namespace}/${spec.sourceRef.name}`));
    const index = repository?.status.artifact?.revision;
    if (!index) throw new Failure('NoSourceArtifact', `no artifact available for source '${spec.sourceRef.name}'`);
    status.observedSourceArtifactRevision = index;
    const versions = indexes.get(index)?.entries?.[spec.chart]?.map(({ version }) => version) ?? [];
    const revision = maxSatisfying(versions, spec.version);
    if (revision) return { revision, digest: `sha256:${createHash('sha256').update(revision).digest('hex')}` };
    const cause = `no '${spec.chart}' chart with version matching '${spec.version}' found`;
    throw new Failure('InvalidChartReference', `invalid chart reference: failed to get chart version: ${cause}`);
  },
};

/** Keeps the HelmChart of a release that reads a HelmRepository. Returns it once source-controller has judged it. */
export async function chartOf(api: KubeApi, release: Manifest): Promise<FluxObject | undefined> {
  const { chart, version = '*', sourceRef } = release.spec.chart.spec;
  const metadata = chartMetadataOf(release);
  const spec = {
    chart,
    version,
    interval: release.spec.interval,
    sourceRef: { kind: sourceRef.kind, name: sourceRef.name },
  };
  const paths = helmCharts.at(`${metadata.namespace}/${metadata.name}`);
  const found = await FluxObject.load(api, paths);
  if (!found)
    await api.applyAs('helm-controller', {
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind: 'HelmChart',
      metadata,
      spec,
    });
  else if (found.manifest.spec.chart !== chart || found.manifest.spec.version !== version)
    await api.patch(paths[0] ?? '', { spec });
  else if (found.status.observedGeneration === found.manifest.metadata.generation) return found;
  return undefined;
}

export function chartMetadataOf({ metadata, spec }: Manifest): { name: string; namespace: string } {
  const namespace = spec.chart?.spec?.sourceRef?.namespace ?? metadata.namespace;
  return { name: `${metadata.namespace}-${metadata.name}`, namespace };
}
