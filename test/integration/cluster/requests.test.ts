import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { applyInStages } from '../../../src/cluster/apply.js';
import type { Cluster } from '../../../src/cluster/client.js';
import { textAt } from '../../../src/support/data.js';
import type { KubeObject } from '../../../src/support/kube-object.js';
import { eventually } from '../../lab/lab.js';
import { reservePort } from '../../lab/ports.js';
import { startProxy } from '../../lab/proxy.js';
import { relay, useCluster } from './fixtures.js';
import { configMap, definition, failureOf, scriptedServer, using } from './harness.js';

const site = useCluster();
const asAdmin = <T>(work: (client: Cluster) => Promise<T>) => using(site.admin(), work);
const named = (apiVersion: string, kind: string, name = 'absent', namespace = 'default') => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});
const unserved = [
  named('source.toolkit.fluxcd.io/v1', 'GitRepository'),
  named('absent.example.com/v1', 'Thing'),
  named('apps/v9', 'Deployment'),
];

describe('absence', () => {
  test.each([configMap('absent'), configMap('a', {}, 'absent'), ...unserved])(
    'of a $apiVersion $kind is a result',
    (ref) =>
      asAdmin(async (client) => {
        expect(await client.get(ref)).toBeUndefined();
        expect(await client.patch(ref, {})).toBeUndefined();
        expect(await client.delete(ref)).toBe(false);
        expect(await client.list(ref, { namespace: 'absent' })).toEqual([]);
      }),
  );

  test('is not a refused login or a missing right', async () => {
    for (const ref of [configMap('absent'), named('source.toolkit.fluxcd.io/v1', 'GitRepository')]) {
      const get = (token: string) => failureOf(using({ ...site.address(), token }, (client) => client.get(ref)));
      const [refused, forbidden] = [await get('s3cret'), await get(site.cluster.nobodyToken)];
      expect(refused).toMatchObject({ code: 'cluster-login', status: 401 });
      expect(forbidden).toMatchObject({ status: 403, detail: expect.stringContaining('"nobody" cannot get') });
      expect(inspect([refused, forbidden])).not.toMatch(new RegExp(`s3cret|${site.cluster.nobodyToken}`));
    }
  });

  test('is not a closed port', async () => {
    const port = await reservePort();
    onTestFinished(port.release);
    const error = await failureOf(
      using({ host: `https://127.0.0.1:${port.number}` }, (client) => client.get(configMap('a'))),
    );
    expect(error).toMatchObject({ code: 'cluster-unreachable', detail: expect.stringContaining('ECONNREFUSED') });
  });

  test('is told from the 404 of a gateway that has lost its cluster', async () => {
    let routed = true;
    const { spec: gateway } = await scriptedServer((request, response) =>
      routed
        ? relay(site.cluster, request, response, request.url?.replace('/k8s/c-1', ''))
        : response.writeHead(404).end(),
    );
    await using({ ...gateway, host: `${gateway.host}/k8s/c-1/`, token: site.cluster.token }, async (client) => {
      for (const ref of unserved) expect(await client.get(ref)).toBeUndefined();
      routed = false;
      for (const ref of unserved) expect((await failureOf(client.get(ref))).code).toBe('cluster-unreachable');
    });
  });
});

describe('requests', () => {
  test('follow a delete on the same connection', async () => {
    const proxy = await startProxy();
    onTestFinished(proxy.stop);
    await using({ ...site.admin(), proxyUrl: proxy.url }, async (client) => {
      const object = configMap('brief', { data: { text: 'ünïcödé' } });
      const { metadata } = await client.create(object);
      expect(await failureOf(client.delete(object, { uid: 'another' }))).toMatchObject({ status: 409 });
      expect(await client.get(object)).toMatchObject(object);
      expect(await client.delete(object, { uid: metadata.uid })).toBe(true);
      expect(await client.get(object)).toBeUndefined();
    });
    expect(proxy.requests).toHaveLength(1);
  });

  test('never turn a bad name into a whole collection', () =>
    asAdmin(async (client) => {
      const refs = [...['', '.', '..', 'a/..'].map((name) => configMap(name)), configMap('a', {}, '')];
      for (const ref of refs) expect((await failureOf(client.delete(ref))).code).toBe('invalid-input');
    }));

  test('read every page of a list', () =>
    asAdmin(async (client) => {
      const names = Array.from({ length: 260 }, (_, index) => `page-${1000 + index}`);
      await client.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'paged' } });
      await Promise.all(
        names.map((name) => client.create(configMap(name, { data: { filler: 'x'.repeat(600) } }, 'paged'))),
      );
      const list = (selection: object) => client.list(configMap(''), { namespace: 'paged', ...selection });
      expect((await list({})).map(({ metadata }) => metadata.name)).toEqual(names);
      const [first] = await list({ metadataOnly: true });
      expect(first).toEqual({ apiVersion: 'v1', kind: 'ConfigMap', metadata: expect.anything() });
    }));

  test('that are too large for the store fail without being repeated', async () => {
    const account = { ...named('v1', 'ServiceAccount', 'bulky'), secrets: [{ name: 'x'.repeat(2_200_000) }] };
    expect(await failureOf(asAdmin((client) => client.create(account)))).toMatchObject({ code: 'cluster' });
    expect((await site.cluster.writes()).filter(({ path }) => path.endsWith('/serviceaccounts'))).toHaveLength(1);
  });

  test.each([
    ['bad base64', { data: { key: 's3cret!' } }],
    ['a number', { stringData: { key: 7_654_321 } }],
    ['a map', { stringData: { key: { inner: 's3cret' } } }],
    ['a list', { data: ['s3cret'] }],
    ['text', { stringData: 's3cret' }],
    ['a bad key', { stringData: { 'a b': 's3cret' } }],
    ['a bad Docker login', { type: 'kubernetes.io/dockerconfigjson', stringData: { '.dockerconfigjson': 's3cret' } }],
  ])('that are refused do not show a Secret that holds %s', (_, fields) =>
    asAdmin(async (client) => {
      for (const send of [client.apply, client.create]) {
        const error = await failureOf(send({ ...named('v1', 'Secret', 'refused'), ...fields }));
        expect(error.code).toBe('cluster');
        expect(inspect(error, { depth: 9 })).not.toMatch(/s3cret|czNjcmV0|7654321|7\.654321/);
      }
    }),
  );

  test('take a key out of a Secret when stringData drops it', () =>
    asAdmin(async (client) => {
      const secret = named('v1', 'Secret', 'shrinking');
      await client.apply({ ...secret, stringData: { kept: 'a', dropped: 'b' } });
      expect((await client.apply({ ...secret, stringData: { kept: 'a' } })).data).toEqual({ kept: btoa('a') });
    }));
});

