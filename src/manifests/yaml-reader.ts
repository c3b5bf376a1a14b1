import yaml from 'js-yaml';
import { parseYaml, usualSchema } from '../support/yaml.js';
import { numberOf } from './scalars.js';

const schema = usualSchema.extend({
  implicit: ['int', 'float'].map(
    (name) =>
      new yaml.Type(`tag:yaml.org,2002:${name}`, {
        kind: 'scalar',
        resolve: (data) => typeof data === 'string' && numberOf(data) !== undefined,
        construct: numberOf,
      }),
  ),
});

/**
 * Reads manifests as kustomize does, which is what counts, since every object passes through it on its way to
 * the cluster: numbers follow YAML 1.1 (`0644` is octal), while `yes` and `on` stay text.
 */
export function readYaml(text: string, source: string): unknown[] {
  return parseYaml(text, source, 'manifests', schema);
}

const truth = /^(?:y|Y|yes|Yes|YES|on|On|ON|true|True|TRUE)$/;
const falsehood = /^(?:n|N|no|No|NO|off|Off|OFF|false|False|FALSE)$/;
const schema11 = schema.extend({
  implicit: [
    new yaml.Type('tag:yaml.org,2002:bool', {
      kind: 'scalar',
      resolve: (data) => truth.test(data) || falsehood.test(data),
      construct: (data) => truth.test(data),
    }),
  ],
});

/** Reads as Helm does, and as Flux does once it has filled in variables: `yes` and `on` are booleans too. */
export function readYaml11(text: string, source: string): unknown[] {
  return parseYaml(text, source, 'manifests', schema11);
}
