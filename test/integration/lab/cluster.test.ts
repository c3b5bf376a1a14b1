import { mkdir } from 'node:fs/promises';
import { get, type RequestOptions } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connectTo } from '../../lab/kube-api.js';
import { type Cluster, eventually, type Lab, startLab } from '../../lab/lab.js';

let lab: Lab;
let cluster: Cluster;

beforeAll(async () => {
  lab = await startLab();
  cluster = await lab.cluster({ controllers: false });
});

afterAll(() => lab.stop());

const namespace = (name: string) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
const statusWith = (options: RequestOptions) =>
  new Promise((resolve, reject) => {
    const url = `${cluster.url}/api/v1/namespaces`;
    get(url, { ca: cluster.ca, agent: false, ...options }, (reply) => resolve(reply.resume().statusCode)).on(
      'error',
      reject,
    );
  });
const bearer = (token: string) => ({ headers: { authorization: `Bearer ${token}` } });

test('tokens and client certificates are checked against RBAC', async () => {
  expect(await statusWith(bearer(cluster.token))).toBe(200);
  expect(await statusWith(bearer(cluster.nobodyToken))).toBe(403);
  expect(await statusWith(bearer('unknown'))).toBe(401);
  expect(await statusWith(cluster.clientCertificate('operator', ['system:masters']))).toBe(200);
  expect(await statusWith(cluster.clientCertificate('visitor'))).toBe(403);
});

test("writes() lists a client's writes, without its dry runs or the lab's own", async () => {
  const client = connectTo(cluster, 'client/1.0');
  await cluster.kubectl('create', 'namespace', 'by-lab');
  await client.applyAs('client', namespace('dry'), { dryRun: true });
  await client.applyAs('client', namespace('written'));
  client.close();
  expect(await cluster.writes()).toEqual([
    {
      user: 'admin',
      userAgent: 'client/1.0',
      verb: 'patch',
      path: '/api/v1/namespaces/written',
      object: 'namespaces written',
      status: 201,
    },
  ]);
});

test('deletion reaches dependents, and objects of kinds defined after the start', async () => {
  await cluster.apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: doomed}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: doomed}}
`);
  const { uid } = (await cluster.get('/api/v1/namespaces/doomed'))?.metadata ?? expect.unreachable();
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: 'doomed', uid }];
  await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'dependent', ownerReferences } });
  await cluster.delete('/api/v1/namespaces/doomed');
  await eventually(async () => {
    expect(await cluster.get('/api/v1/namespaces/default/configmaps/dependent')).toBeUndefined();
  });
  expect(await cluster.list('/apis/example.com/v1/widgets')).toEqual([]);
});

test('a rebuilt cluster is empty and takes the same credentials', async () => {
  await cluster.apply(namespace('before'));
  await cluster.rebuild();
  expect(await cluster.get('/api/v1/namespaces/before')).toBeUndefined();
  expect(await statusWith(bearer(cluster.token))).toBe(200);
  expect(await cluster.writes()).toEqual([]);
});

test.each(['terraform', 'tofu'] as const)('a %s workspace plans, applies and forgets', async (cli) => {
  const mirror = join(lab.dir, `${cli}-mirror`);
  await mkdir(mirror);
  const workspace = await lab.workspace({ cli, mirror });
  await workspace.write('resource "terraform_data" "a" { input = "one" }');
  await workspace.init();
  await workspace.apply();
  expect((await workspace.state()).resources).toHaveLength(1);
  expect((await workspace.plan()).status).toBe(0);

  await workspace.forgetState();
  const plan = await workspace.plan();
  expect([plan.status, plan.json.resource_changes[0].change.actions]).toEqual([2, ['create']]);
  await workspace.write('resource {');
  await expect(workspace.apply()).rejects.toThrow(/Error: Unclosed configuration block/);
});
