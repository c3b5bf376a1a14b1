import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import { addAbortSignal } from 'node:stream';
import tls from 'node:tls';
import { type Address, addressOf } from './address.js';
import { trustContext } from './authorities.js';
import { basicLoginOf } from './basic-login.js';
import { messageOf, systemCodeOf } from './errors.js';

/**
 * Connects to a proxy and, if there is a `target`, opens a tunnel to it. The socket closes when `signal` aborts.
 *
 * Node speaks CONNECT, and the package `socks` speaks SOCKS5. The usual proxy agent packages do not fit: they pass a
 * proxy's refusal on as the target's reply, which would make its 404 an absent object, and they print logins under DEBUG.
 */
export async function connectToProxy(
  proxy: URL,
  target: Address | undefined,
  signal: AbortSignal,
): Promise<net.Socket> {
  const address = { ...addressOf(proxy), noDelay: true };
  const isSecure = proxy.protocol === 'https:';
  const servername = net.isIP(address.host) ? undefined : address.host;
  const socket = isSecure
    ? tls.connect({ ...address, servername, secureContext: trustContext() })
    : net.connect(address);
  // The code that is using the socket at the time reports its errors.
  addAbortSignal(signal, socket).on('error', () => {});
  try {
    await once(socket, isSecure ? 'secureConnect' : 'connect');
    if (target) await (isSocks(proxy) ? requestSocksTunnel : requestHttpTunnel)(proxy, socket, target);
    return socket;
  } catch (cause) {
    socket.destroy();
    const error = new Error(`proxy ${proxy.protocol}//${proxy.host}: ${messageOf(cause) || systemCodeOf(cause)}`);
    throw Object.assign(error, { code: systemCodeOf(cause) });
  }
}

export function isSocks(proxy: URL): boolean {
  return proxy.protocol.startsWith('socks');
}

async function requestHttpTunnel(proxy: URL, socket: net.Socket, { host, port }: Address): Promise<void> {
  const path = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const login = basicLoginOf(proxy);
  const headers = { host: path, connection: 'keep-alive', ...(login && { 'proxy-authorization': login }) };
  const request = http.request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
  const [reply, , head] = (await once(request, 'connect')) as [http.IncomingMessage, net.Socket, Buffer];
  if (reply.statusCode !== 200) {
    throw new Error(`it refused a tunnel to ${path} (${reply.statusCode} ${reply.statusMessage})`);
  }
  // An SSH server speaks first, so its greeting may arrive together with the proxy's reply.
  if (head.length > 0) socket.unshift(head);
}

async function requestSocksTunnel(proxy: URL, socket: net.Socket, destination: Address): Promise<void> {
  // In the bundle, a CommonJS package has only a default export.
  const { SocksClient } = (await import('socks')).default;
  const login = { userId: percentDecode(proxy.username), password: percentDecode(proxy.password) };
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    destination,
    proxy: { type: 5, ...addressOf(proxy), ...login },
  });
}
