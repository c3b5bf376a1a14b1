import { InvalidOptionsError } from '../spec/problems.js';
import { isRecord } from '../support/data.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { readTextFile } from '../support/text-file.js';
import { parseYaml } from '../support/yaml.js';
import { located, type Source } from './findings.js';

export interface FleetDocument extends Source {
  readonly data: Readonly<Record<string, unknown>>;
}

const mostMebibytes = 16;

export async function readDocument(file: string): Promise<FleetDocument> {
  const source = { file, text: await readSource(file) };
  const [data, ...others] = await parse(source);
  if (isRecord(data) && others.length === 0) return { ...source, data };
  const summary = others.length > 0 ? 'The file holds several YAML documents' : 'The file does not describe a fleet';
  const remedy = 'Write one YAML document with the keys git and clusters.';
  throw new InvalidOptionsError([located(file, { line: 1, column: 1 }, { summary, remedy })]);
}

async function readSource(file: string): Promise<string> {
  try {
    return (await readTextFile(file, mostMebibytes)).replace(/\r\n?/g, '\n');
  } catch (cause) {
    const remedy = `Give the path of a YAML file of at most ${mostMebibytes} MiB, saved as UTF-8.`;
    const explanation = { summary: `The fleet file ${file} cannot be read`, detail: messageOf(cause), remedy };
    throw new FluxstrapError('invalid-input', explanation, { cause });
  }
}

async function parse({ file, text }: Source): Promise<unknown[]> {
  try {
    return parseYaml(text, 'The file');
  } catch (error) {
    if (!(error instanceof FluxstrapError)) throw error;
    const [, line, reason = error.detail] = /^Line (\d+): (.*)$/s.exec(error.detail ?? '') ?? [];
    // A file that is refused for its size or depth is not parsed again.
    const exact = line ? (await import('./positions.js')).positionsIn(text).syntaxError : undefined;
    const indent = text.split('\n')[Number(line) - 1]?.search(/\S|$/) ?? 0;
    const position = exact ?? { line: Number(line ?? 1), column: indent + 1 };
    // What looks like an alias or a tag may be a password that starts with * or !.
    const detail = reason?.replace(/(alias|tag)( handle)? ["!].*/s, '$1.');
    const oddSpace = text.split('\n').findIndex((each) => /^[^#"']*\u00a0/.test(each)) + 1;
    const remedy = oddSpace > 0 ? `Line ${oddSpace} holds a no-break space; type a plain one.` : error.remedy;
    throw new InvalidOptionsError([located(file, position, { summary: error.summary, detail, remedy })]);
  }
}
