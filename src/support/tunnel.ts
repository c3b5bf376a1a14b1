import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { unescape as percentDecode } from 'node:querystring';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { trustContext } from './authorities.js';
import { basicLoginOf } from './basic-login.js';
import { messageOf, systemCodeOf } from './errors.js';

interface Destination {
  readonly host: string;
  readonly port: number;
}

/** The methods through which Node asks an agent for sockets, which its typings leave out. */
interface AgentHooks {
  createConnection(destination: Destination, done: (error: unknown, socket?: Duplex) => void): void;
  addRequest(request: http.ClientRequest, destination: Destination): void;
}

/**
 * An agent that goes through a proxy. A proxy that refuses a tunnel gives an error, so that its reply is
 * never taken for the target's, and `destroy` also closes tunnels that are still being set up.
 */
export function tunnellingAgent(proxy: URL, secure: boolean, options: https.AgentOptions): http.Agent {
  const agent = (secure ? new https.Agent(options) : new http.Agent(options)) as http.Agent & AgentHooks;
  const socks = proxy.protocol.startsWith('socks');
  const sockets = new Set<net.Socket>();

  const open = async (destination: Destination): Promise<Duplex> => {
    const socket = dial(proxy);
    sockets.add(socket);
    // Whoever is using the socket at the time reports its errors.
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    try {
      await once(socket, proxy.protocol === 'https:' ? 'secureConnect' : 'connect');
      if (socks) await askSocks(proxy, socket, destination);
      else if (secure) await askConnect(proxy, socket, destination);
    } catch (cause) {
      socket.destroy();
      const error = new Error(`proxy ${proxy.protocol}//${proxy.host}: ${messageOf(cause) || systemCodeOf(cause)}`);
      throw Object.assign(error, { code: systemCodeOf(cause) });
    }
    return secure ? tls.connect({ ...destination, socket }) : socket;
  };
  const hooks: AgentHooks = agent;
  hooks.createConnection = (destination, done) => void open(destination).then((socket) => done(null, socket), done);

  if (!secure && !socks) {
    // Proxies forward plain HTTP themselves, and many allow tunnels only to port 443.
    const addRequest = hooks.addRequest.bind(agent);
    hooks.addRequest = (request, destination) => {
      request.path = `http://${authority(destination)}${request.path}`;
      for (const [name, value] of Object.entries(loginHeaders(proxy))) request.setHeader(name, value);
      addRequest(request, destination);
    };
  }
  const destroy = agent.destroy.bind(agent);
  agent.destroy = () => {
    destroy();
    for (const socket of sockets) socket.destroy();
  };
  return agent;
}

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}

export function portOf(url: URL): number {
  return Number(url.port || ({ 'http:': 80, 'https:': 443 }[url.protocol] ?? 1080));
}

export function dial(proxy: URL): net.Socket {
  const address = { host: hostOf(proxy), port: portOf(proxy), noDelay: true };
  if (proxy.protocol !== 'https:') return net.connect(address);
  const servername = net.isIP(address.host) ? undefined : address.host;
  return tls.connect({ ...address, servername, secureContext: trustContext() });
}

export async function askConnect(proxy: URL, socket: net.Socket, destination: Destination): Promise<void> {
  const path = authority(destination);
  const headers = { host: path, connection: 'keep-alive', ...loginHeaders(proxy) };
  const request = http.request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
  const [{ statusCode, statusMessage }] = (await once(request, 'connect')) as [http.IncomingMessage];
  if (statusCode !== 200) throw new Error(`it refused a tunnel to ${path} (${statusCode} ${statusMessage})`);
}

export async function askSocks(proxy: URL, socket: net.Socket, { host, port }: Destination): Promise<void> {
  const { SocksClient } = await import('socks');
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    destination: { host, port: Number(port) },
    proxy: {
      type: 5,
      host: hostOf(proxy),
      port: portOf(proxy),
      userId: percentDecode(proxy.username),
      password: percentDecode(proxy.password),
    },
  });
}

function authority({ host, port }: Destination): string {
  return `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
}

function loginHeaders(proxy: URL): Record<string, string> {
  const login = basicLoginOf(proxy);
  return login ? { 'proxy-authorization': login } : {};
}
