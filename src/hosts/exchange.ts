import type { IncomingHttpHeaders } from 'node:http';
import { readBodyWithin } from '../support/http.js';
import { parseJson } from '../support/json.js';
import type { Operation } from '../support/operation.js';
import type { Outcome } from '../support/retry.js';
import { createWebClient } from '../support/web-client.js';
import { type Action, connectionError, hostError, maxAttempts, replyFailure } from './failures.js';
import type { HostAccess } from './project.js';
import { rateLimitFailure } from './rate-limit.js';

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

/** Makes one attempt at a request. */
type Exchange = (action: Action, request: Request) => Promise<Outcome<Answer>>;

const maxBytes = 32 * 2 ** 20;
const idleTimeoutMs = 30_000;

export function openExchange(access: HostAccess, host: string, operation: Operation): Exchange {
  const { apiUrl, token, certificateAuthority } = access;
  const base = new URL(apiUrl);
  const mask = (text: string): string => (token ? text.replaceAll(token, '***') : text);
  const client = createWebClient({ signal: operation.signal, idleTimeoutMs, maxAttempts, certificateAuthority });

  return (action, { method, path, body }) =>
    client<Outcome<Answer>>(new URL(base.origin + base.pathname.replace(/\/+$/, '') + path), {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        accept: 'application/json',
        'accept-encoding': 'gzip',
        'content-type': body && 'application/json',
      },
      body: body && JSON.stringify(body),
      // A renamed repository redirects within the API's origin. No other origin could answer without the token.
      shouldFollow({ origin }) {
        if (origin === base.origin) return true;
        throw connectionError(host, action, mask(`It redirects to ${origin}, where the token is not sent.`));
      },
      async read(reply) {
        const bytes = await readBodyWithin(reply, maxBytes);
        if (!bytes) throw hostError(host, action, `The reply is larger than ${maxBytes / 2 ** 20} MiB.`);
        const answer = { status: reply.status, headers: reply.headers, data: parseJson(bytes) };
        if (answer.status === 204 || (answer.status < 300 && answer.data !== undefined)) return { value: answer };
        const failure = replyFailure(host, action, answer, mask);
        return rateLimitFailure(failure.error, answer, operation) ?? failure;
      },
      explain: (_, detail, cause) => connectionError(host, action, cause ? detail : mask(detail), cause),
    });
}
