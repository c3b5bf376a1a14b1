import { expect, test } from 'vitest';
import { bootstrapGit } from '../../../src/cli/commands/bootstrap.js';
import { uninstall } from '../../../src/cli/commands/uninstall.js';
import { findCommand, parseFlags } from '../../../src/cli/parse.js';

const parse = (...args: string[]) => parseFlags(bootstrapGit, ['bootstrap', 'git', ...args]);

test('flags may stand before the command, even with a value that is a command', () => {
  expect(findCommand([bootstrapGit, uninstall], ['-n', 'uninstall', 'bootstrap', '--verbose', 'git']).command).toBe(
    bootstrapGit,
  );
});

test("flags read as the flux CLI's do", () => {
  const args = [
    '--components=a,b',
    '--components',
    'c',
    '--network-policy=false',
    '-sn=x',
    '-p',
    '-dash',
    '--as-group=a,b',
  ];
  expect(parse(...args)).toEqual({
    components: ['a', 'b', 'c'],
    'network-policy': false,
    silent: true,
    namespace: 'x',
    password: '-dash',
    'as-group': ['a,b'],
  });
});

test.each([
  [['--nope'], '--nope is not a flag'],
  [['--constructor'], '--constructor is not a flag'],
  [['--url'], '--url needs a value'],
  [['--force=maybe'], '--force needs true or false'],
  [['--retry-max-attempts=many'], 'needs a number'],
  [['--network-policy', 'false'], 'Argument 4 belongs to no flag'],
])('%j is refused', (args, reason) => {
  expect(() => parse(...args)).toThrow(reason);
});
