import { join } from 'node:path';
import { expect } from 'vitest';
import { connect } from '../../src/cluster/client.js';
import { compare } from '../../src/flux/compare.js';
import { liveCluster, programRenderer } from '../../src/flux/live.js';
import { fetchedSources } from '../../src/flux/source/fetch.js';
import { flatten } from '../../src/flux/tree.js';
import { GitRemotes } from '../../src/git/remotes.js';
import { diff, install } from '../../src/index.js';
import { withEngine } from '../../src/install/engine.js';
import { resolveStatus } from '../../src/spec/diagnosis.js';
import { describeObject } from '../../src/support/kube-object.js';
import { runOperation } from '../../src/support/operation.js';
import type { Manifest } from '../lab/kube-api.js';
import { type Cluster, eventually, startLab } from '../lab/lab.js';
import { publishedCharts } from '../support/charts.js';
import { createCheckout, readerOf } from '../support/checkout.js';
import { asTexts, drawModelCase, sharedRepository } from './model-cases.js';
import { digestOfCase, judge, recordedPlaces } from './model-record.js';
import { awaitAllReady, listObjects, settleAll } from './model-settle.js';

/** A cluster with Flux 2.9's real controllers, on which some generated cases have settled, each in its own namespace. */
export async function startModelCases(seeds: readonly number[], options = {}) {
  const lab = await startLab();
  const [cluster, server, charts, registry] = await Promise.all([
    lab.cluster(),
    lab.gitServer(),
    lab.chartServer(),
    lab.registry(),
  ]);
  await install({
    kubernetes: { configPath: cluster.kubeconfig },
    ...{ version: 'v2.9.4', releaseMirror: process.env.FLUXSTRAP_LAB_RELEASES, cacheDir: join(lab.dir, 'cache') },
    components: ['source-controller', 'kustomize-controller', 'helm-controller'],
    componentsExtra: ['source-watcher'],
    ...options,
  });
  for (const chart of publishedCharts) await registry.pushChart('charts', await charts.add(chart));
  const shared = await server.createRepository('shared', { files: asTexts(sharedRepository.v1) });
  await shared.tag('v1');
  await shared.commit({ 'lib/two.yaml': null });
  await shared.tag('v2');

  const places = { git: shared.url.replace('shared.git', ''), charts: charts.url, registry: registry.host };
  const cases = [];
  for (const seed of seeds) {
    const drawn = drawModelCase(seed, places);
    const repository = await server.createRepository(drawn.namespace, { files: drawn.before });
    await repository.createBranch('next');
    const dropped = Object.keys(drawn.before).map((path) => [path, null]);
    await repository.commit(
      { ...Object.fromEntries(dropped), ...drawn.after, 'README.md': 'Next' },
      { branch: 'next' },
    );
    await cluster.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: drawn.namespace } }, ...drawn.start]);
    const own = (objects: readonly Manifest[]) =>
      objects.filter(
        ({ kind, metadata }) =>
          (kind === 'Namespace' ? metadata.name : metadata.namespace)?.replace(/-home$/, '') === drawn.namespace,
      );
    cases.push({ ...drawn, seed, repository, own });
  }
  await awaitAllReady(cluster);
  const settled = await listObjects(cluster);
  for (const { byHand, own } of cases) {
    const find = (kind: string, name: string) =>
      own(settled).find((each) => each.kind === kind && each.metadata.name === name);
    await cluster.apply(
      byHand.flatMap((make) => make(find) ?? []),
      { fieldManager: 'kubectl-annotate' },
    );
  }
  return { lab, cluster, places, cases };
}

