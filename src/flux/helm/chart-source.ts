import { posix } from 'node:path';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import type { Moment } from '../controller.js';
import { checkUnderstood } from '../fields.js';
import { helmRepositories, sourceAt } from '../objects.js';
import { urlOf } from '../source/origin.js';
import type { Resolved } from '../source/resolve.js';
import { absent, derived, treeOf, unread } from '../source/resolve.js';
import { entriesBelow, pathWithin, readFile, unpack } from '../source/trees.js';
import { Unrendered } from '../unrendered.js';
import type { Tree } from '../world.js';
import { isUnreadable } from '../world.js';
import type { ChartFiles, Download } from './chart.js';
import { chartInArchive, chartInFolder, idsOfFolder, metadataOf, withValuesFiles } from './chart.js';

/** A chart, before anything is downloaded for it. */
export interface ChartSource {
  /** Equal for equal charts. */
  readonly digest: string;
  /** As `Job.packaging`. */
  readonly packaging?: string | undefined;
  load(): Promise<ChartFiles>;
  /** What helm-controller adds to the chart's version, after a plus sign. */
  buildMetadata?(): Promise<string | undefined>;
}

/** What a HelmChart says, or the template of one in a HelmRelease. */
interface ChartSpec {
  readonly chart: string;
  readonly version: string;
  readonly valuesFiles: readonly string[];
  readonly ignoresMissing: boolean;
  readonly followsRevision: boolean;
}

/** Follows a HelmRelease to its chart, as source-controller would package it. */
export async function resolveChart(release: KubeObject, moment: Moment): Promise<Resolved<ChartSource>> {
  const chartRef = valueAt(release, 'spec', 'chartRef');
  if (!chartRef) return fromSpec(valueAt(release, 'spec', 'chart', 'spec'), release, moment);
  const ref = sourceAt(chartRef, release);
  if (ref.kind === 'HelmChart') {
    const found = await moment.find(ref);
    if (!found) return absent(ref);
    if (isUnreadable(found)) return moment.sources.hidden(ref);
    const resolved = await fromSpec(found.spec, found, moment);
    return derived('', [await moment.sources.fetchedThrough(found), resolved], async () => {
      checkUnderstood(found);
      return resolved.open();
    });
  }
  const source = await moment.sources.resolve(ref);
  return derived('', [source], async () => {
    const load = async (): Promise<ChartFiles> => chartInArchive(await source.open());
    const buildMetadata = async (): Promise<string | undefined> => {
      const found = await moment.find(ref);
      const tree = found && treeOf(await moment.world.sources.open(found, moment.find), describeObject(ref));
      return /:(\w{12})/.exec(tree?.digest ?? '')?.[1];
    };
    // Only a generated artifact can stay the same when its source's edition changes.
    if (ref.kind !== 'ExternalArtifact') return { digest: source.address + source.edition, load, buildMetadata };
    const entries = [...(await entriesBelow(await source.open(), ''))];
    return {
      digest: sha256(JSON.stringify(entries.flatMap(([path, { type, id }]) => (type === 'folder' ? [] : [path, id])))),
      load,
    };
  });
}

async function fromSpec(given: unknown, holder: KubeObject, moment: Moment): Promise<Resolved<ChartSource>> {
  const spec: ChartSpec = {
    chart: textAt(given, 'chart') ?? '',
    version: String(valueAt(given, 'version') || '*'),
    valuesFiles: [textAt(given, 'valuesFile') || [], listAt(given, 'valuesFiles')].flat().map(String),
    ignoresMissing: valueAt(given, 'ignoreMissingValuesFiles') === true,
    followsRevision: textAt(given, 'reconcileStrategy') === 'Revision',
  };
  const ref = sourceAt(valueAt(given, 'sourceRef'), holder);
  if (ref.kind !== helmRepositories.kind) {
    const source = await moment.sources.resolve(ref);
    const download = dependencyDownload(ref.metadata.namespace, moment);
    return derived(spec, [source], async () => packaged(spec, await source.open(), describeObject(ref), download));
  }
  const repository = await moment.find(ref);
  if (!repository) return absent(ref);
  if (isUnreadable(repository)) return unread(ref);
  const load = async (): Promise<ChartFiles> => {
    checkUnderstood(repository);
    const files = await downloadChart(repository, spec.chart, spec.version, moment);
    return withValuesFiles(files, spec, async (path) => files.get(path));
  };
  // A repository of the type `oci` has no status, and any other may serve its index but refuse the chart.
  const part = await moment.sources.fetchedThrough(repository, '', holder);
  const digest = JSON.stringify([spec, part.address]);
  return derived(spec, [part], async () => ({ digest, load }));
}

/** A chart in a Git repository or a bucket: a folder, or an archive. */
async function packaged(spec: ChartSpec, tree: Tree, sourceName: string, download: Download): Promise<ChartSource> {
  const path = pathWithin(spec.chart);
  const archive = await readFile(tree, path);
  const unpacked = archive && (await chartInArchive(await unpack(archive, path)));
  const ids = archive ? [sha256(archive)] : await idsOfFolder(tree, path);
  const valuesIds = await Promise.all(spec.valuesFiles.map(async (file) => (await tree.entry(pathWithin(file)))?.id));
  const { name, version } = metadataOf(
    unpacked?.get('Chart.yaml') ?? (await readFile(tree, posix.join(path, 'Chart.yaml'))),
  );
  return {
    digest: sha256(JSON.stringify([ids, spec.valuesFiles, valuesIds])),
    packaging: spec.followsRevision ? undefined : JSON.stringify([sourceName, spec, name, version]),
    async load() {
      const files = unpacked ?? (await chartInFolder(tree, path, download));
      return withValuesFiles(files, spec, (file) => readFile(tree, file));
    },
  };
}

/** A dependency gets the login of the HelmRepository at its address, if the chart's namespace has one. */
function dependencyDownload(namespace: string | undefined, moment: Moment): Download {
  const plain = (url: string): string => url.replace(/\/+$/, '');
  return async (url, name, version) => {
    if (!/^(https?|oci):\/\//.test(url))
      throw new Unrendered('invalid', `The repository of the dependency ${name} is not a URL`);
    const known = (await moment.list(helmRepositories)).find(
      (each) => each.metadata.namespace === namespace && plain(urlOf(each)) === plain(url),
    );
    const repository = known ?? { ...helmRepositories, metadata: { name: `of ${name}` }, spec: { url } };
    return downloadChart(repository, name, version, moment);
  };
}

async function downloadChart(
  repository: KubeObject,
  name: string,
  version: string,
  { world, find }: Moment,
): Promise<ChartFiles> {
  const fetched = await world.sources.openChart(repository, name, version, find);
  return chartInArchive(treeOf(fetched, `Version ${version} of the chart ${name}`));
}
