import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import type { Address } from '../../support/address.js';
import { messageOf } from '../../support/errors.js';
import { connectToProxy } from '../../support/tunnel.js';

export interface Relay {
  readonly port: number;
  /** Why the latest tunnel could not be opened, if so. */
  failure(): string | undefined;
}

/**
 * A loopback port that leads through the proxy to one server, until `signal` aborts. ssh cannot use a proxy by
 * itself, and a ProxyCommand would need another program, with the proxy's password in its arguments.
 */
export async function startRelay(proxy: URL, target: Address, signal: AbortSignal): Promise<Relay> {
  let failure: string | undefined;
  const forward = async (client: Socket): Promise<void> => {
    const closed = new AbortController();
    client.on('error', () => {}).on('close', () => closed.abort());
    try {
      const upstream = await connectToProxy(proxy, target, AbortSignal.any([signal, closed.signal]));
      failure = undefined;
      client.pipe(upstream.on('close', () => client.end())).pipe(client);
    } catch (error) {
      if (!closed.signal.aborted) failure = messageOf(error);
      client.destroy();
    }
  };
  const server = createServer({ noDelay: true }, forward).unref();
  await once(server.listen({ host: '127.0.0.1', port: 0, signal }), 'listening', { signal });
  return { port: (server.address() as AddressInfo).port, failure: () => failure };
}
