import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import type { Cluster } from '../../../src/cluster/client.js';
import { eventually } from '../../lab/eventually.js';
import { listenOnLoopback } from '../../lab/ports.js';
import { startProxy } from '../../lab/proxy.js';
import { configMap, failureOf, reply, scriptedServer, using } from './harness.js';

const object = configMap('a');
const get = (cluster: Cluster) => cluster.get(object);
const apiServer = () => scriptedServer((_, response) => reply(response, 200, object));

async function addressOf(server: net.Server) {
  const { port, close } = await listenOnLoopback(server);
  onTestFinished(close);
  return `127.0.0.1:${port}`;
}

test('plain HTTP is forwarded, without credentials', async () => {
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  const echo = http.createServer(({ headers }, response) => reply(response, 200, { ...object, headers }));
  const target = await addressOf(echo);
  const live = await using({ host: target, token: 'secret', proxyUrl: proxy.url }, get);
  expect(live?.headers).not.toHaveProperty('authorization');
  expect(proxy.requests).toMatchObject([{ method: 'GET', target }]);
});

test('a SOCKS5 proxy gets its login and carries the request', async () => {
  const { spec } = await apiServer();
  let login = '';
  const socks = net.createServer(async (client) => {
    const next = async () => (await once(client, 'data'))[0] as Buffer;
    await next();
    client.write(Buffer.of(5, 2));
    login = (await next()).toString();
    client.write(Buffer.of(1, 0));
    const upstream = net.connect((await next()).readUInt16BE(8), '127.0.0.1');
    client.write(Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    for (const socket of [client, upstream]) socket.on('error', () => {});
    client.pipe(upstream).pipe(client);
  });
  expect(await using({ ...spec, proxyUrl: `socks5://me:p%40ss@${await addressOf(socks)}` }, get)).toEqual(object);
  expect(login).toBe('\x01\x02me\x04p@ss');
});

test('a proxy’s refusal is not taken for the cluster’s answer', async () => {
  const { spec } = await apiServer();
  const refusing = http.createServer().on('connect', (_, client) => client.end('HTTP/1.1 404 Not Found\r\n\r\n'));
  const error = await failureOf(using({ ...spec, proxyUrl: `http://me:hunter2@${await addressOf(refusing)}` }, get));
  expect(error).toMatchObject({ code: 'cluster-unreachable', detail: expect.stringContaining('refused a tunnel') });
  expect(error.message).not.toContain('hunter2');
});

test('an https proxy must have a trusted certificate of its own', async () => {
  const { spec, requests } = await apiServer();
  const error = await failureOf(using({ ...spec, proxyUrl: spec.host }, get));
  expect(error.detail).toMatch(/^proxy https:.*certificate/);
  expect(requests).toEqual([]);
});

test('a tunnel that is still being set up closes with the run', async () => {
  const { spec } = await apiServer();
  const controller = new AbortController();
  let closed = false;
  const silent = net.createServer((client) => {
    client.on('data', () => controller.abort()).on('close', () => (closed = true));
  });
  const run = using({ ...spec, proxyUrl: await addressOf(silent) }, get, { signal: controller.signal });
  expect((await failureOf(run)).code).toBe('interrupted');
  await eventually(() => closed);
});
