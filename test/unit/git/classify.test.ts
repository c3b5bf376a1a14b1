import { expect, test } from 'vitest';
import { classify } from '../../../src/git/classify.js';
import { readHttpAnswer } from '../../../src/git/http-answer.js';

const access = "fatal: unable to access 'https://git.example.com/a.git/':";
const rejected = '!\t1234:refs/heads/main\t[remote rejected]';
const traced = (...headers: string[]) =>
  headers.map((header) => `10:00:00.123456 http.c:725              <= Recv header: ${header}\n`).join('');

test.each([
  ['unreachable', `${access} Could not resolve host: git.example.com`],
  ['unreachable', `${access} Could not resolve proxy: proxy.example.com`],
  ['certificate', `${access} SSL certificate problem: unable to get local issuer certificate`],
  ['certificate', `${access} SSL: no alternative certificate subject name matches target host name`],
  ['transient', `${access} gnutls_handshake() failed: The TLS connection was non-properly terminated.`],
  ['transient', 'fetch-pack: unexpected disconnect while reading sideband packet\nfatal: early EOF'],
  ['transient', `${traced('HTTP/2 403', 'retry-after: 60')}${access} The requested URL returned error: 403`],
  ['proxy', `${traced('HTTP/1.1 403 Forbidden')}${access} CONNECT tunnel failed, response 403`],
  ['contention', `${rejected} (incorrect old value provided)`],
  ['contention', `${rejected} (cannot lock ref 'refs/heads/main': is at 12 but expected 34)`],
  ['refusal', `remote: cannot lock ref: Permission denied\n${rejected} (failed to update ref)`],
  ['refusal', `remote: error: GH013: Repository rule violations found\n${rejected} (push declined)`],
  ['refusal', `${traced('HTTP/1.1 413 Too Large')}error: RPC failed; HTTP 413`],
  ['refusal', 'fatal: dumb http transport does not support shallow capabilities'],
])('%s: %s', (kind, output) => {
  expect(classify(readHttpAnswer(output, []))).toBe(kind);
});

test('an answer holds the last response, and neither the trace nor a secret', () => {
  const output = `${traced('HTTP/1.1 429 Slow', 'Retry-After: 9', 'HTTP/1.1 401 No', 'Set-Cookie: x')}remote: a.b is a bad key for http://u:p@proxy\n`;
  expect(readHttpAnswer(output, ['a.b', 'e'])).toEqual({
    status: 401,
    text: 'The server answered HTTP 401 No.\nremote: *** is a bad key for http://u:p@proxy\n',
  });
});

test('Retry-After may be a date', () => {
  const output = traced('HTTP/1.1 503 Busy', 'Retry-After: Wed, 21 Oct 2015 07:28:00 GMT');
  expect(readHttpAnswer(output, []).retryAfter).toBe(0);
});
