import { expect, test } from 'vitest';
import { commands } from '../../../src/cli/commands/all.js';
import { complete } from '../../../src/cli/commands/completion.js';

test.each([
  ['boot', ['bootstrap']],
  ['bootstrap git', ['git', 'github', 'gitlab', 'gitea']],
  ['-n flux fleet p', ['plan']],
  ['bootstrap git --kustomization-', ['--kustomization-name', '--kustomization-override']],
  ['bootstrap git --force --log-level ', ['info', 'debug', 'error']],
  ['bootstrap git --log-level=d', ['--log-level=debug']],
  ['bootstrap git --log-level = d', ['debug']],
  ['bootstrap git --health-check =', ['wait', 'warn', 'skip']],
  ['bootstrap git --components source-controller,k', ['source-controller,kustomize-controller']],
  ['bootstrap git --ca-file ', []],
  ['fleet apply ', []],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['nonsense ', []],
])('"%s" completes to %j', (line, expected) => {
  expect(complete(commands, line.split(' '))).toEqual(expected);
});
