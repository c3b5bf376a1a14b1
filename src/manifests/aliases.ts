import { FluxstrapError } from '../support/errors.js';
import { parseYaml, YamlTooLargeError } from '../support/yaml.js';

/** kustomize takes more than 1 KiB of memory for each. */
const maxAddedValues = 100_000;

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
    return parseYaml(text, source, 'manifests');
  } catch (error) {
    // A generator's file need not be YAML, and kustomize reports those that should be.
    if (error instanceof FluxstrapError && !(error instanceof YamlTooLargeError)) return [];
    throw error;
  }
}

function valuesWithin(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(valuesWithin)] : [value];
}
