import { createServer, request as forward, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { listenOnLoopback } from './ports.js';

export interface ProxyServer {
  readonly url: string;
  /** Every request so far. `target` is `host:port`; a tunnel has the method CONNECT. */
  readonly requests: { readonly method: string; readonly target: string; readonly authorization?: string }[];
  stop(): Promise<void>;
}

/** An HTTP proxy that counts what passes through it. It connects to loopback only, and answers 403 otherwise. */
export async function startProxy(): Promise<ProxyServer> {
  const requests: ProxyServer['requests'] = [];
  const admit = ({ method = 'GET', headers }: IncomingMessage, address: string): URL | undefined => {
    const target = URL.canParse(address) ? new URL(address) : undefined;
    requests.push({ method, target: target?.host ?? address, authorization: headers['proxy-authorization'] });
    return target && ['127.0.0.1', 'localhost'].includes(target.hostname) ? target : undefined;
  };

  const server = createServer((request, response) => {
    const target = admit(request, request.url ?? '');
    if (!target) return void response.writeHead(403).end();
    const { method, headers } = request;
    const path = target.pathname + target.search;
    const upstream = forward({ host: '127.0.0.1', port: target.port, path, method, headers, agent: false }, (reply) => {
      reply.on('error', () => response.destroy()).pipe(response.writeHead(reply.statusCode ?? 502, reply.headers));
    });
    request.pipe(upstream.on('error', () => response.destroy()));
    response.once('close', () => upstream.destroy());
  });

  server.on('connect', (request, client, head) => {
    client.on('error', () => {});
    const target = admit(request, `tcp://${request.url}`);
    if (!target) return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const upstream = connect(Number(target.port), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 Connection established\r\n\r\n');
      upstream.write(head);
      client.pipe(upstream).pipe(client);
    });
    upstream.on('error', () => client.destroy());
    client.once('close', () => upstream.destroy());
  });

  const { port, close } = await listenOnLoopback(server);
  return { url: `http://127.0.0.1:${port}`, requests, stop: close };
}
