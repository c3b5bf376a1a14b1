import { expect } from 'vitest';
import { compare } from '../../../src/flux/compare.js';
import { targetOf } from '../../../src/flux/helm/release.js';
import { programRenderer } from '../../../src/flux/live.js';
import { memoryCluster, memorySources } from '../../../src/flux/memory.js';
import { isApplier, ownerLabels } from '../../../src/flux/objects.js';
import { Simulation } from '../../../src/flux/simulate.js';
import { describeObject, objectId, versionOf } from '../../../src/support/kube-object.js';
import { runOperation } from '../../../src/support/operation.js';

/** Small repositories, and the clusters that Flux makes of them, held in memory. */

export const url = 'https://git.invalid/fleet';
export const yaml = (...objects) => objects.map((object) => `---\n${JSON.stringify(object)}\n`).join('');

export const object = (kind, name, { namespace = 'default', annotations = undefined, ...rest } = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, ...(kind !== 'Namespace' && { namespace }), ...(annotations && { annotations }) },
  ...rest,
});
export const configMap = (name, more = {}) => object('ConfigMap', name, more);

export const kustomization = (name, path, spec = {}) => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name, namespace: 'flux-system' },
  spec: { path, prune: true, sourceRef: { kind: 'GitRepository', name: 'fleet' }, ...spec },
});

export const gitRepository = (spec = {}, name = 'fleet') => ({
  apiVersion: 'source.toolkit.fluxcd.io/v1',
  kind: 'GitRepository',
  metadata: { name, namespace: 'flux-system' },
  spec: { url, ref: { branch: 'main' }, ...spec },
});

export const inventory = (...objects) => ({
  inventory: { entries: objects.map((each) => ({ id: objectId(each), v: versionOf(each) })) },
});

const root = kustomization('root', './cluster');
const withoutNulls = (files) => Object.fromEntries(Object.entries(files).filter(([, text]) => text !== null));
const syncedCommit = '5'.repeat(40);
const sourcesOf = (files, others) =>
  memorySources([{ url, ref: 'refs/heads/main', files: withoutNulls(files) }, ...others]);

/** What each controller adds to the objects that it applies. */
function marksOf(applier, { metadata }) {
  const { name, namespace } = applier.kind === 'HelmRelease' ? targetOf(applier) : applier.metadata;
  if (applier.kind !== 'HelmRelease')
    return { labels: { ...metadata.labels, [ownerLabels[0]]: name, [ownerLabels[1]]: namespace } };
  const owned = Object.fromEntries(Object.keys(metadata.annotations ?? {}).map((key) => [`f:${key}`, {}]));
  return {
    annotations: {
      ...metadata.annotations,
      'meta.helm.sh/release-name': name,
      'meta.helm.sh/release-namespace': namespace,
    },
    managedFields: [{ manager: 'helm-controller', fieldsV1: { 'f:metadata': { 'f:annotations': owned } } }],
  };
}

/** The objects of a cluster that had `given`, once Flux has applied `sources` to it. They are keyed by `Kind name`. */
async function synced(sources, given, renderer) {
  const objects = new Map([root, gitRepository(), ...given].map((each) => [objectId(each), structuredClone(each)]));
  for (const applier of objects.values()) {
    applier.metadata.uid = objectId(applier);
    if (!isApplier(applier) || applier.status) continue;
    const simulation = new Simulation({ sources, cluster: memoryCluster([...objects.values()]), roots: [] });
    const job = await (await simulation.inputsOf(applier)).prepare().catch(() => undefined);
    const applied = (await job?.render(renderer).catch(() => undefined))?.objects ?? [];
    const chart = job?.chartName && {
      ...targetOf(applier),
      chartName: await job.chartName(),
      chartVersion: '1.0.0',
      version: 1,
    };
    applier.status = {
      ...inventory(...applied),
      lastAppliedRevision: `main@sha1:${syncedCommit}`,
      history: chart && [chart],
    };
    for (const each of applied)
      objects.set(
        objectId(each),
        structuredClone({ ...each, metadata: { ...each.metadata, ...marksOf(applier, each) } }),
      );
  }
  return Object.fromEntries([...objects.values()].map((each) => [`${each.kind} ${each.metadata.name}`, each]));
}

/**
 * Compares a synced cluster with the same after a `commit` to its files, or with other `head` fields. `edit` changes the
 * live objects first, and `behind` gives files that Git has and the cluster has yet to sync. `others` are the revisions of
 * further sources, `helm` replaces that program, and `view` limits what may be read of the cluster.
 */
export function comparisonOf({
  files,
  commit = undefined,
  behind = {},
  given = [],
  others = [],
  edit = (_live) => {},
  helm = undefined,
  view = (cluster) => cluster,
  ...head
}) {
  return runOperation({ timeout: 60_000 }, async (operation) => {
    const real = programRenderer(operation);
    const live = await synced(sourcesOf(files, others), given, real);
    edit(live);
    const [builds, templates]: string[][] = [[], []];
    const renderer = {
      kustomize: (source, folder) => builds.push(folder) && real.kustomize(source, folder),
      helm: (request) => templates.push(request.releaseName) && (helm ?? real.helm)(request),
      results: new Map(),
    };
    const history = [...others, { url, ref: syncedCommit, files: withoutNulls(files) }];
    const base = {
      sources: sourcesOf({ ...files, ...behind }, history),
      cluster: view(memoryCluster(Object.values(live))),
      roots: [live['Kustomization root']],
    };
    const sources = commit ? sourcesOf({ ...files, ...behind, ...commit }, history) : base.sources;
    const found = await compare(base, { ...base, sources, ...head }, renderer);
    const name = (each) => describeObject(each).replace(/ \S+\//, ' ');
    const deletions = (list) => list.map((each) => `${name(each.object)} < ${name(each.cause)}`);
    const obstacles = (list) => list.map((each) => `${each.applier.metadata.name}: ${each.reason.summary}`);
    const lines = {
      deletions: deletions(found.deletions),
      postponed: deletions(found.postponed),
      unknown: obstacles(found.unknown),
      broken: obstacles(found.broken),
    };
    return {
      found,
      builds,
      templates,
      told: Object.fromEntries(Object.entries(lines).filter(([, list]) => list.length > 0)),
    };
  });
}

/** For `test.each`, with rows of a name, a change and what is to be told of it. */
export const checking = (files) => async (_name, change, expected) =>
  expect((await comparisonOf({ files, ...change })).told).toEqual(expected);

/** A value as SOPS writes it. Its data is as long as the plaintext. */
export const sealed = (length: number, salt = 'a') =>
  `ENC[AES256_GCM,data:${Buffer.alloc(length, salt).toString('base64')},iv:${salt},tag:${salt},type:str]`;
