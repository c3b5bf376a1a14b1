import yaml from 'js-yaml';
import { loadYaml, parseYaml } from '../support/yaml.js';
import { numberOf } from './scalars.js';

/** Matches at least every number on which YAML 1.2 and Go disagree. */
const unusualNumber = /(?<![^\s[{,:])(?:[-+]?(?:0[\dxob]|[\d.]+[_e]|\.\w)|[-+]_)/i;

/**
 * Reads manifests as kustomize does, which is what counts, since every object passes through it on its way to
 * the cluster: numbers follow YAML 1.1 (`0644` is octal), while `yes` and `on` stay text.
 */
export function readYaml(text: string, source: string): unknown[] {
  // This also explains faults, whichever reading is used.
  const documents = parseYaml(text, source, 'manifests');
  if (!unusualNumber.test(text)) return documents;
  const numbers = ['int', 'float'].map(
    (name) =>
      new yaml.Type(`tag:yaml.org,2002:${name}`, {
        kind: 'scalar',
        resolve: (data) => typeof data === 'string' && numberOf(data) !== undefined,
        construct: numberOf,
      }),
  );
  return loadYaml(text, numbers, true);
}
