import { expect, test } from 'vitest';
import { commandForms } from '../../../src/cli/commands/all.js';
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
  ['doctor install --buc', ['--bucket']],
  ['fleet apply ', []],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['nonsense ', []],
])('"%s" completes to %j', (line, expected) => {
  expect(complete(commandForms, line.split(' '))).toEqual(expected);
});
