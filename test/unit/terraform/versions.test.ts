import { expect, test } from 'vitest';
import { defaultFluxVersion } from '../../../src/spec/flux.js';
import { plannedVersion } from '../../../src/terraform/versions.js';

test.each([
  ['stays as another provider left it', 'v2.3.0', {}, 'v2.3.0'],
  ['stays while our default does', 'v2.3.0', { defaultVersion: defaultFluxVersion, versionWas: 'unset' }, 'v2.3.0'],
  ['follows a new default', 'v2.3.0', { defaultVersion: 'v2.7.0', versionWas: 'unset' }, defaultFluxVersion],
  ['moves up when a pin is removed', 'v2.3.0', { versionWas: 'set' }, defaultFluxVersion],
  ['never moves down', 'v3.0.0', { defaultVersion: 'v2.7.0', versionWas: 'set' }, 'v3.0.0'],
  ['is not latest', 'latest', {}, defaultFluxVersion],
])('an unset version %s', (_name, version, memory, planned) => {
  expect(plannedVersion({ version: null }, { state: { version }, memory })).toBe(planned);
});
