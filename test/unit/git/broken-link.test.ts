import { expect, test } from 'vitest';
import { brokenLink } from '../../../src/git/broken-link.js';
import { faultOf, TrustError } from '../../../src/git/fault.js';
import { readHttpAnswer } from '../../../src/git/http-answer.js';
import { readSshAnswer } from '../../../src/git/ssh/answer.js';
import type { Answer } from '../../../src/git/transport.js';
import { FluxstrapError } from '../../../src/support/errors.js';

const https = (words: string) =>
  readHttpAnswer(`fatal: unable to access 'https://git.example.com/a.git/': ${words}\n`, []);
const ssh = (words: string) => readSshAnswer(`${words}\nfatal: Could not read from remote repository.\n`);
const transport = { credential: 'no credentials', loginAdvice: () => '' };

test.each<[Answer, string, boolean]>([
  [https('Could not resolve host: git.example.com'), 'name', true],
  [https('Could not resolve proxy: proxy.example.com'), 'name', true],
  [ssh('ssh: Could not resolve hostname git.example.com: Name or service not known'), 'name', true],
  [https("Failed to connect to git.example.com port 443 after 2 ms: Couldn't connect to server"), 'connection', true],
  [ssh('ssh: connect to host git.example.com port 22: Connection timed out'), 'connection', true],
  [
    https("Failed to connect to proxy.example.com port 3128 after 2 ms: Couldn't connect to server"),
    'connection',
    false,
  ],
  [https('Failed to connect to git.example.com port 443 via proxy.example.com after 2 ms'), 'connection', false],
  [https('CONNECT tunnel failed, response 403'), 'connection', false],
  [https('gnutls_handshake() failed: An unexpected TLS packet was received.'), 'trust', true],
  [{ text: 'Who are you?', status: 401 }, 'login', true],
  [{ text: 'remote: A backend answered HTTP 401.', status: 403 }, 'read', true],
  [{ text: 'The server answered HTTP 403 Forbidden.', status: 403 }, 'read', true],
  [ssh('ERROR: This key may not read this repository.'), 'read', true],
])('%j breaks at %s', (answer, link, provesEarlier) => {
  const fault = faultOf(answer, {
    url: 'https://git.example.com/a.git',
    access: 'read',
    transport,
    reachedBefore: false,
  });
  expect(brokenLink(fault, 'git.example.com')).toEqual({ link, provesEarlier });
});

test("an error's class, and not its wording, makes it one of trust", () => {
  const linkOf = (error: FluxstrapError) => brokenLink(error, 'git.example.com').link;
  expect(linkOf(new TrustError('git', { summary: 'Any wording' }))).toBe('trust');
  expect(linkOf(new FluxstrapError('git', { summary: 'Mentions a host key' }))).toBe('connection');
});
