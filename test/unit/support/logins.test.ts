import { afterEach, expect, test, vi } from 'vitest';
import { resolveSpec } from '../../../src/spec/spec.js';
import { FluxstrapError } from '../../../src/support/errors.js';
import { withoutLogins } from '../../../src/support/logins.js';
import { runOperation } from '../../../src/support/operation.js';
import { seeded } from '../../support/random.js';
import { base } from '../install/facts.js';

afterEach(() => vi.unstubAllEnvs());

test.each([
  ['fetch https://TOKEN:x-oauth-basic@host/a.git failed', 'fetch https://host/a.git failed'],
  ["'https://TOKEN@host'", "'https://host'"],
  ['socks5://me:p@ss/word@proxy:1080', 'socks5://proxy:1080'],
  ['ssh://git:secret@host/a', 'ssh://git@host/a'],
  ['got "me:secret@registry.example.com/flux"', 'got "registry.example.com/flux"'],
  ['The folder /home/me/me:secret@mirror does not exist', 'The folder /home/me/mirror does not exist'],
])('%s loses its login', (text, shown) => {
  expect(withoutLogins(text)).toBe(shown);
});

test.each([
  'ssh://git@host:22/a.git and git@host:a.git',
  'main@sha1:0123 and app:v1@sha256:0123',
  'oci://host:5000/app@sha256:0123 and host:5000/app:v1@sha256:0123',
  'https://host/@scope/chart by flux@example.com',
])('%s stays as it is', (text) => {
  expect(withoutLogins(text)).toBe(text);
});

test('no password survives, whatever signs it has', () => {
  const random = seeded(7);
  for (let round = 0; round < 500; round++) {
    const signs = Array.from({ length: random.integer(0, 6) }, () => random.pick([...'@:/#?%!$&=+x1'])).join('');
    expect(withoutLogins(`see https://me:SECRET${signs}SECRET@host/a`)).toBe('see https://host/a');
  }
});

test('errors and progress lose the login of a malformed proxy too', async () => {
  vi.stubEnv('http_proxy', 'http://me:two words@proxy:port');
  const text = "Unsupported proxy syntax in 'me:two words@proxy:port'";
  const error = new FluxstrapError('git', { summary: text, detail: text, remedy: text });
  const events = [];
  await runOperation({ timeout: 1000, onProgress: (event) => events.push(event) }, async ({ report }) => {
    report({ type: 'debug', message: text });
    report({ type: 'warning', summary: text, detail: text });
  });
  expect(JSON.stringify([error, error.message, events])).toMatch(/^(?!.*(two|words)).*proxy:port/);
});

test('an option that is refused is quoted without its login', () => {
  expect(() => resolveSpec({ ...base, registry: `me:${'secret'.repeat(30)}@registry.invalid` })).toThrow(
    /got "\*\*\*@registry/,
  );
});
