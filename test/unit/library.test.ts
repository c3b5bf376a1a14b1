import { expect, test } from 'vitest';
import * as library from '../../src/index.js';

test('exports only what is promised', () => {
  expect(Object.keys(library).sort()).toEqual([
    'FluxstrapError',
    'approve',
    'bootstrap',
    'destroy',
    'destroyInstall',
    'diff',
    'findDrift',
    'findInstallDrift',
    'fleetDiff',
    'install',
    'renderManifests',
    'uninstall',
  ]);
});

test.each(['5m', 0, -1, Number.NaN])('refuses the timeout %s before it looks for a cluster', async (timeout) => {
  await expect(library.uninstall({ kubernetes: {} }, { timeout })).rejects.toMatchObject({
    code: 'invalid-input',
    field: 'timeout',
  });
});
