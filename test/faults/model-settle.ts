import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ignoreAbsent, type Manifest } from '../lab/kube-api.js';
import type { Cluster } from '../lab/lab.js';

/** In the order in which a change passes through them. */
const fluxKinds = {
  GitRepository: 'source.toolkit.fluxcd.io/v1/gitrepositories',
  OCIRepository: 'source.toolkit.fluxcd.io/v1/ocirepositories',
  HelmRepository: 'source.toolkit.fluxcd.io/v1/helmrepositories',
  ArtifactGenerator: 'source.extensions.fluxcd.io/v1beta1/artifactgenerators',
  Kustomization: 'kustomize.toolkit.fluxcd.io/v1/kustomizations',
  HelmChart: 'source.toolkit.fluxcd.io/v1/helmcharts',
  HelmRelease: 'helm.toolkit.fluxcd.io/v2/helmreleases',
};
const allKinds = {
  ...fluxKinds,
  ExternalArtifact: 'source.toolkit.fluxcd.io/v1/externalartifacts',
  Namespace: 'v1/namespaces',
  ConfigMap: 'v1/configmaps',
  Secret: 'v1/secrets',
  PersistentVolumeClaim: 'v1/persistentvolumeclaims',
  StatefulSet: 'apps/v1/statefulsets',
};

function pathOf(kind: string, { namespace, name } = {} as Manifest['metadata']) {
  const [, apiVersion, plural] = /^(.*)\/(\w+)$/.exec(allKinds[kind]);
  return [apiVersion === 'v1' ? '/api' : '/apis', apiVersion, namespace && `namespaces/${namespace}`, plural, name]
    .filter(Boolean)
    .join('/');
}

/** The objects of the kinds that the generated cases have, in all namespaces. */
export async function listObjects(cluster: Cluster, kinds = Object.keys(allKinds)): Promise<Manifest[]> {
  const lists = kinds.map(async (kind) =>
    (await cluster.list(pathOf(kind))).map((each) => ({
      ...each,
      apiVersion: allKinds[kind].replace(/\/\w+$/, ''),
      kind,
    })),
  );
  return (await Promise.all(lists)).flat();
}

/** Gives every Flux object a turn, Helm's and the generators' too, until a whole round changes nothing in its namespace. */
export async function settleAll(cluster: Cluster) {
  const stateOf = ({ metadata: { uid, generation, resourceVersion }, status }: Manifest) =>
    JSON.stringify([
      uid,
      generation ?? resourceVersion,
      status?.artifact?.digest,
      status?.lastAppliedRevision,
      status?.history?.[0]?.version,
    ]);
  let before = await listObjects(cluster);
  let isDue = (_object: Manifest) => true;
  for (let round = 1; round <= 15; round++) {
    for (const kind of Object.keys(fluxKinds)) await giveTurns(cluster, kind, isDue);
    await until(cluster, 'deletions have ended', async () =>
      (await listObjects(cluster)).filter(({ metadata }) => metadata.deletionTimestamp),
    );
    const after = await listObjects(cluster);
    const [was, now] = [before, after].map((objects) => new Set(objects.map(stateOf)));
    const changed = [
      ...before.filter((each) => !now.has(stateOf(each))),
      ...after.filter((each) => !was.has(stateOf(each))),
    ];
    if (changed.length === 0) return;
    const namespaces = new Set(changed.map(({ metadata }) => metadata.namespace));
    // In a cluster with one install, objects read each other across namespaces.
    isDue = ({ metadata }) => namespaces.has(metadata.namespace) || !/^m\d+$/.test(metadata.namespace ?? '');
    before = after;
  }
  throw new Error('Flux does not come to rest');
}

/** Waits until every Flux object is Ready. It is much cheaper than `settleAll`, but only for a first sync that succeeds. */
export async function awaitAllReady(cluster: Cluster) {
  const readyOf = ({ status }: Manifest) => status?.conditions?.find(({ type }) => type === 'Ready')?.status;
  await until(cluster, 'all is Ready', async () => {
    const unready = (await listObjects(cluster, Object.keys(fluxKinds))).filter(
      (each) => each.spec.type !== 'oci' && readyOf(each) !== 'True',
    );
    // Flux would try again only after half a minute, or its interval.
    await Promise.all(
      unready.filter((each) => readyOf(each) === 'False' && !isRequested(each)).map((each) => request(cluster, each)),
    );
    return unready;
  });
  // An optional source of variables may have come after the first build.
  await giveTurns(cluster, 'Kustomization', ({ spec }) =>
    spec.postBuild?.substituteFrom.some(({ optional }) => optional),
  );
}

const requestedAt = 'reconcile.fluxcd.io/requestedAt';
const isRequested = ({ metadata, status }: Manifest) =>
  metadata.annotations?.[requestedAt] !== status?.lastHandledReconcileAt;
const request = (cluster: Cluster, { kind, metadata }: Manifest) =>
  cluster
    .patch(pathOf(kind, metadata), { metadata: { annotations: { [requestedAt]: randomUUID() } } })
    .catch(ignoreAbsent);

async function giveTurns(cluster: Cluster, kind: string, isDue: (object: Manifest) => boolean) {
  // No controller works on an OCI HelmRepository.
  const list = async () =>
    (await listObjects(cluster, [kind])).filter(
      (each) => each.spec.type !== 'oci' && !each.spec.suspend && isDue(each),
    );
  await Promise.all((await list()).map((each) => request(cluster, each)));
  // The deletion guard keeps a chart that has a new name from writing its status, but for the conditions.
  const isHeld = ({ status }: Manifest) =>
    status?.observedChartName && !JSON.stringify(status.conditions).includes(`'${status.observedChartName}' chart`);
  if ((await list()).some(isHeld)) await sleep(2000);
  await until(cluster, `each ${kind} has had its turn`, async () =>
    (await list()).filter((each) => each.metadata.annotations?.[requestedAt] && isRequested(each) && !isHeld(each)),
  );
}

/** The controller that releases deleted claims does not run in the lab. */
async function releaseClaims(cluster: Cluster) {
  for (const { kind, metadata } of await listObjects(cluster, ['PersistentVolumeClaim'])) {
    if (metadata.deletionTimestamp)
      await cluster.patch(pathOf(kind, metadata), { metadata: { finalizers: null } }).catch(ignoreAbsent);
  }
}

/** Releases deleted claims until some work ends. */
export function releasingClaims<T>(cluster: Cluster, work: Promise<T>): Promise<T> {
  const timer = setInterval(() => releaseClaims(cluster).catch(() => {}), 500);
  return work.finally(() => clearInterval(timer));
}

async function until(cluster: Cluster, what: string, pending: () => Promise<Manifest[]>) {
  // The pauses grow, since a list of many objects takes the processor from the controllers.
  for (let pause = 100, deadline = Date.now() + 180_000; ; pause = Math.min(pause * 1.5, 1500)) {
    await releaseClaims(cluster);
    const left = await pending();
    if (left.length === 0) return;
    if (Date.now() > deadline)
      throw new Error(
        `Timed out before ${what}: ${JSON.stringify([left[0].metadata.namespace, left[0].metadata.name, left[0].status])}`,
      );
    await sleep(pause);
  }
}
