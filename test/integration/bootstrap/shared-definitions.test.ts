import { afterAll, beforeAll, expect, test } from 'vitest';
import { SharedDefinitions } from '../../../src/bootstrap/execute/shared-definitions.js';
import { applyInStages } from '../../../src/cluster/apply.js';
import { connect } from '../../../src/cluster/client.js';
import { runOperation } from '../../../src/support/operation.js';
import { type Cluster, eventually, type Lab, startLab } from '../../lab/lab.js';
import { definition } from '../cluster/harness.js';

let lab: Lab;
let cluster: Cluster;

beforeAll(async () => {
  lab = await startLab();
  cluster = await lab.cluster({ controllers: false });
});
afterAll(() => lab.stop());

/** Installs of one engine that all want the CRD of `kind`. */
function installsOf(kind: string) {
  const shared = new SharedDefinitions();
  const crd = definition(kind, 'example.com');
  const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`;
  const apply = (instance: string, version = 'one') =>
    runOperation({ timeout: 60_000 }, async (operation) => {
      const direct = await connect(
        { host: cluster.url, token: cluster.token, clusterCaCertificate: cluster.ca },
        operation,
      );
      const labels = { 'app.kubernetes.io/instance': instance, version };
      await applyInStages(shared.clusterFor({ cluster: direct, operation }), [
        { ...crd, metadata: { ...crd.metadata, labels } },
        { apiVersion: 'example.com/v1', kind, metadata: { name: instance, namespace: 'default' } },
      ]);
    });
  const writes = async () => (await cluster.writes()).filter((write) => write.path === path).length;
  return { path, apply, writes };
}

test('installs that start together write a CRD once, and can all use it', async () => {
  const { apply, writes } = installsOf('Gear');
  await Promise.all(['a', 'b', 'c'].map((instance) => apply(instance)));
  await apply('d');
  expect(await cluster.list('/apis/example.com/v1/gears')).toHaveLength(4);
  expect(await writes()).toBe(1);
});

test('other content is written', async () => {
  const { path, apply } = installsOf('Belt');
  await apply('a');
  await apply('b', 'two');
  expect((await cluster.get(path))?.metadata.labels.version).toBe('two');
});

test.each([
  { kind: 'Bolt', harm: (path: string) => cluster.patch(path, { spec: { names: { singular: 'other' } } }) },
  { kind: 'Nut', harm: (path: string) => cluster.patch(path, { metadata: { labels: { version: 'other' } } }) },
  {
    kind: 'Pin',
    async harm(path: string) {
      await cluster.delete(path);
      await eventually(async () => expect(await cluster.get(path)).toBeUndefined());
    },
  },
])('a CRD that was changed or deleted meanwhile is written again: $kind', async ({ kind, harm }) => {
  const { path, apply } = installsOf(kind);
  await apply('a');
  await apply('b');
  await harm(path);
  await apply('c');
  expect((await cluster.get(path))?.metadata.labels).toEqual({ 'app.kubernetes.io/instance': 'c', version: 'one' });
});
