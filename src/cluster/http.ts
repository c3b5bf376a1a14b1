import { FluxstrapError } from '../support/errors.js';
import { type HttpReply, readBodyWithin } from '../support/http.js';

const maxBytes = 256 * 1024 * 1024;

export async function readBody(reply: HttpReply, limit = maxBytes): Promise<Buffer> {
  const body = await readBodyWithin(reply, limit);
  if (!body) throw tooLarge(limit);
  return body;
}

/** Returns complete lines only: what follows the last line break was cut off. */
export async function* readLines({ chunks }: HttpReply, limit = maxBytes): AsyncIterable<Buffer> {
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

function tooLarge(limit: number): FluxstrapError {
  return new FluxstrapError('cluster', {
    summary: `A reply is larger than ${limit / 1024 / 1024} MiB`,
    remedy: 'Check that the configured addresses are those of the cluster and its login service.',
  });
}
