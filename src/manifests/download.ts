import { basicLoginOf } from '../support/basic-login.js';
import { collectWithin } from '../support/bounded.js';
import { FluxstrapError } from '../support/errors.js';
import type { HttpReply } from '../support/http.js';
import { isTransientStatus, isUntrustedCertificate, retryAfterIn } from '../support/http-faults.js';
import type { Operation } from '../support/operation.js';
import { withOwnSignal } from '../support/operation.js';
import { createRetry, type Failure, type Outcome } from '../support/retry.js';
import type { WebRequest } from '../support/web-client.js';
import { createWebClient } from '../support/web-client.js';
import { maxFileBytes, otherSources, tooLargeFile } from './release-file.js';

interface Reader<T> {
  /** Sees each redirect before it is followed, and may end the request with a value. */
  readonly redirect?: (target: URL) => T | undefined;
  readonly body?: (reply: HttpReply) => Promise<T>;
  /** Whether a permanent error response is treated like a 404. */
  readonly mayBeRefused?: boolean | undefined;
}

const maxAttempts = 10;
const idleTimeoutMs = 15_000;

/** The bytes as they were sent, or undefined for a 404. User info in `url` is a login for its origin alone. */
export function download(url: URL, operation: Operation): Promise<Buffer | undefined> {
  // Some servers call a .tar.gz file gzip-encoded. No encoding was asked for, so none is undone.
  const body = async ({ chunks }: HttpReply): Promise<Buffer> => {
    const content = await collectWithin(chunks, maxFileBytes);
    if (!content) throw tooLargeFile(shownUrl(url));
    return content;
  };
  return get(url, { body }, operation);
}

/** Follows the redirects of `url` until `find` returns a value for one of their addresses. */
export function findInRedirects<T>(
  url: URL,
  find: (target: URL) => T | undefined,
  operation: Operation,
  { mayBeRefused = false } = {},
): Promise<T | undefined> {
  return get(url, { redirect: find, mayBeRefused }, operation);
}

/** The URL for a message. Its user info and query are left out, because they may hold a login. */
export function shownUrl({ origin, pathname }: URL): string {
  return origin + pathname;
}

function get<T>(start: URL, reader: Reader<T>, operation: Operation): Promise<T | undefined> {
  const summaryAt = ({ origin }: URL): string =>
    `Cannot download ${shownUrl(start)}${origin === start.origin ? '' : ` from ${origin}`}`;
  let found: T | undefined;
  const request: WebRequest<Outcome<T | undefined>> = {
    method: 'GET',
    headers: { authorization: basicLoginOf(start) },
    shouldFollow(target) {
      found = reader.redirect?.(target);
      return found === undefined;
    },
    async read(reply, url) {
      if (found !== undefined) return { value: found };
      if (reply.status === 200) return { value: await reader.body?.(reply) };
      const failure = replyFailure(summaryAt(url), reply);
      return reply.status === 404 || (reader.mayBeRefused && failure.attempts === 1) ? { value: undefined } : failure;
    },
    explain: (url, detail, cause) => failed(summaryAt(url), detail, cause ? networkAdvice(cause) : undefined),
  };
  return withOwnSignal(operation.signal, (signal) => {
    const attempt = createWebClient({ signal, idleTimeoutMs, maxAttempts });
    return createRetry(operation)(operation.signal, () => attempt(start, request));
  });
}

function networkAdvice(cause: unknown): string {
  return isUntrustedCertificate(cause)
    ? "To trust a private CA, put its file's path in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
    : 'Check the address, and HTTPS_PROXY if you need a proxy.';
}

function replyFailure(summary: string, { status, headers }: HttpReply): Failure {
  const refused = status === 401 || status === 403;
  const advice = "A mirror's login goes in its URL, and it must answer 404 for a file that it lacks.";
  return {
    error: failed(summary, `The server answered HTTP ${status}.`, refused ? advice : undefined),
    attempts: isTransientStatus(status) ? maxAttempts : 1,
    retryAfter: retryAfterIn(headers['retry-after']) ?? 0,
  };
}

function failed(summary: string, detail: string, advice?: string): FluxstrapError {
  return new FluxstrapError('manifests', {
    summary,
    detail,
    remedy: advice ? `${advice} ${otherSources}` : otherSources,
  });
}
