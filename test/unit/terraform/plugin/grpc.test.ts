import { once } from 'node:events';
import { connect, createServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { Client, credentials, status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { type Procedure, serveProcedures, serverOptions } from '../../../../src/terraform/plugin/grpc.js';
import { seeded } from '../../../support/random.js';

const asIs = (bytes: Buffer) => bytes;
const path = '/sample.Service/Method';

/** The client is grpc-js, which shares no code with the server. */
async function serve(procedure: Procedure) {
  const server = createServer(serverOptions);
  const logged: unknown[] = [];
  serveProcedures(server, { procedures: new Map([[path, procedure]]), logError: (error) => logged.push(error) });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const options = { 'grpc.max_receive_message_length': -1, 'grpc.enable_http_proxy': 0 };
  const client = new Client(address, credentials.createInsecure(), options);
  onTestFinished(() => {
    client.close();
    server.close();
  });
  const ask = (request: Buffer, method = path) =>
    new Promise<Buffer | undefined>((resolve, reject) => {
      client.makeUnaryRequest(method, asIs, asIs, request, (error, reply) => (error ? reject(error) : resolve(reply)));
    });
  return { address, client, ask, logged };
}

test('requests of any size, sent at once, each get their own reply', async () => {
  const { ask } = await serve(async (request) => Buffer.from(request).reverse());
  const random = seeded('frames');
  const sizes = [0, 1, 16_379, 16_380, 20 * 2 ** 20, ...Array.from({ length: 40 }, () => random.integer(0, 300_000))];
  const requests = sizes.map((size) => Buffer.alloc(size, random.text('abcdef', 7, 30)));
  const replies = await Promise.all(requests.map((request) => ask(request)));
  expect(replies.map((reply, index) => reply?.reverse().equals(requests[index] as Buffer))).not.toContain(false);
  expect(replies.map((reply) => reply?.length)).toEqual(sizes);
});

test('a failed call has its status, and the connection goes on', async () => {
  const { ask, logged } = await serve(async (request) =>
    request.length > 0 ? request : Promise.reject(new Error('s3cret')),
  );
  await expect(ask(Buffer.alloc(2 ** 20), '/sample.Service/Other')).rejects.toMatchObject({
    code: status.UNIMPLEMENTED,
  });
  await expect(ask(Buffer.alloc(0))).rejects.toMatchObject({
    code: status.INTERNAL,
    details: expect.not.stringContaining('s3cret'),
  });
  await expect(ask(Buffer.alloc(256 * 2 ** 20 + 1))).rejects.toMatchObject({ code: status.RESOURCE_EXHAUSTED });
  expect(String(await ask(Buffer.from('next')))).toBe('next');
  expect(logged).toEqual([new Error('s3cret')]);
});

test('a call is aborted when the caller gives up, and not after its reply', async () => {
  const signals: AbortSignal[] = [];
  const { client, ask } = await serve(async (request, { signal }) => {
    signals.push(signal);
    if (request.length === 0) await once(signal, 'abort');
    return request;
  });
  await ask(Buffer.from('answered'));
  const call = client.makeUnaryRequest(path, asIs, asIs, Buffer.alloc(0), () => {});
  await expect.poll(() => signals.length).toBe(2);
  call.cancel();
  await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([false, true]);
});

// An apply without its planned state is a destroy.
test.each([
  ['cut short', '000000000a0102'],
  ['followed by another', '0000000001010000000000'],
  ['compressed', '010000000101'],
  ['missing', ''],
])('a message that is %s is never acted on', async (_, hex) => {
  const seen: Buffer[] = [];
  const { address } = await serve(async (request) => Buffer.of(seen.push(request)));
  const session = connect(`http://${address}`);
  onTestFinished(() => session.destroy());
  const stream = session.request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc' });
  const [headers] = await once(stream.end(Buffer.from(hex, 'hex')), 'response');
  expect(headers['grpc-status']).toBe(String(status.INTERNAL));
  expect(seen).toEqual([]);
});
