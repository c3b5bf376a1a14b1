import type { Agent, IncomingHttpHeaders } from 'node:http';
import { machineAuthorities } from '../support/authorities.js';
import { FluxstrapError } from '../support/errors.js';
import { readBodyWithin, sendHttp } from '../support/http.js';
import { parseJson } from '../support/json.js';
import type { Operation } from '../support/operation.js';
import { chooseProxy, createAgent } from '../support/proxy.js';
import { type Action, type HostFailure, hostError, networkFailure, replyFailure } from './failures.js';
import { rateLimitFailure } from './rate-limit.js';

export interface ApiAccess {
  /** The kind of host, for messages. */
  readonly name: string;
  readonly apiUrl: string;
  readonly token: string;
  readonly certificateAuthority?: string | undefined;
}

export interface Request {
  readonly method: string;
  readonly path: string;
  readonly body?: object | undefined;
}

export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Undefined if the body is not JSON. */
  readonly data: unknown;
}

interface Exchange {
  /** As messages name it. */
  readonly host: string;
  /** One attempt at a request. */
  exchange(action: Action, request: Request): Promise<{ readonly value: Answer } | HostFailure>;
}

const maxRedirects = 5;
const maxBytes = 32 * 2 ** 20;
/** In milliseconds. */
const idleTimeoutMs = 30_000;

export function openExchange({ name, apiUrl, token, certificateAuthority }: ApiAccess, operation: Operation): Exchange {
  const { signal } = operation;
  const base = new URL(apiUrl);
  const host = `${name} at ${base.host}`;
  const mask = (text: string): string => (token ? text.replaceAll(token, '***') : text);
  let agent: Agent | undefined;
  let answered = false;

  async function send(action: Action, url: URL, { method, body }: Request): Promise<Answer> {
    agent ??= createAgent(base, {
      signal,
      proxy: chooseProxy(base),
      tls: { ca: certificateAuthority ? [certificateAuthority, ...machineAuthorities()] : undefined },
    });
    const headers = {
      authorization: `Bearer ${token}`,
      accept: 'application/json',
      'accept-encoding': 'gzip',
      'content-type': body && 'application/json',
    };
    const reply = await sendHttp(url, {
      method,
      headers,
      body: body && JSON.stringify(body),
      agent,
      signal,
      idleTimeoutMs,
    });
    answered = true;
    const bytes = await readBodyWithin(reply, maxBytes);
    if (!bytes) throw hostError(host, action, `The reply is larger than ${maxBytes / 2 ** 20} MiB.`);
    return { status: reply.status, headers: reply.headers, data: parseJson(bytes) };
  }

  /** A renamed repository redirects. The token follows only within the API's own origin. */
  async function follow(action: Action, request: Request): Promise<Answer> {
    let url = new URL(base.origin + base.pathname.replace(/\/+$/, '') + request.path);
    for (let redirects = 0; redirects <= maxRedirects; redirects++) {
      const answer = await send(action, url, request);
      const { location } = answer.headers;
      if (![301, 302, 307, 308].includes(answer.status) || !location || !URL.canParse(location, url.href))
        return answer;
      url = new URL(location, url);
      if (url.origin === base.origin) continue;
      const detail = mask(`It redirects to ${url.origin}, where the token is not sent.`);
      throw hostError(host, action, detail, 'If the API has moved there, correct `git.host.apiUrl`.');
    }
    throw hostError(host, action, `It redirects more than ${maxRedirects} times.`);
  }

  return {
    host,
    async exchange(action, request) {
      let answer: Answer;
      try {
        answer = await follow(action, request);
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof FluxstrapError) throw error;
        return networkFailure(host, action, error, answered);
      }
      if (answer.status === 204 || (answer.status < 300 && answer.data !== undefined)) return { value: answer };
      const failure = replyFailure(host, action, answer, mask);
      return rateLimitFailure(failure.error, answer, operation) ?? failure;
    },
  };
}
