import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createAuthority } from './certificates.js';
import { askBackend, type Reply } from './git-backend.js';
import { listenOnLoopback } from './ports.js';
import { createRepository, type Repository, type RepositoryOptions } from './repository.js';

export type Login = { readonly username: string; readonly password: string } | { readonly bearerToken: string };

/** These can be assigned on a running server. */
interface Settings {
  /** Without it, anyone may read and push. */
  login?: Login | undefined;
  /** May read; its pushes get a 403. */
  readOnlyLogin?: Login | undefined;
  /** Milliseconds added to every request. */
  delay?: number | undefined;
}

export interface GitServerOptions extends Readonly<Settings> {
  readonly tls?: boolean;
  /** Whether partial fetches, such as `--filter=blob:none`, are offered. They are by default. */
  readonly filters?: boolean;
  /** True by default. */
  readonly protocolV2?: boolean;
}

export interface GitRequest {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  readonly service: 'git-upload-pack' | 'git-receive-pack' | undefined;
  readonly headers: IncomingHttpHeaders;
  /** True for the request that carries a push's commits, not for those that prepare it. */
  readonly isPush: boolean;
  /** True if the stand-in sent it, and not the code under test. */
  readonly isFromCluster: boolean;
  /** Undefined until it is answered, and for ever if a fault took the answer's place. */
  status: number | undefined;
  /** The size of the reply's body. */
  bytesSent: number;
}

/**
 * A reply is sent in place of the server's own. `stall` never answers. `reset` cuts the connection before
 * Git sees the request, and `drop-reply` cuts it after Git has acted on it.
 */
export type Fault = Reply | 'stall' | 'reset' | 'drop-reply';

/** Sees each request before the login check. It may do work first, such as a rival commit, and may return a fault. */
// biome-ignore lint/suspicious/noConfusingVoidType: an interceptor that only does work returns nothing.
export type Interceptor = (request: GitRequest) => Fault | void | Promise<Fault | void>;

export interface GitServer extends Settings {
  readonly url: string;
  /** The authority behind the server's certificate, PEM. */
  readonly ca: string;
  /** Every request so far, in order of arrival. Empty it to start counting afresh. */
  readonly requests: GitRequest[];
  /** Adds an interceptor, and returns the function that removes it. The first fault wins. */
  intercept(interceptor: Interceptor): () => void;
  /** Served at `<url>/<name>.git`, and without the suffix. The name may contain slashes. */
  createRepository(name: string, options?: RepositoryOptions): Promise<Repository>;
  stop(): Promise<void>;
}

/** Serves Git's smart HTTP protocol on loopback. Pushes that are not fast-forward are denied. */
export async function startGitServer(options: GitServerOptions = {}): Promise<GitServer> {
  const { tls = false, filters = true, protocolV2 = true, ...settings } = options;
  const root = await mkdtemp(join(tmpdir(), 'fluxstrap-lab-git-'));
  const authority = createAuthority();
  const interceptors = new Set<Interceptor>();

  const serve = async (incoming: IncomingMessage, response: ServerResponse): Promise<void> => {
    const body = await buffer(incoming);
    const request = describe(incoming, body);
    server.requests.push(request);
    if (server.delay) await sleep(server.delay);
    let fault: Fault | undefined;
    for (const interceptor of [...interceptors]) fault ??= (await interceptor(request)) ?? undefined;
    if (fault === 'stall') return;
    if (fault === 'reset') return void response.destroy();
    const user = server.login && 'username' in server.login ? server.login.username : 'anonymous';
    const reply =
      typeof fault === 'object'
        ? fault
        : (refusal(request, server) ?? (await askBackend(incoming, body, { root, user, protocolV2 })));
    if (fault === 'drop-reply') return void response.destroy();
    request.status = reply.status;
    request.bytesSent = Buffer.byteLength(reply.body ?? '');
    response.writeHead(reply.status, { 'Content-Type': 'text/plain', ...reply.headers }).end(reply.body);
  };

  const http = tls ? createTlsServer(authority.serverCertificate()) : createServer();
  // A client on a busy machine must not find its idle connection closed between two requests.
  http.keepAliveTimeout = 0;
  http.on('request', (incoming, response) => {
    serve(incoming, response).catch((error) => {
      if (incoming.complete) console.error('The Git server failed on a request:', error);
      response.destroy();
    });
  });
  const listener = await listenOnLoopback(http);
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${listener.port}`;
  const server: GitServer = {
    ...settings,
    url,
    ca: authority.ca,
    requests: [],
    intercept(interceptor) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
    createRepository: (name, contents) =>
      createRepository({ dir: join(root, `${name}.git`), url: `${url}/${name}.git`, filters }, contents),
    async stop() {
      await listener.close();
      await rm(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
  return server;
}

function describe({ method = 'GET', url = '/', headers }: IncomingMessage, body: Buffer): GitRequest {
  const service = (['git-upload-pack', 'git-receive-pack'] as const).find((name) => url.endsWith(name));
  // Before a large push, git tests its login with a lone flush packet of four bytes.
  const isPush = service === 'git-receive-pack' && body.length > 4;
  const agent = headers['user-agent'] ?? '';
  const isRealController = Boolean(process.env.FLUXSTRAP_LAB_CONTROLLERS) && agent.startsWith('go-git');
  const isFromCluster = agent === 'git/stand-in' || isRealController;
  const path = url.replace(/\?.*/, '');
  return { method, path, service, headers, isPush, isFromCluster, status: undefined, bytesSent: 0 };
}

function refusal({ headers, service }: GitRequest, { login, readOnlyLogin }: Settings): Reply | undefined {
  if (readOnlyLogin && headers.authorization === authorization(readOnlyLogin)) {
    return service === 'git-receive-pack' ? { status: 403, body: 'This login may only read.\n' } : undefined;
  }
  if (!login || headers.authorization === authorization(login)) return undefined;
  return { status: 401, headers: { 'WWW-Authenticate': 'Basic realm="lab"' }, body: 'Invalid credentials.\n' };
}

function authorization(login: Login): string {
  if ('bearerToken' in login) return `Bearer ${login.bearerToken}`;
  return `Basic ${Buffer.from(`${login.username}:${login.password}`).toString('base64')}`;
}