/** Forecasts each case's commit, as an admin and with a reader's `diff`, makes it, and holds what goes against both. */
export async function tryModelCases(seeds: readonly number[]) {
  const { lab, cluster, places, cases } = await startModelCases(seeds);
  try {
    await expectAllCurrent(cluster);
    const before = await listObjects(cluster);
    const forecasts = await forecastAll(
      cluster,
      cases.map(({ repository }) => repository.url),
      join(lab.dir, 'cache'),
    );
    const [reader, diffs] = [await readerOf(cluster), []];
    for (const { repository } of cases) {
      const { directory } = await createCheckout(lab.dir, repository);
      const options = { directory, base: 'main', head: 'origin/next', cacheDir: join(lab.dir, 'cache') };
      diffs.push((await diff({ ...options, kubernetes: { configPath: reader } })).clusters[0]);
    }
    for (const { repository } of cases) await repository.git('update-ref', 'refs/heads/main', 'refs/heads/next');
    await settleAll(cluster);
    const after = await listObjects(cluster);
    const staying = new Set(after.map(({ metadata }) => metadata.uid));
    const failuresIn = (objects: Manifest[]) =>
      objects.flatMap(
        ({ metadata, status }) =>
          status?.conditions
            ?.filter((each) => each.type === 'Ready' && each.status !== 'True')
            .map((each) => `${metadata.name}: ${each.message}`) ?? [],
      );
    return cases.map(({ seed, edits, own }, index) => {
      const objects = own(before).filter((each) => !isBookkeeping(each));
      const gone = objects
        .filter((each) => !staying.has(each.metadata.uid) && each.kind !== 'ExternalArtifact')
        .map(describeObject);
      const text = Object.keys(places).reduce(
        (all, key) => all.replaceAll(places[key], recordedPlaces[key]),
        JSON.stringify(objects.map(reduced)),
      );
      const record = { seed, digest: digestOfCase(seed), objects: JSON.parse(text), gone };
      const failing = { before: failuresIn(own(before)), after: failuresIn(own(after)) };
      return { seed, edits, ...judge(forecasts[index], gone), diff: judge(diffs[index], gone), failing, record };
    });
  } finally {
    await lab.stop();
  }
}

/** The cases have every kind of chain, so this shows that waits and `status` can read the real controllers' statuses. */
function expectAllCurrent(cluster: Cluster) {
  const spec = resolveStatus({ kubernetes: { configPath: cluster.kubeconfig } });
  return eventually(async () => {
    const { tree } = await withEngine((engine) => engine.clusterStatus(spec, { timeout: 60_000 }));
    expect(tree).not.toEqual([]);
    const unready = flatten(tree).filter(({ state }) => !['ready', 'suspended'].includes(state));
    expect(unready.map(({ ref, message }) => `${describeObject(ref)}: ${message}`)).toEqual([]);
  });
}

function forecastAll(cluster: Cluster, urls: readonly string[], cacheDir: string) {
  return runOperation({ timeout: 600_000 }, async (operation) => {
    const remotes = new GitRemotes();
    const sources = fetchedSources({ operation, cacheDir, connectGit: (remote) => remotes.branch(remote, {}) });
    const state = liveCluster(await connect({ configPath: cluster.kubeconfig }, operation));
    const [base, renderer] = [
      { sources, cluster: state, roots: [], hasStrictVariables: true },
      programRenderer(operation),
    ];
    const forecast = (url: string) => {
      const next = {
        ...sources,
        editionOf: ({ spec }) => (spec.url === url ? 'next' : ''),
        open: (source, find) =>
          sources.open(
            source.spec.url === url ? { ...source, spec: { ...source.spec, ref: { branch: 'next' } } } : source,
            find,
          ),
      };
      return compare(base, { ...base, sources: next }, renderer);
    };
    return Promise.all(urls.map(forecast)).finally(() => remotes.close());
  });
}

/** Helm's own records, and the HelmCharts that helm-controller makes, hold nothing of the user's. */
function isBookkeeping({ kind, type, metadata }: Manifest) {
  return type === 'helm.sh/release.v1' || (kind === 'HelmChart' && metadata.name !== 'chart');
}

/** An object without what changes from run to run, or what the model does not read. */
function reduced({ metadata, status = {}, ...rest }: Manifest) {
  const { name, namespace, labels, annotations, ownerReferences, uid } = metadata;
  const { inventory, history, storageNamespace, conditions } = status;
  const isRelevant = ({ fieldsV1 }) => JSON.stringify(fieldsV1).includes('resource-policy');
  const { 'reconcile.fluxcd.io/requestedAt': _, ...kept } = annotations ?? {};
  const isOwner = rest.kind === 'StatefulSet';
  return {
    ...rest,
    metadata: {
      name,
      namespace,
      labels,
      annotations: kept,
      ownerReferences,
      uid: isOwner ? uid : undefined,
      managedFields: metadata.managedFields?.filter(isRelevant),
    },
    status: {
      ...{ inventory, storageNamespace },
      history: history?.slice(0, 1).map(({ name, namespace, chartName, chartVersion, version }) => ({
        name,
        namespace,
        chartName,
        chartVersion,
        version,
      })),
      conditions: conditions
        ?.filter(({ type }) => type === 'Ready')
        .map(({ type, status, reason }) => ({ type, status, reason })),
    },
  };
}
