import { setMaxListeners } from 'node:events';
import { basicLoginOf } from '../support/basic-login.js';
import { collectWithin } from '../support/bounded.js';
import { FluxstrapError } from '../support/errors.js';
import { describeFault, type HttpReply, sendHttp } from '../support/http.js';
import {
  attemptsAtFirstContact,
  isTransientStatus,
  isUntrustedCertificate,
  retryAfterIn,
} from '../support/http-faults.js';
import type { Operation } from '../support/operation.js';
import { chooseProxy, createAgent } from '../support/proxy.js';
import { createRetry, type Failure, type Outcome } from '../support/retry.js';
import { maxFileBytes, otherSources, tooLargeFile } from './release-file.js';

interface Reader<T> {
  /** Sees each redirect before it is followed, and may end the request with a value. */
  readonly redirect?: (target: URL) => T | undefined;
  readonly body?: (reply: HttpReply) => Promise<T>;
  /** Whether a permanent error response is treated like a 404. */
  readonly mayBeRefused?: boolean | undefined;
}

const maxRedirects = 10;
const maxAttempts = 10;
/** In milliseconds. */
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

/** The first thing that `find` sees in the addresses to which `url` redirects. */
export function findInRedirects<T>(
  url: URL,
  find: (target: URL) => T | undefined,
  operation: Operation,
  { mayBeRefused = false } = {},
): Promise<T | undefined> {
  return get(url, { redirect: find, mayBeRefused }, operation);
}

/** User info and queries carry logins. */
export function shownUrl({ origin, pathname }: URL): string {
  return origin + pathname;
}

function get<T>(start: URL, reader: Reader<T>, operation: Operation): Promise<T | undefined> {
  const answered = new Set<string>();

  const follow = async (url: URL, redirects: number, signal: AbortSignal): Promise<Outcome<T | undefined>> => {
    const summary = `Cannot download ${shownUrl(start)}${url.origin === start.origin ? '' : ` from ${url.origin}`}`;
    let reply: HttpReply;
    try {
      reply = await send(url, url.origin === start.origin ? basicLoginOf(start) : undefined, signal);
      answered.add(url.origin);
      if (reply.status === 200) return { value: await reader.body?.(reply) };
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof FluxstrapError) throw error;
      return networkFailure(summary, error, answered.has(url.origin));
    }
    if (![301, 302, 303, 307, 308].includes(reply.status)) {
      const failure = replyFailure(summary, reply);
      return reply.status === 404 || (reader.mayBeRefused && failure.attempts === 1) ? { value: undefined } : failure;
    }
    const target = redirectTarget(summary, url, reply, redirects);
    const value = reader.redirect?.(target);
    return value === undefined ? follow(target, redirects + 1, signal) : { value };
  };

  return createRetry(operation)(operation.signal, async () => {
    // Closes the attempt's sockets, and with them the replies that were not read.
    const attempt = new AbortController();
    const signal = AbortSignal.any([operation.signal, attempt.signal]);
    setMaxListeners(0, signal);
    try {
      return await follow(start, 0, signal);
    } finally {
      attempt.abort();
    }
  });
}

function send(url: URL, authorization: string | undefined, signal: AbortSignal): Promise<HttpReply> {
  const agent = createAgent(url, { signal, proxy: chooseProxy(url) });
  const bare = Object.assign(new URL(url), { username: '', password: '' });
  return sendHttp(bare, { method: 'GET', headers: { authorization }, agent, signal, idleTimeoutMs });
}

function redirectTarget(summary: string, from: URL, { headers: { location } }: HttpReply, redirects: number): URL {
  const target = location && URL.canParse(location, from.href) ? new URL(location, from) : undefined;
  if (!target || !/^https?:$/.test(target.protocol)) throw failed(summary, 'It redirects to no http(s) address.');
  if (from.protocol === 'https:' && target.protocol === 'http:') {
    throw failed(summary, `It redirects from https to ${target.origin}, which is not encrypted.`);
  }
  if (redirects >= maxRedirects) throw failed(summary, `It redirects more than ${maxRedirects} times.`);
  return target;
}

/** A server that has never answered probably has another address, or is out of reach. */
function networkFailure(summary: string, cause: unknown, answered: boolean): Failure {
  const advice = isUntrustedCertificate(cause)
    ? "To trust a private CA, put its file's path in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS."
    : 'Check the address, and HTTPS_PROXY if you need a proxy.';
  const error = failed(summary, describeFault(cause), advice);
  return { error, attempts: answered ? maxAttempts : attemptsAtFirstContact(cause) };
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
