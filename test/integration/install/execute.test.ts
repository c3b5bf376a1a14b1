import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../../src/cluster/client.js';
import { Executor } from '../../../src/install/execute/executor.js';
import type { Step } from '../../../src/install/model/step.js';
import { runOperation } from '../../../src/support/operation.js';
import { type ApiFront, type Cluster, type Lab, startLab } from '../../lab/lab.js';
import { definition } from '../cluster/harness.js';

let lab: Lab;
let cluster: Cluster;

beforeAll(async () => {
  lab = await startLab();
  cluster = await lab.cluster({ controllers: false });
});
afterAll(() => lab.stop());

describe('the requests of an uninstall', () => {
  const crd = definition('Kustomization', 'kustomize.toolkit.fluxcd.io');
  const apiVersion = `${crd.spec.group}/v1`;
  const pathIn = (namespace: string) => `/apis/${apiVersion}/namespaces/${namespace}/kustomizations`;
  const [flux, others] = ['finalizers.fluxcd.io', 'example.com/backup'];
  const names = Array.from({ length: 10 }, (_, index) => `app-${index}`);
  let front: ApiFront;

  beforeAll(async () => {
    front = await lab.apiFront(cluster);
    await cluster.apply(crd);
  });
  // An uninstall looks into every namespace.
  afterEach(async () => {
    for (const { metadata } of await cluster.list(`/apis/${apiVersion}/kustomizations`)) {
      const path = `${pathIn(metadata.namespace ?? '')}/${metadata.name}`;
      await cluster.patch(path, { metadata: { finalizers: null } });
      await cluster.delete(path);
    }
  });

  const kustomization = (namespace: string, name: string, spec = {}) => ({
    apiVersion,
    kind: 'Kustomization',
    metadata: { name, namespace, finalizers: [flux, others] },
    spec,
  });

  async function fill(namespace: string) {
    await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
    await Promise.all(names.map((name) => cluster.apply(kustomization(namespace, name))));
  }

  /** Gives the requests for single objects. `meanwhile` comes before the first write, which waits for a second. */
  async function execute(steps: Step[], meanwhile = async () => {}) {
    front.requests.length = 0;
    let writes = 0;
    let release = () => {};
    const gate = new Promise<void>((resolve) => {
      release = resolve;
    }).then(meanwhile);
    const remove = front.intercept(async ({ isWrite }) => {
      if (isWrite && ++writes === 2) release();
      if (isWrite) await gate;
      return undefined;
    });
    await runOperation({ timeout: 60_000 }, async (operation) =>
      new Executor({ cluster: await connect({ configPath: front.kubeconfig }, operation), operation }).run(steps),
    ).finally(remove);
    return front.requests
      .flatMap(({ method, path }) => /kustomizations\/(.+)/.exec(path)?.[1]?.concat(` ${method}`) ?? [])
      .sort();
  }

  test("Flux's finalizers go in parallel with one request each, and another party's stay, even if added meanwhile", async () => {
    await fill('alone');
    const late = { metadata: { finalizers: [flux, others, 'example.com/late'] } };
    const requests = await execute([{ do: 'drop-finalizers', ref: crd }], async () => {
      await cluster.patch(`${pathIn('alone')}/app-0`, late);
    });
    expect(requests).toEqual(['app-0 GET', 'app-0 PATCH', ...names.map((name) => `${name} PATCH`)]);
    expect((await cluster.list(pathIn('alone'))).map(({ metadata }) => metadata.finalizers)).toEqual([
      [others, 'example.com/late'],
      ...names.slice(1).map(() => [others]),
    ]);
  });

  test('beside another Flux, one request suspends each, and one that appears meanwhile is not missed', async () => {
    await fill('shared');
    await cluster.apply(kustomization('shared', 'set', { suspend: false }));
    const steps: Step[] = [{ do: 'delete-objects', ref: crd, namespace: 'shared' }];
    const requests = await execute(steps, () => cluster.apply(kustomization('shared', 'late')));
    // Whoever has set `suspend` could set it back, so that one is deleted at once.
    expect(requests).toEqual([...[...names, 'late'].map((name) => `${name} PATCH`), 'set DELETE', 'set PATCH']);
    const left = await cluster.list(pathIn('shared'));
    expect(left.map(({ spec, metadata }) => [spec.suspend, metadata.finalizers])).toEqual(
      Array(12).fill([true, [others]]),
    );
    expect(await execute(steps)).toEqual([]);
  });

  test('Kustomizations that go without their workloads go in parallel', async () => {
    await fill('stage');
    const found = await cluster.list(pathIn('stage'));
    await execute(found.map((ref) => ({ do: 'delete', ref, alone: true })));
    for (const { spec, metadata } of await cluster.list(pathIn('stage')))
      expect([spec.suspend, metadata.deletionTimestamp]).toEqual([true, expect.any(String)]);
  });
});