describe('a staged apply', () => {
  test('takes objects in any order', async () => {
    const widget = named('example.com/v1', 'Widget', 'first', 'staged');
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'staged' } };
    await asAdmin((client) =>
      applyInStages(client, [widget, configMap('a', {}, 'staged'), definition('Widget', 'example.com'), namespace]),
    );
    expect(await site.cluster.list('/apis/example.com/v1/namespaces/staged/widgets')).toHaveLength(1);
    const { metadata } = (await site.cluster.get('/api/v1/namespaces/staged/configmaps/a')) ?? {};
    expect(metadata?.name).toBe('a');
  });

  test('names every failure of a stage, and goes no further', async () => {
    const later = named('example.com/v1', 'Gadget', 'later');
    const objects = [
      later,
      definition('Gadget', 'example.com'),
      configMap('Bad_1'),
      configMap('Bad_2'),
      configMap('good'),
    ];
    const error = await failureOf(asAdmin((client) => applyInStages(client, objects)));
    expect(error).toMatchObject({
      summary: '2 objects could not be applied',
      detail: expect.stringMatching(/Bad_1.*Bad_2/s),
    });
    expect(await site.cluster.get('/api/v1/namespaces/default/configmaps/good')).toBeDefined();
    expect((await site.cluster.writes()).filter(({ path }) => path.endsWith('/later'))).toEqual([]);
  });

  test('fails on a CRD whose names are taken, and on a kind that nothing defines', () =>
    asAdmin(async (client) => {
      await applyInStages(client, [definition('Twin', 'example.com')]);
      expect(
        (await failureOf(applyInStages(client, [definition('Twin', 'example.com', 'doubles')]))).summary,
      ).toContain('cannot be established');
      expect(await failureOf(applyInStages(client, unserved.slice(0, 1)))).toMatchObject({ reason: 'KindNotServed' });
    }));
});

describe('a watch', () => {
  /** Watches a ConfigMap until its `step` is `last`. */
  function follow(client: Cluster, name: string) {
    const seen: string[] = [];
    const done = client.watchObject(configMap(name), (object?: KubeObject) => {
      seen.push(textAt(object, 'data', 'step') ?? 'absent');
      return seen.includes('last') ? seen : undefined;
    });
    return { done, sees: (step: string) => Promise.race([done, eventually(() => seen.at(-1) === step)]) };
  }

  test('sees creation and deletion, and outlasts a restart of the server', () =>
    asAdmin(async (client) => {
      const { done, sees } = follow(client, 'watched');
      await sees('absent');
      await client.apply(configMap('watched', { data: { step: 'first' } }));
      await sees('first');
      await client.delete(configMap('watched'));
      await sees('absent');
      await site.cluster.restart();
      await client.apply(configMap('watched', { data: { step: 'last' } }));
      expect(await done).toEqual(['absent', 'first', 'absent', 'last']);
    }));

  test.each([200, 410])('lists again when its version has expired (HTTP %i)', async (status) => {
    const name = `expired-${status}`;
    const gone = { kind: 'Status', code: 410, reason: 'Expired', metadata: {} };
    // No watch gets through, so only a new list can show the change.
    const { spec: gateway } = await scriptedServer(async (request, response) => {
      if (!request.url?.includes('watch=')) return relay(site.cluster, request, response);
      await site.cluster.apply(configMap(name, { data: { step: 'last' } }));
      response.writeHead(status).end(`${JSON.stringify(status === 200 ? { type: 'ERROR', object: gone } : gone)}\n`);
    });
    const seen = await using({ ...gateway, token: site.cluster.token }, (client) => follow(client, name).done);
    expect(seen).toEqual(['absent', 'last']);
  });

  test('waits for a kind that does not exist yet', () =>
    asAdmin(async (client) => {
      const late = named('example.com/v1', 'Latecomer');
      const arrival = client.watchObject(late, (object) => object);
      await applyInStages(client, [definition('Latecomer', 'example.com'), late]);
      expect(await arrival).toMatchObject(late);
    }));

  test('ends with its signal, the deadline or a refusal', async () => {
    const never = (client: Cluster, signal?: AbortSignal) =>
      client.watchObject(configMap('never'), () => undefined, signal);
    await expect(asAdmin((client) => never(client, AbortSignal.timeout(200)))).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    expect((await failureOf(using(site.admin(), never, { timeout: 200 }))).code).toBe('timeout');
    expect(await failureOf(using({ ...site.address(), token: site.cluster.nobodyToken }, never))).toMatchObject({
      status: 403,
    });
  });
});
