import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { listenOnLoopback } from '../../lab/ports.js';

/** A SOCKS5 proxy for the current test. It wants a login, and connects to loopback only. */
export async function startSocks(user: string, password: string) {
  const ports: number[] = [];
  const login = Buffer.from(
    `\x01${String.fromCharCode(user.length)}${user}${String.fromCharCode(password.length)}${password}`,
  );
  const server = createServer(async (client) => {
    client.on('error', () => {});
    const next = async (): Promise<Buffer> => (await once(client, 'data'))[0];
    await next();
    client.write(Buffer.of(5, 2));
    if (!login.equals(await next())) return void client.end(Buffer.of(1, 1));
    client.write(Buffer.of(1, 0));
    const request = await next();
    const port = request.readUInt16BE(request.length - 2);
    ports.push(port);
    const upstream = connect(port, '127.0.0.1', () => {
      client.write(Buffer.of(5, 0, 0, 1, 127, 0, 0, 1, 0, 0));
      client.pipe(upstream).pipe(client);
    });
    upstream.on('error', () => client.destroy());
    client.once('close', () => upstream.destroy());
  });
  const { port, close } = await listenOnLoopback(server);
  onTestFinished(close);
  return { address: `127.0.0.1:${port}`, ports };
}
