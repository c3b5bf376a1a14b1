import yaml from 'js-yaml';
import { type ErrorCode, FluxstrapError, messageOf } from './errors.js';

const mostCharacters = 32 * 1024 * 1024;
const mostValues = 2_000_000;
const mostDepth = 100;

/** Reads every document that is not empty. `source` names the text in errors, which never quote it. */
export function parseYaml(text: string, source: string, code: ErrorCode = 'invalid-input'): unknown[] {
  try {
    if (text.length > mostCharacters) throw new Error('It is larger than 32 MiB.');
    const documents = yaml.loadAll(text, null, { schema: kubernetesSchema() });
    checkExpandedSize(documents);
    return documents.filter((document) => document !== null && document !== undefined);
  } catch (error) {
    // The parser's own message quotes the lines around the fault, and those may hold a secret.
    const detail =
      error instanceof yaml.YAMLException ? `Line ${(error.mark?.line ?? 0) + 1}: ${error.reason}.` : messageOf(error);
    throw new FluxstrapError(code, { summary: `${source} is not valid YAML`, detail, remedy: 'Correct it.' });
  }
}

/** Dates stay text, as they do in Kubernetes; merge keys work. */
function kubernetesSchema(): yaml.Schema {
  const merge = new yaml.Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (data) => data === '<<' });
  return yaml.CORE_SCHEMA.extend({ implicit: [merge] });
}

/** Aliases let a small text stand for a huge or endless value. */
function checkExpandedSize(documents: unknown): void {
  let values = 0;
  const visit = (value: unknown, depth: number): void => {
    if (++values > mostValues) throw new Error(`With its aliases expanded it holds more than ${mostValues} values.`);
    if (depth > mostDepth) throw new Error(`It is nested more than ${mostDepth} levels deep.`);
    if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) visit(item, depth + 1);
  };
  visit(documents, 0);
}
