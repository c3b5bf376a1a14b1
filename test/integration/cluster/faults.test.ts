import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { resolveAccess } from '../../../src/cluster/access.js';
import { applyInStages } from '../../../src/cluster/apply.js';
import type { Cluster } from '../../../src/cluster/client.js';
import { createTransport } from '../../../src/cluster/transport.js';
import { type ProgressEvent, runOperation } from '../../../src/support/operation.js';
import { eventually } from '../../lab/eventually.js';
import { configMap, definition, failureOf, reply, scriptedServer, using } from './harness.js';

const object = configMap('a');
const get = (cluster: Cluster) => cluster.get(object);
const status = (message: string) => ({ kind: 'Status', message });

test('throttling, server faults, resets and cut replies are retried', async () => {
  const { spec, requests } = await scriptedServer((request, response, nth) => {
    if (nth === 1) reply(response, 429, status('Slow down'), { 'retry-after': '1' });
    else if (nth === 2) response.writeHead(502).end('<html>');
    else if (nth === 3) request.socket.destroy();
    else if (nth === 4) response.write('{"kind":', () => request.socket.destroy());
    else reply(response, 200, object);
  });
  expect(await using(spec, get)).toEqual(object);
  expect(requests).toHaveLength(5);
});

test('a stall is retried, before the reply or within it', async () => {
  const { spec } = await scriptedServer((_, response, nth) => {
    if (nth === 1) response.write('{');
    else if (nth > 2) reply(response, 200, object);
  });
  const result = await runOperation({ timeout: 60_000 }, async (operation) => {
    const idleTimeoutsMs = { unknownServer: 3000, knownServer: 200 };
    const transport = createTransport(await resolveAccess(spec, operation), {}, operation, idleTimeoutsMs);
    return transport.request({ action: 'get it', path: '/it' });
  });
  expect(result).toEqual(object);
});

test('a server that never answered is given up on', async () => {
  const { spec, close } = await scriptedServer(() => {});
  await close();
  const error = await failureOf(using(spec, get));
  expect(error).toMatchObject({ code: 'cluster-unreachable', detail: expect.stringContaining('ECONNREFUSED') });
});

test('when the run ends during retries, the error has the last cause and the sockets close', async () => {
  const controller = new AbortController();
  const { spec, requests } = await scriptedServer((_, response, nth) =>
    nth === 1 ? reply(response, 503, status('etcd has no leader')) : controller.abort(),
  );
  const error = await failureOf(using(spec, get, { signal: controller.signal }));
  expect(error).toMatchObject({ code: 'interrupted', detail: expect.stringContaining('etcd has no leader') });
  await eventually(() => requests.every(({ socket }) => socket.destroyed));
});

test('a broken webhook gives a warning, and soon an error', async () => {
  const { spec } = await scriptedServer((_, response) => reply(response, 500, status('failed calling webhook "a"')));
  const events: ProgressEvent[] = [];
  const error = await failureOf(using(spec, (cluster) => cluster.apply(object), { onProgress: (e) => events.push(e) }));
  expect(error).toMatchObject({ status: 500, remedy: expect.stringContaining('webhook') });
  expect(events.filter(({ type }) => type === 'warning')).toHaveLength(1);
});

test.each([200, 302, 404])('a web server’s %i is an error, not an absence', async (code) => {
  const { spec } = await scriptedServer((_, response) => response.writeHead(code).end('404 page not found\n'));
  expect((await failureOf(using(spec, get))).code).toBe('cluster-unreachable');
  expect((await failureOf(using(spec, (cluster) => cluster.list(object)))).code).toBe('cluster-unreachable');
});

test('a load balancer’s 404 is no absence, even after the API server has answered', async () => {
  const { spec } = await scriptedServer((_, response, nth) =>
    nth === 1 ? reply(response, 200, object) : response.writeHead(404).end('404 page not found\n'),
  );
  const error = await failureOf(using(spec, (cluster) => get(cluster).then(() => get(cluster))));
  expect(error.code).toBe('cluster-unreachable');
});

test('a reply that unpacks beyond the limit is refused', async () => {
  const packed = Buffer.concat(Array(257).fill(gzipSync(Buffer.alloc(1024 * 1024))));
  const { spec } = await scriptedServer((_, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(packed),
  );
  expect((await failureOf(using(spec, get))).summary).toBe('A reply is larger than 256 MiB');
});

test('requests share a bounded number of connections', async () => {
  const { spec, requests } = await scriptedServer((_, response) => reply(response, 200, object));
  await using(spec, (cluster) => Promise.all(Array.from({ length: 100 }, () => get(cluster))));
  expect(new Set(requests.map(({ socket }) => socket)).size).toBeLessThanOrEqual(16);
});

test('an expired watch starts again from a new list', async () => {
  const { spec } = await scriptedServer((request, response, nth) => {
    const items = [{ metadata: { name: 'a', resourceVersion: '1' } }].slice(0, nth === 1 ? 1 : 0);
    if (request.url?.includes('watch=')) response.end(`${JSON.stringify({ type: 'ERROR', object: { code: 410 } })}\n`);
    else reply(response, 200, { kind: 'ConfigMapList', metadata: { resourceVersion: `${nth}` }, items });
  });
  expect(await using(spec, (cluster) => cluster.watchObject(object, (live) => (live ? undefined : 'gone')))).toBe(
    'gone',
  );
});

test('a kind that is established but not yet served is waited for', async () => {
  const crd = definition('Alert', 'notification.toolkit.fluxcd.io');
  const alert = { ...object, apiVersion: 'notification.toolkit.fluxcd.io/v1', kind: 'Alert' };
  const { spec, requests } = await scriptedServer((_, response, nth) => {
    if (nth === 1) reply(response, 201, { ...crd, status: { conditions: [{ type: 'Established', status: 'True' }] } });
    else if (nth < 4) response.writeHead(404, { 'audit-id': '1' }).end('404 page not found\n');
    else reply(response, 201, alert);
  });
  await using(spec, (cluster) => applyInStages(cluster, [alert, crd]));
  expect(requests).toHaveLength(4);
});
