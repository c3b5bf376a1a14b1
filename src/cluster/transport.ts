import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { type HttpReply, sendHttp } from '../support/http.js';
import { parseJson } from '../support/json.js';
import { type Operation, untilAborted } from '../support/operation.js';
import { createRetry, type Outcome } from '../support/retry.js';
import type { ServerAccess } from './access.js';
import { createAgents } from './agents.js';
import { type Credential, isSame } from './credential.js';
import { type ApiFailure, networkFailure, notAnApiServer, replyFailure } from './failures.js';
import { readBody } from './http.js';
import { redactSecret } from './redact.js';
import { createReadLimit, createThrottle, type Rate } from './throttle.js';

export interface ApiRequest {
  /** For messages: `apply Deployment flux-system/source-controller`. */
  readonly action: string;
  readonly method?: 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | undefined>>;
  readonly accept?: string | undefined;
  readonly contentType?: string;
  readonly body?: object;
  /** Replaces the operation's signal, and must abort when that one does. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * Authenticates, retries and explains failures. It throws an ApiError with status 404 only if the object or kind is
 * really absent.
 */
export interface Transport {
  request(request: ApiRequest): Promise<unknown>;
  /** Resolves once the server has accepted the request, leaving the body to the caller. */
  stream(request: ApiRequest): Promise<HttpReply>;
}

type Read<T> = (reply: HttpReply, summary: string) => Promise<T>;

/**
 * In milliseconds. A server that is known to be there may be waiting up to 30 s for a webhook, but a dead
 * connection is likelier, so only watches and repeated requests wait that long.
 */
const defaultIdleTimeoutsMs = { unknownServer: 15_000, knownServer: 40_000 };

export function createTransport(
  access: ServerAccess,
  rate: Rate,
  operation: Operation,
  idleTimeoutsMs = defaultIdleTimeoutsMs,
): Transport {
  const { endpoint, login } = access;
  const agentFor = createAgents(access, operation.signal);
  const throttle = createThrottle(rate);
  const withReadSlot = createReadLimit();
  const retry = createRetry(operation);
  const sent = new WeakSet<ApiRequest>();
  let answered = false;
  /** Set once the server has proved to be an API server: whether its replies reach us with an Audit-Id. */
  let stampsReplies: boolean | undefined;
  let probe: Promise<unknown> | undefined;

  const send = (request: ApiRequest, credential: Credential, signal: AbortSignal): Promise<HttpReply> => {
    const url = new URL(`${endpoint.server}${request.path}`);
    for (const [name, value] of Object.entries(request.query ?? {})) if (value) url.searchParams.set(name, `${value}`);
    const mayBeSlow = answered && (request.query?.watch || sent.has(request));
    sent.add(request);
    return sendHttp(url, {
      method: request.method ?? 'GET',
      headers: {
        ...access.impersonation,
        authorization: credential.authorization,
        accept: request.accept ?? 'application/json',
        'accept-encoding': endpoint.compression && !request.query?.watch ? 'gzip' : undefined,
        'content-type': request.body && (request.contentType ?? 'application/json'),
      },
      body: request.body && JSON.stringify(request.body),
      agent: agentFor(credential),
      signal,
      idleTimeoutMs: mayBeSlow ? idleTimeoutsMs.knownServer : idleTimeoutsMs.unknownServer,
    });
  };

  const attempt = async <T>(request: ApiRequest, signal: AbortSignal, read: Read<T>): Promise<Outcome<T>> => {
    const summary = `Cannot ${request.action} at ${endpoint.server} with ${access.identity}`;
    const mask = (text: string): string =>
      request.path.includes('/secrets') ? redactSecret(text, request.body) : text;
    const exchange = async (credential: Credential, mayRenew: boolean): Promise<Outcome<T> | ApiFailure> => {
      const reply = await send(request, credential, signal);
      answered = true;
      if (reply.status < 300) return { value: await read(reply, summary) };
      const failure = replyFailure(summary, reply, await readBody(reply), mask);
      if (reply.status !== 401 || !mayRenew) return failure;
      const renewed = await untilAborted(login.credential(credential), signal);
      return isSame(renewed, credential) ? failure : exchange(renewed, false);
    };

    let outcome: Outcome<T> | ApiFailure;
    try {
      const run = (): Promise<Outcome<T> | ApiFailure> =>
        throttle(signal, async () => exchange(await untilAborted(login.credential(), signal), true));
      outcome = await (request.method || request.query?.watch ? run() : withReadSlot(signal, run));
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof FluxstrapError) throw error;
      return networkFailure(summary, error, answered);
    }
    if ('vague404' in outcome && outcome.vague404 && !(await isFromApiServer(request, outcome.vague404, signal))) {
      throw notAnApiServer(summary, 404);
    }
    return outcome;
  };

  /** The 404 for an unknown kind looks like any web server's, so it needs other evidence. */
  const isFromApiServer = async (request: ApiRequest, reply: HttpReply, signal: AbortSignal): Promise<boolean> => {
    if (request.path === '/api') return false;
    if (stampsReplies === undefined) {
      probe ??= call({ action: request.action, path: '/api' }, readObject);
      await untilAborted(probe, signal);
    }
    return !stampsReplies || 'audit-id' in reply.headers;
  };

  const readObject: Read<unknown> = async (reply, summary) => {
    const content = parseJson(await readBody(reply));
    // Only the reply for /version has no kind.
    if (!textAt(content, 'kind') && !textAt(content, 'gitVersion')) throw notAnApiServer(summary, reply.status);
    stampsReplies ||= 'audit-id' in reply.headers;
    return content;
  };

  const call = <T>(request: ApiRequest, read: Read<T>): Promise<T> => {
    const signal = request.signal ?? operation.signal;
    return retry(signal, () => attempt(request, signal, read));
  };

  return {
    request: (request) => call(request, readObject),
    stream: (request) => call(request, async (reply) => reply),
  };
}
