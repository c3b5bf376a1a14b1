import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { messageOf, systemCodeOf } from '../../support/errors.js';
import { matches, parseProxy } from '../../support/proxy.js';
import { askConnect, askSocks, dial } from '../../support/tunnel.js';

interface Destination {
  readonly host: string;
  readonly port: number;
}

export interface Relay {
  readonly port: number;
  /** Why the latest tunnel could not be opened, if so. */
  failure(): string | undefined;
}

/** The proxy in ALL_PROXY, unless NO_PROXY exempts the server. */
export function proxyFor({ host, port }: Destination): URL | undefined {
  const { env } = process;
  const name = ['ALL_PROXY', 'all_proxy'].find((candidate) => env[candidate]?.trim());
  const exemptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (!name || exemptions.some((rule) => matches(rule.trim(), host, port))) return undefined;
  return parseProxy(env[name] ?? '', name);
}

/**
 * A loopback port that leads through the proxy to one server, until `signal` aborts. ssh speaks to no proxy by
 * itself, and a ProxyCommand would need another program, with the proxy's password in its arguments.
 */
export async function startRelay(proxy: URL, destination: Destination, signal: AbortSignal): Promise<Relay> {
  const sockets = new Set<Socket>();
  let failure: string | undefined;
  const forward = async (client: Socket): Promise<void> => {
    const upstream = dial(proxy);
    for (const socket of [client, upstream]) {
      sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    }
    client.on('close', () => upstream.destroy());
    try {
      await once(upstream, proxy.protocol === 'https:' ? 'secureConnect' : 'connect');
      await (proxy.protocol.startsWith('socks') ? askSocks : askConnect)(proxy, upstream, destination);
      failure = undefined;
      client.pipe(upstream.on('close', () => client.end())).pipe(client);
    } catch (error) {
      failure = `proxy ${proxy.protocol}//${proxy.host}: ${messageOf(error) || systemCodeOf(error)}`;
      client.destroy();
    }
  };
  const server = createServer({ noDelay: true }, forward).unref();
  await once(server.listen({ host: '127.0.0.1', port: 0, signal }), 'listening', { signal });
  signal.addEventListener('abort', () => {
    for (const socket of sockets) socket.destroy();
  });
  return { port: (server.address() as AddressInfo).port, failure: () => failure };
}
