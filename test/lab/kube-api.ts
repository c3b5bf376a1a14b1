import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { text } from 'node:stream/consumers';

/** Any Kubernetes object. Beyond its identity it is untyped, so that a test can reach into it freely. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: Untyped };
  [field: string]: Untyped;
}

// biome-ignore lint/suspicious/noExplicitAny: the API server validates these fields; the lab does not repeat its schemas.
type Untyped = any;

export interface Connection {
  readonly url: string;
  /** PEM. */
  readonly ca: string;
  readonly token: string;
}

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** A small client for the lab's own use. Paths are API paths, such as `/api/v1/namespaces/flux-system`. */
export interface KubeApi {
  /** Its `kind` is a generic one. */
  getMetadata(path: string): Promise<Manifest | undefined>;
  /** Undefined if the object, or its kind, does not exist. */
  get(path: string): Promise<Manifest | undefined>;
  /** Empty if the kind does not exist. */
  list(path: string): Promise<Manifest[]>;
  post(path: string, body: object): Promise<Manifest>;
  /** An array is a JSON patch, and anything else a merge patch. */
  patch(path: string, patch: object): Promise<Manifest>;
  /** Asks for deletion and does not wait for it. An absent object is fine. */
  delete(path: string): Promise<void>;
  /** A forced server-side apply. */
  applyAs(fieldManager: string, object: Manifest, options?: { readonly dryRun?: boolean }): Promise<Manifest>;
  /** Finds an object's path by discovery. Throws a 404 if the server has no such kind. */
  pathOf(object: Manifest): Promise<string>;
  /** The raw reply to a GET, for watches and health checks. */
  open(path: string): Promise<IncomingMessage>;
  /** The same connections, impersonating a user. */
  as(user: string, group?: string): KubeApi;
  close(): void;
}

export function connectTo(connection: Connection, userAgent: string): KubeApi {
  return clientOf(connection, new Agent({ ca: connection.ca, keepAlive: true }), { 'user-agent': userAgent });
}

function clientOf(connection: Connection, agent: Agent, identity: Readonly<Record<string, string>>): KubeApi {
  const { url, token } = connection;
  const discovered = new Map<string, { name: string; kind: string; namespaced: boolean }[]>();

  const send = (method: string, path: string, body?: object, type = 'application/json'): Promise<IncomingMessage> =>
    new Promise((resolve, reject) => {
      const headers = {
        authorization: `Bearer ${token}`,
        ...identity,
        [method === 'GET' ? 'accept' : 'content-type']: type,
      };
      const outgoing = request(url + path, { method, agent, headers }, resolve);
      outgoing.on('error', (error) => {
        // A kept connection may have been cut by a restart of the server.
        if (outgoing.reusedSocket) resolve(send(method, path, body, type));
        else reject(error);
      });
      outgoing.end(body && JSON.stringify(body));
    });
  const call = async (...args: Parameters<typeof send>): Promise<Manifest> => {
    const response = await send(...args);
    const body = await text(response);
    const { statusCode = 0 } = response;
    if (statusCode < 300) return JSON.parse(body);
    throw new ApiError(statusCode, body.startsWith('{') ? JSON.parse(body).message : body);
  };
  const get: KubeApi['get'] = (path) => call('GET', path).catch(ignoreAbsent);

  const pathOf: KubeApi['pathOf'] = async ({ apiVersion, kind, metadata }) => {
    const root = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const find = () => discovered.get(root)?.find((entry) => entry.kind === kind && !entry.name.includes('/'));
    if (!find()) discovered.set(root, (await get(root))?.resources ?? []);
    const resource = find();
    if (!resource) throw new ApiError(404, `no matches for kind "${kind}" in version "${apiVersion}"`);
    const scope = resource.namespaced ? `/namespaces/${metadata.namespace ?? 'default'}` : '';
    return `${root}${scope}/${resource.name}/${encodeURIComponent(metadata.name)}`;
  };

  return {
    get,
    getMetadata: (path) =>
      call('GET', path, undefined, 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1').catch(ignoreAbsent),
    pathOf,
    list: async (path) => (await get(path))?.items ?? [],
    post: (path, body) => call('POST', path, body),
    patch: (path, patch) =>
      call('PATCH', path, patch, `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json`),
    delete: async (path) => void (await call('DELETE', `${path}?propagationPolicy=Background`).catch(ignoreAbsent)),
    async applyAs(fieldManager, object, { dryRun = false } = {}) {
      const query = `?fieldManager=${fieldManager}&force=true${dryRun ? '&dryRun=All' : ''}`;
      return call('PATCH', (await pathOf(object)) + query, object, 'application/apply-patch+yaml');
    },
    open: (path) => send('GET', path),
    as: (user, group) =>
      clientOf(connection, agent, {
        ...identity,
        'impersonate-user': user,
        ...(group && { 'impersonate-group': group }),
      }),
    close: () => agent.destroy(),
  };
}

/** For `catch`: turns a 404 into `undefined`. */
export function ignoreAbsent(error: unknown): undefined {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}
