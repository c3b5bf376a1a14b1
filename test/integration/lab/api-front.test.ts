import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { Fault } from '../../lab/faults.js';
import { connectTo } from '../../lab/kube-api.js';
import { type ApiFront, type Cluster, eventually, type Lab, startLab } from '../../lab/lab.js';

let lab: Lab;
let cluster: Cluster;
let front: ApiFront;
beforeAll(async () => {
  lab = await startLab();
  cluster = await lab.cluster({ controllers: false });
  front = await lab.apiFront(cluster);
});
afterAll(() => lab.stop());

const configMaps = '/api/v1/namespaces/default/configmaps';
const configMap = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default' } });

function client() {
  const api = connectTo(front, 'test');
  onTestFinished(() => api.close());
  return api;
}

const refusal = { status: 403, body: '{"message":"Refused"}' };

test.each<[string, Fault, { stored: boolean; answered: boolean }]>([
  ['refused', refusal, { stored: false, answered: false }],
  ['reset', 'reset', { stored: false, answered: false }],
  ['dropped', 'drop-reply', { stored: true, answered: false }],
  ['refused-afterwards', { after: () => refusal }, { stored: true, answered: false }],
  ['observed', { after: () => {} }, { stored: true, answered: true }],
])('a write that is %s', async (name, fault, expected) => {
  onTestFinished(front.intercept(({ isWrite }) => (isWrite ? fault : undefined)));
  const answered = await client()
    .applyAs('test', configMap(name))
    .then(Boolean, () => false);
  expect({ stored: Boolean(await cluster.get(`${configMaps}/${name}`)), answered }).toEqual(expected);
});

test('a watch streams through', async () => {
  let events = '';
  (await client().open(`${configMaps}?watch=true`)).on('error', () => {}).on('data', (chunk) => (events += chunk));
  await cluster.apply(configMap('late'));
  await eventually(() => expect(events).toContain('"late"'));
});
