import http from 'node:http';
import https from 'node:https';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { FluxstrapError, messageOf, systemCodeOf } from '../support/errors.js';
import { version } from '../support/version.js';

export interface HttpRequest {
  readonly method: string;
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body?: string | undefined;
  readonly agent: http.Agent;
  readonly signal: AbortSignal;
  /** How many milliseconds of silence, before or during the reply, count as a stall. */
  readonly patience: number;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  /** Must be read, or else the signal aborted. */
  readonly chunks: AsyncIterable<Buffer>;
}

const mostBytes = 256 * 1024 * 1024;

/** Sends one request, and resolves as soon as the reply's headers are in. */
export function sendHttp(
  url: URL,
  { method, headers, body, agent, signal, patience }: HttpRequest,
): Promise<HttpReply> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = (url.protocol === 'https:' ? https : http).request(url, {
      method,
      agent,
      // Node frames the body of a DELETE only when it is told the length.
      headers: onWire({ ...headers, 'content-length': body && String(Buffer.byteLength(body)) }),
    });
    let response: http.IncomingMessage | undefined;
    const stop = (error: Error): void => {
      (response ?? request).destroy(error);
      finish();
      reject(error);
    };
    const abort = (): void => stop(signal.reason);
    const stall = (): void =>
      stop(Object.assign(new Error(`Nothing was received for ${patience / 1000}s`), { code: 'ETIMEDOUT' }));
    const timer = setTimeout(stall, patience);
    const finish = (): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    };
    async function* read(source: http.IncomingMessage): AsyncIterable<Buffer> {
      for await (const chunk of source) {
        timer.refresh();
        yield chunk;
      }
    }

    signal.addEventListener('abort', abort, { once: true });
    request.on('error', stop).on('response', (incoming) => {
      response = incoming.on('close', finish);
      resolve({ status: incoming.statusCode ?? 0, headers: incoming.headers, chunks: read(incoming) });
    });
    request.end(body === undefined ? undefined : Buffer.from(body));
  });
}

export async function readBody({ chunks, headers }: HttpReply, limit = mostBytes): Promise<Buffer> {
  const parts: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > limit) throw tooLarge(limit);
    parts.push(chunk);
  }
  if (headers['content-encoding'] !== 'gzip') return Buffer.concat(parts);
  return promisify(gunzip)(Buffer.concat(parts), { maxOutputLength: limit }).catch((error: unknown) => {
    throw systemCodeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? tooLarge(limit) : error;
  });
}

/** Gives complete lines only: what follows the last line break was cut off. */
export async function* readLines({ chunks }: HttpReply, limit = mostBytes): AsyncIterable<Buffer> {
  let parts: Buffer[] = [];
  let size = 0;
  for await (let chunk of chunks) {
    for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n')) {
      yield Buffer.concat([...parts, chunk.subarray(0, end)]);
      [parts, size, chunk] = [[], 0, chunk.subarray(end + 1)];
    }
    parts.push(chunk);
    size += chunk.length;
    if (size > limit) throw tooLarge(limit);
  }
}

/** Node leaves the message empty when every address of a host fails. */
export function describeFault(error: unknown): string {
  return error instanceof AggregateError ? error.errors.map(messageOf).join('; ') : messageOf(error).trim();
}

/** Node writes header values as Latin-1, and Kubernetes reads them as UTF-8. */
function onWire(headers: HttpRequest['headers']): http.OutgoingHttpHeaders {
  const wire: http.OutgoingHttpHeaders = { 'user-agent': `fluxstrap/${version}` };
  for (const [name, values] of Object.entries(headers)) {
    if (values !== undefined) wire[name] = [values].flat().map((value) => Buffer.from(value).toString('latin1'));
  }
  return wire;
}

function tooLarge(limit: number): FluxstrapError {
  return new FluxstrapError('cluster', {
    summary: `A reply is larger than ${limit / 1024 / 1024} MiB`,
    remedy: 'Check that the configured addresses are those of the cluster and its login service.',
  });
}
