import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { systemCodeOf } from './errors.js';

/** All of a stream, or undefined as soon as it exceeds `limit` bytes. */
export async function collectWithin(stream: AsyncIterable<Buffer>, limit: number): Promise<Buffer | undefined> {
  const parts: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) return undefined;
    parts.push(chunk);
  }
  return Buffer.concat(parts);
}

/** Undefined as soon as the output exceeds `limit` bytes. */
export async function gunzipWithin(packed: Buffer, limit: number): Promise<Buffer | undefined> {
  try {
    return await promisify(gunzip)(packed, { maxOutputLength: limit });
  } catch (error) {
    if (systemCodeOf(error) === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw error;
  }
}
