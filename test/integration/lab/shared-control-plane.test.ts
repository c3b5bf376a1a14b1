import { expect, onTestFinished, test } from 'vitest';
import { connectTo } from '../../lab/kube-api.js';
import { type Cluster, eventually, startLab } from '../../lab/lab.js';
import { definition } from '../cluster/harness.js';

async function newCluster() {
  const lab = await startLab();
  onTestFinished(lab.stop);
  return { lab, cluster: await lab.cluster({ controllers: false }) };
}

const collections = [
  '/api/v1/namespaces',
  '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
  '/apis/apiregistration.k8s.io/v1/apiservices',
  '/apis/rbac.authorization.k8s.io/v1/clusterroles',
];
const contentsOf = async (cluster: Cluster) =>
  (await Promise.all(collections.map(cluster.list))).flat().map(({ metadata: { name, labels } }) => ({ name, labels }));

async function writeAsClient(cluster: Cluster, name: string) {
  const client = connectTo(cluster, 'client');
  await client.applyAs('client', { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }).finally(client.close);
}

test("the next lab gets the same API server, with none of the last one's objects, edits or writes", async () => {
  const { lab, cluster: first } = await newCluster();
  const initial = await contentsOf(first);
  const widgets = '/apis/example.com/v1/widgets';
  const metadata = { name: 'held', namespace: 'stuck', finalizers: ['example.com/never'] };
  await writeAsClient(first, 'stuck');
  await first.apply([definition('Widget', 'example.com'), { apiVersion: 'example.com/v1', kind: 'Widget', metadata }]);
  await first.delete('/api/v1/namespaces/stuck');
  await first.patch('/api/v1/namespaces/default', { metadata: { labels: { edited: 'yes' } } });
  await first.delete('/apis/rbac.authorization.k8s.io/v1/clusterroles/view');
  await lab.stop();

  const { cluster: second } = await newCluster();
  expect(second.url).toBe(first.url);
  expect(await contentsOf(second)).toEqual(initial);
  expect(await second.writes({ all: true })).toEqual([]);
  expect(await second.get(widgets)).toBeUndefined();
  await second.apply(definition('Widget', 'example.com'));
  expect(await second.list(widgets)).toEqual([]);

  await writeAsClient(second, 'stuck');
  expect(await second.writes()).toMatchObject([{ object: 'namespaces stuck', status: 201 }]);
  await second.delete('/api/v1/namespaces/stuck');
  await eventually(async () => expect(await second.get('/api/v1/namespaces/stuck')).toBeUndefined());
});

test('a cluster that a test has stopped is not passed on', async () => {
  const { lab, cluster: first } = await newCluster();
  await first.stop();
  await lab.stop();
  const { cluster: second } = await newCluster();
  expect(second.ca).not.toBe(first.ca);
  expect(await second.get('/api/v1/namespaces/default')).toBeDefined();
});
