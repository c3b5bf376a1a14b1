import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { replyFailure } from '../../../src/cluster/failures.js';

test.each([
  [422, 'field is immutable', 1],
  [500, 'failed to create typed patch object: .spec.x: field not declared in schema', 1],
  [500, 'etcdserver: request is too large', 1],
  [500, 'failed calling webhook "a": connection refused', 6],
  [500, 'something unheard of', 6],
  [500, 'etcdserver: leader changed', Infinity],
  [503, 'apiserver is shutting down', Infinity],
  [429, 'Too many requests', Infinity],
])('HTTP %i "%s" deserves %s attempts', (status, message, attempts) => {
  const reply = { status, headers: {}, chunks: Readable.from([]) };
  const body = Buffer.from(JSON.stringify({ kind: 'Status', message }));
  expect(replyFailure('Cannot apply', reply, body, String)).toMatchObject({
    attempts,
    error: { detail: `${message} (HTTP ${status})` },
  });
});
