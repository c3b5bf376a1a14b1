import { FluxstrapError } from '../support/errors.js';
import { parseYaml, YamlTooLargeError } from '../support/yaml.js';

/** kustomize expands aliases without a limit, in files and in the patches that they hold as text. */
export function refuseRunawayAliases(contents: ReadonlyMap<string, Buffer>): void {
  for (const [path, content] of contents) {
    const texts = new Set(textsIn(readIfAliased(content.toString(), path)));
    for (const text of texts) readIfAliased(text, `An entry of ${path}`);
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

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}
