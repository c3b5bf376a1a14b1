import type { Discovered } from '../../install/engine.js';
import type { AnySpec } from '../../spec/direct.js';
import { differencesOfBootstrap } from './bootstrap.js';
import type { Values } from './compare.js';
import { differencesOfDirect } from './direct.js';

/** The options in which a cluster differs from what the fleet file says of it, with their real values. */
export function differingSettings(spec: AnySpec, found: Discovered): Values {
  const values = spec.git ? differencesOfBootstrap(spec, found) : differencesOfDirect(spec, found);
  // The two lists are checked against each other, so they change together.
  if (values.has('components') || values.has('componentsExtra')) {
    values.set('components', found.install.components).set('componentsExtra', found.install.componentsExtra);
  }
  return values;
}
