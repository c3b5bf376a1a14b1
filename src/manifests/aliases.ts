import yaml from 'js-yaml';
import { FluxstrapError } from '../support/errors.js';
import { parseYaml, usualSchema, YamlTooLargeError } from '../support/yaml.js';

/** kustomize takes more than 1 KiB of memory for each. */
const maxAddedValues = 100_000;

/** kustomize ignores a tag that it does not know. */
const withAnyTag = usualSchema.extend(
  (['scalar', 'sequence', 'mapping'] as const).map((kind) => new yaml.Type('', { kind, multi: true })),
);

/** kustomize expands aliases without a limit, in files and in the patches that they hold as text. */
export function checkAliasExpansion(contents: ReadonlyMap<string, Buffer>): void {
  let added = 0;
  const check = (text: string, source: string): unknown[] => {
    const values = readIfAliased(text, source).flatMap(valuesWithin);
    // Without aliases, a text has fewer values than characters.
    added += Math.max(values.length - text.length, 0);
    if (added <= maxAddedValues) return values;
    throw new FluxstrapError('manifests', {
      summary: `${source} is too large to read`,
      detail: `Its aliases, with those in the rest of the build, add more than ${maxAddedValues} values.`,
      remedy: 'Use fewer aliases.',
    });
  };
  for (const [path, content] of contents) {
    for (const value of new Set(check(content.toString(), path))) {
      if (typeof value === 'string') check(value, `An entry of ${path}`);
    }
  }
}

function readIfAliased(text: string, source: string): unknown[] {
  if (!/&[\w-]/.test(text) || !/\*[\w-]/.test(text)) return [];
  try {
    return parseYaml(text, source, 'manifests', withAnyTag);
  } catch (error) {
    if (!(error instanceof FluxstrapError) || error instanceof YamlTooLargeError) throw error;
    // A generator's file need not be YAML. But kustomize reads some YAML that we cannot.
    if (aliasBound(text) <= maxAddedValues) return [];
    throw new YamlTooLargeError('manifests', {
      summary: `${source} is too large to read`,
      detail: `It is not plain YAML, and its aliases may add more than ${maxAddedValues} values.`,
      remedy: 'Use fewer aliases.',
    });
  }
}

/** An upper bound on what aliases add. Each can stand for no more than all that lies between it and its anchor. */
function aliasBound(text: string): number {
  const starts = new Map<string, number>();
  let added = 0;
  for (const { 1: sign, 2: name = '', index } of text.matchAll(/([&*])([\w-]+)/g)) {
    const start = starts.get(name);
    if (sign === '&') starts.set(name, start ?? index + added);
    else if (start !== undefined) added += index + added - start;
    if (added > maxAddedValues) break;
  }
  return added;
}

function valuesWithin(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(valuesWithin)] : [value];
}
