import { afterEach, expect, test, vi } from 'vitest';
import { chooseProxy } from '../../../src/support/proxy.js';

const variables = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]);
afterEach(() => vi.unstubAllEnvs());

function choose(target: string, env: NodeJS.ProcessEnv, explicit?: string) {
  for (const name of variables) vi.stubEnv(name, env[name]);
  return chooseProxy(new URL(target), explicit)?.href;
}

test('the variable follows the scheme, and capitals win', () => {
  const env = { HTTPS_PROXY: ' upper:1 ', https_proxy: 'lower:1', http_proxy: 'socks5://plain:1' };
  expect(choose('https://a.invalid', env)).toBe('http://upper:1/');
  expect(choose('https://a.invalid', { ...env, HTTPS_PROXY: '' })).toBe('http://lower:1/');
  expect(choose('http://a.invalid', env)).toBe('socks5://plain:1');
  expect(choose('https://a.invalid', { HTTP_PROXY: 'plain:1' })).toBeUndefined();
});

test('an explicit proxy knows no exemptions', () => {
  expect(choose('https://localhost', { NO_PROXY: '*', HTTPS_PROXY: 'other:1' }, 'https://mine')).toBe('https://mine/');
});

test.each([
  ['localhost', '', true],
  ['127.0.0.9', '', true],
  ['[::1]', '', true],
  ['a.invalid', '*', true],
  ['b.a.invalid', 'other, A.invalid', true],
  ['ba.invalid', 'a.invalid', false],
  ['a.invalid', '.a.invalid', false],
  ['b.a.invalid', '*.a.invalid', true],
  ['a.invalid', 'a.invalid:443', true],
  ['a.invalid:6443', 'a.invalid:443', false],
  ['192.0.2.7', '192.0.2.0/24', true],
  ['192.0.2.7', '192.0.2.0/30,192.0.2.0/99,2.7,,', false],
  ['[2001:db8::1]', '2001:db8::/32', true],
  ['[2001:db8::1]:6443', '[2001:db8:0::1]:6443', true],
])('%s with NO_PROXY=%s goes direct: %s', (host, NO_PROXY, direct) => {
  expect(choose(`https://${host}`, { HTTPS_PROXY: 'proxy:1', NO_PROXY }) === undefined).toBe(direct);
});

test('a bad address is refused without being quoted', () => {
  expect(() => choose('https://a.invalid', { HTTPS_PROXY: 'ftp://me:s3cret@proxy' })).toThrow(
    /^HTTPS_PROXY is not(?!.*s3cret)/s,
  );
});
