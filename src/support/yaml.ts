import yaml from 'js-yaml';
import { type ErrorCode, type Explanation, FluxstrapError, unlessInvalid } from './errors.js';
import { checkDepth, checkLength, LimitExceeded, watchSize } from './yaml-limits.js';

/** The text may be valid, but reading it would take too much memory. */
export class YamlTooLargeError extends FluxstrapError {}

/** The text is not valid YAML. */
export class YamlSyntaxError extends FluxstrapError {
  /** Undefined when the parser names no line. */
  readonly fault: SyntaxFault | undefined;

  constructor(code: ErrorCode, { summary, remedy }: Explanation, fault: SyntaxFault | undefined) {
    super(code, { summary, detail: fault && `Line ${fault.line}: ${fault.reason}`, remedy });
    this.fault = fault;
  }
}

interface SyntaxFault {
  /** Counted from 1. */
  readonly line: number;
  readonly reason: string;
}

// js-yaml reads all YAML, ten times as fast as the package `yaml`. That one keeps comments and positions, and is
// loaded only to edit a file or to locate an error in it.
const merge = new yaml.Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (data) => data === '<<' });
/** Dates stay text, as they do in Kubernetes, and merge keys work. */
export const usualSchema: yaml.Schema = yaml.CORE_SCHEMA.extend({ implicit: [merge] });

/** Every scalar stays text, so that a version such as 1.10 is not read as a number. */
export const textOnlySchema: yaml.Schema = yaml.FAILSAFE_SCHEMA;

/** Reads every document that is not empty. `source` names the text in errors, which never quote it. */
export function parseYaml(
  text: string,
  source: string,
  code: ErrorCode = 'invalid-input',
  schema: yaml.Schema = usualSchema,
): unknown[] {
  try {
    return loadYaml(text, schema);
  } catch (error) {
    if (error instanceof LimitExceeded) {
      const remedy = 'Use fewer aliases, values or levels.';
      throw new YamlTooLargeError(code, { summary: `${source} is too large to read`, detail: error.message, remedy });
    }
    const fault = error instanceof yaml.YAMLException ? faultOf(error) : undefined;
    throw new YamlSyntaxError(code, { summary: `${source} is not valid YAML`, remedy: remedyFor(text) }, fault);
  }
}

export function tryParseYaml(text: string): unknown[] | undefined {
  return unlessInvalid(() => parseYaml(text, 'The text'));
}

/** What is wrong with a text, as the rest of a sentence that names it. */
export function yamlComplaint(text: string): string | undefined {
  try {
    return void parseYaml(text, '');
  } catch (error) {
    if (!(error instanceof FluxstrapError)) throw error;
    return [`${error.summary.trim()}.`, error.detail, error.remedy].filter(Boolean).join(' ');
  }
}

function loadYaml(text: string, schema: yaml.Schema): unknown[] {
  checkLength(text);
  const options = {
    schema,
    listener: watchSize(),
    // Our limits take the place of the parser's, which a large fleet with shared defaults would exceed.
    maxDepth: Number.POSITIVE_INFINITY,
    maxTotalMergeKeys: -1,
  };
  const documents = yaml.loadAll(text, null, options);
  checkDepth(documents);
  return documents.filter((document) => document !== null && document !== undefined);
}

/** The parser's message quotes the lines around the fault, and an alias or a tag may be a password with * or !. */
function faultOf({ mark, reason }: yaml.YAMLException): SyntaxFault {
  return { line: (mark?.line ?? 0) + 1, reason: `${reason.replace(/(alias|tag)\b[^"!:]*["!:].*/s, '$1')}.` };
}

/** Text that is copied from a web page may hold spaces that only look like spaces. */
function remedyFor(text: string): string {
  const at = text.search(/^[^#"'\n\r\u00a0]*\u00a0/m);
  return at < 0
    ? 'Correct it.'
    : `Line ${text.slice(0, at).split('\n').length} holds a no-break space; type a plain one.`;
}
