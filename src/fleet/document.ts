import { InvalidOptionsError } from '../spec/problems.js';
import { isRecord } from '../support/data.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { readTextFile } from '../support/text-file.js';
import { parseYaml, YamlSyntaxError } from '../support/yaml.js';
import { located, type Source } from './findings.js';

export interface FleetDocument extends Source {
  readonly data: Readonly<Record<string, unknown>>;
}

export const maxMebibytes = 16;
const maxLengthForExactPosition = 256 * 1024;

/** If `text` is given, it is parsed in place of the file's content. */
export async function readDocument(file: string, text?: string): Promise<FleetDocument> {
  const source = { file, text: text ?? (await readSource(file)) };
  const [data, ...others] = await parse(source);
  if (isRecord(data) && others.length === 0) return { ...source, data };
  const summary = others.length > 0 ? 'The file holds several YAML documents' : 'The file does not describe a fleet';
  const remedy = 'Write one YAML document with the keys git and clusters.';
  throw new InvalidOptionsError([located(file, { line: 1, column: 1 }, { summary, remedy })]);
}

async function readSource(file: string): Promise<string> {
  try {
    return (await readTextFile(file, maxMebibytes)).replace(/\r\n?/g, '\n');
  } catch (cause) {
    const remedy = `Give the path of a YAML file of at most ${maxMebibytes} MiB, saved as UTF-8.`;
    const explanation = { summary: `The fleet file ${file} cannot be read`, detail: messageOf(cause), remedy };
    throw new FluxstrapError('invalid-input', explanation, { cause });
  }
}

async function parse({ file, text }: Source): Promise<unknown[]> {
  try {
    return parseYaml(text, 'The file');
  } catch (error) {
    if (!(error instanceof FluxstrapError)) throw error;
    const fault = error instanceof YamlSyntaxError ? error.fault : undefined;
    const position = fault ? await positionOfFault(text, fault.line) : { line: 1, column: 1 };
    const detail = fault?.reason ?? error.detail;
    throw new InvalidOptionsError([located(file, position, { summary: error.summary, detail, remedy: error.remedy })]);
  }
}

async function positionOfFault(text: string, line: number): Promise<{ line: number; column: number }> {
  // The parser that knows columns has no size limits, and our limits were not checked beyond the syntax error.
  const isSmall = text.length <= maxLengthForExactPosition;
  const exact = isSmall ? (await import('./positions.js')).positionsIn(text).syntaxError : undefined;
  const indent = text.split('\n')[line - 1]?.search(/\S|$/) ?? 0;
  return exact ?? { line, column: indent + 1 };
}
