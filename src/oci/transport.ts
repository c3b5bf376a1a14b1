import type { IncomingHttpHeaders } from 'node:http';
import { collectWithin } from '../support/bounded.js';
import { listAt, textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { isTransientStatus, isUntrustedCertificate, retryAfterIn } from '../support/http-faults.js';
import { parseJson } from '../support/json.js';
import type { Operation } from '../support/operation.js';
import { createRetry, type Outcome } from '../support/retry.js';
import { createWebClient, resolveLink } from '../support/web-client.js';
import type { ArtifactSource } from './source.js';

export interface Request {
  readonly accept?: string | undefined;
  /** Sent only to the origin of the request's URL, and so never to the blob storage that a registry redirects to. */
  readonly authorization?: string | undefined;
  /** Makes the request a POST. Its redirects are not followed, because the form holds a login. */
  readonly form?: URLSearchParams | undefined;
  readonly maxBytes: number;
}

export interface Reply {
  /** Where the redirects ended. */
  readonly url: URL;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** Follows redirects, and retries after transient errors. */
export type Send = (url: URL, request: Request) => Promise<Reply>;

const maxAttempts = 6;
const maxErrorBytes = 64 * 1024;
const idleTimeoutMs = 15_000;

/** The transport's sockets close when the operation's signal aborts. */
export function createTransport(source: ArtifactSource, operation: Operation): Send {
  const { signal } = operation;
  const { certificateAuthority, insecure } = source;
  const client = createWebClient({ signal, idleTimeoutMs, maxAttempts, certificateAuthority, insecure });
  const retry = createRetry(operation);

  const attempt = (start: URL, { accept, authorization, form, maxBytes }: Request): Promise<Outcome<Reply>> =>
    client<Outcome<Reply>>(start, {
      method: form ? 'POST' : 'GET',
      headers: { accept, authorization, 'content-type': form && 'application/x-www-form-urlencoded' },
      body: form?.toString(),
      shouldFollow: () => !form,
      async read({ status, headers, chunks }, url) {
        // Some stores call a .tar.gz gzip-encoded. No encoding was asked for, so none is undone.
        const body = await collectWithin(chunks, status === 200 ? maxBytes : maxErrorBytes);
        if (!body && status === 200) throw pullFailure(source, `${url.origin} sent more than ${maxBytes} bytes.`);
        const reply = { url, status, headers, body: body ?? Buffer.alloc(0) };
        if (!isTransientStatus(status)) return { value: reply };
        const retryAfter = retryAfterIn(headers['retry-after']) ?? 0;
        return { error: pullFailure(source, describeReply(reply)), attempts: maxAttempts, retryAfter };
      },
      explain: (url, detail, cause) =>
        pullFailure(source, `${url.origin}: ${detail}`, cause ? networkRemedy(cause) : undefined, cause),
    });

  return (url, request) => retry(signal, () => attempt(url, request));
}

/** The address of a token service or a next page, which the server at `from` has named. */
export function linkedUrl(source: ArtifactSource, from: URL, link: string | undefined): URL {
  const target = resolveLink(from, link, source.insecure);
  if (typeof target === 'string') throw pullFailure(source, `${from.origin} refers to ${target}.`);
  return target;
}

/** Only the codes of a registry's errors are shown: paths, queries and free text may hold a token. */
export function describeReply({ url, status, body }: Reply): string {
  const codes = listAt(parseJson(body), 'errors').flatMap(
    (error) => textAt(error, 'code')?.match(/^[A-Z_]{1,40}$/) ?? [],
  );
  return `${url.origin} answered HTTP ${status}${codes[0] ? ` (${codes[0]})` : ''}.`;
}

export function pullFailure({ url }: ArtifactSource, detail: string, remedy?: string, cause?: unknown): FluxstrapError {
  return new FluxstrapError('registry', { summary: `Cannot pull ${url}`, detail, remedy }, { cause });
}

function networkRemedy(cause: unknown): string {
  return isUntrustedCertificate(cause)
    ? "Give the source the CA that signed the registry's certificate."
    : 'Check the address, and HTTPS_PROXY if you need a proxy. A source with plain HTTP must be marked insecure.';
}
