import { once } from 'node:events';
import { mkdtemp, writeFile } from 'node:fs/promises';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { Agent, createServer, request as httpsRequest } from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { createAuthority } from './certificates.js';
import type { Cluster } from './cluster.js';
import { kubeconfigFor } from './credentials.js';
import { createGate, type Interceptable, type Reply, type StreamedReply, send } from './faults.js';
import type { Connection } from './kube-api.js';
import { listenOnLoopback } from './ports.js';

export interface ApiRequest {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  /** Its `after` fault runs once the server has sent the headers. */
  readonly isWatch: boolean;
  /** False for reads, dry runs and questions about rights. */
  readonly isWrite: boolean;
}

/** Another address for a cluster's API server. Tokens pass through it, and client certificates do not. */
export interface ApiFront extends Connection, Interceptable<ApiRequest> {
  /** The path of a kubeconfig for the user `admin`, whose one context is `lab`. */
  readonly kubeconfig: string;
  /** Every request so far, in order of arrival. Empty it to start counting afresh. */
  readonly requests: ApiRequest[];
  stop(): Promise<void>;
}

/** While the API server is down, the front resets connections. */
export async function startApiFront(cluster: Cluster): Promise<ApiFront> {
  const authority = createAuthority();
  const agent = new Agent({ ca: cluster.ca, keepAlive: true });
  const gate = createGate<ApiRequest>();
  const requests: ApiRequest[] = [];

  const forward = async (
    path: string,
    request: ApiRequest,
    response: ServerResponse,
  ): Promise<Reply | StreamedReply> => {
    const { method, body, isWatch } = request;
    const outgoing = httpsRequest(cluster.url, { agent, path, method, headers: endToEnd(request.headers) });
    const [stream] = (await once(outgoing.on('error', () => {}).end(body), 'response')) as [IncomingMessage];
    const head = { status: stream.statusCode ?? 502, headers: endToEnd(stream.headers) };
    if (!isWatch) return { ...head, body: await buffer(stream) };
    if (response.destroyed) stream.destroy();
    response.once('close', () => stream.destroy());
    return { ...head, stream };
  };
  const serve = async (incoming: IncomingMessage, response: ServerResponse): Promise<void> => {
    const request = describe(incoming, await buffer(incoming));
    requests.push(request);
    const reply = await gate.pass(request, response, () => forward(incoming.url ?? '/', request, response));
    if (reply) await send(response, reply);
  };

  const server = createServer(authority.serverCertificate(), (incoming, response) => {
    serve(incoming, response).catch((error) => {
      if (!/^(ECONN|EPIPE)/.test(error?.code)) console.error('The API front failed on a request:', error);
      response.destroy();
    });
  });
  server.keepAliveTimeout = 0;
  const { port, close } = await listenOnLoopback(server);
  const connection = { url: `https://127.0.0.1:${port}`, ca: authority.ca, token: cluster.token };
  const kubeconfig = join(await mkdtemp(join(cluster.dir, 'front-')), 'admin.kubeconfig');
  await writeFile(kubeconfig, kubeconfigFor('admin', connection), { mode: 0o600 });
  return {
    ...connection,
    kubeconfig,
    requests,
    intercept: gate.intercept,
    async stop() {
      await close();
      agent.destroy();
    },
  };
}

function describe({ method = 'GET', url = '/', headers }: IncomingMessage, body: Buffer): ApiRequest {
  const { pathname: path, searchParams: query } = new URL(url, 'https://localhost');
  const isQuestion = /^\/apis\/(authorization|authentication)\.k8s\.io\//.test(path);
  const isWrite = method !== 'GET' && !query.has('dryRun') && !isQuestion;
  return { method, path, query, headers, body, isWatch: /^(1|true)$/.test(query.get('watch') ?? ''), isWrite };
}

function endToEnd(headers: IncomingHttpHeaders): Record<string, string> {
  const perHop = ['host', 'connection', 'keep-alive', 'transfer-encoding'];
  const kept = Object.entries(headers).filter(([name]) => !perHop.includes(name));
  return Object.fromEntries(kept.map(([name, value]) => [name, String(value)]));
}
