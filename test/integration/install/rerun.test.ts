import { beforeAll, expect, test } from 'vitest';
import { bootstrap } from '../../../src/index.js';
import { settle } from '../../faults/crash-settle.js';
import type { ApiFront } from '../../lab/lab.js';
import { paths } from '../../support/flux.js';
import { useScene } from './scene.js';

const scene = useScene();
const crd = paths.crd('helmreleases.helm.toolkit.fluxcd.io');
let front: ApiFront;

async function rerun() {
  front.requests.length = 0;
  return bootstrap({ ...scene.options(), kubernetes: { configPath: front.kubeconfig } });
}

beforeAll(async () => {
  await scene.bootstrap();
  await settle(scene.cluster);
  // It would repair the edits below by itself.
  await scene.cluster.stopControllers();
  front = await scene.lab.apiFront(scene.cluster);
});

test('a rerun lists the objects by kind', async () => {
  expect((await rerun()).steps).toEqual([]);
  const read = front.requests.map(({ path }) => path);
  expect(read.length, read.join('\n')).toBeLessThanOrEqual(16);
});

test('a field that somebody has removed from a CRD is put back', async () => {
  const { names } = (await scene.cluster.get(crd))?.spec ?? {};
  expect(names.shortNames).toEqual(['hr']);
  await scene.cluster.patch(crd, { spec: { names: { shortNames: null } } });
  await bootstrap(scene.options({ healthCheck: 'skip' }));
  expect((await scene.cluster.get(crd))?.spec.names).toEqual(names);
});

test('a schema that somebody has edited is still found, and so is an object that has lost its labels', async () => {
  const { versions } = (await scene.cluster.get(crd))?.spec ?? {};
  await scene.cluster.patch(crd, {
    spec: { versions: versions.map((each) => ({ ...each, additionalPrinterColumns: [] })) },
  });
  const account = `${paths.namespace()}/serviceaccounts/helm-controller`;
  await scene.cluster.patch(account, { metadata: { labels: null } });
  const { steps } = await bootstrap(scene.options({ healthCheck: 'skip' }));
  expect(steps.filter(({ action }) => action === 'update' || action === 'create')).toEqual([
    { action: 'update', object: 'CustomResourceDefinition helmreleases.helm.toolkit.fluxcd.io' },
    { action: 'update', object: 'ServiceAccount flux-system/helm-controller' },
  ]);
  expect((await scene.cluster.get(crd))?.spec.versions).toEqual(versions);
});

test('a user who may get the objects but not list them still has a rerun', async () => {
  const stop = front.intercept(({ path, query }) =>
    query.has('labelSelector') && !path.endsWith('/deployments')
      ? { status: 403, body: JSON.stringify({ kind: 'Status', code: 403, reason: 'Forbidden', message: 'forbidden' }) }
      : undefined,
  );
  expect((await rerun().finally(stop)).steps).toEqual([]);
});
