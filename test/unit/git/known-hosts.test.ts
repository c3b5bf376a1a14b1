import { expect, test } from 'vitest';
import { algorithmsFor, keysFor } from '../../../src/git/ssh/known-hosts.js';

test.each([
  ['Host', 'host', true],
  ['a,host,b', 'host', true],
  ['[host]:22', 'host', true],
  ['host', '[host]:2222', false],
  ['[host]:2222', '[host]:2222', true],
  ['*.example.com', 'git.example.com', true],
  ['*.example.com', 'git.example.com.evil.test', false],
  ['*.example.com,!git.*', 'git.example.com', false],
  ['g?t', 'git', true],
  ['#host', 'host', false],
  [`${'*a'.repeat(40)}b`, 'a'.repeat(200), false],
])('%s names %s: %s', (hosts, name, expected) => {
  expect(keysFor(`${hosts} ssh-rsa AAAA comment\r\n`, name).length > 0).toBe(expected);
});

test('only algorithms with a trusted key are offered, in the order given', () => {
  const keys = keysFor('host ssh-rsa AAAA\n@revoked host ssh-ed25519 AAAA', 'host');
  expect(algorithmsFor(keys, ['ssh-ed25519', 'rsa-sha2-256', 'rsa-sha2-512'])).toEqual([
    'rsa-sha2-256',
    'rsa-sha2-512',
  ]);
  const authority = keysFor('@cert-authority * ssh-rsa AAAA', 'host');
  expect(algorithmsFor(authority, ['ssh-rsa', 'ssh-ed25519-cert-v01@openssh.com'])).toEqual([
    'ssh-ed25519-cert-v01@openssh.com',
  ]);
});
