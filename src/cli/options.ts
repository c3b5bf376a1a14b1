import { readFile, stat } from 'node:fs/promises';
import { FluxstrapError, messageOf } from '../support/errors.js';
import type { Flags, FlagValues } from './command.js';

export type Options = Record<string, unknown>;

const largestFile = 4 * 1024 * 1024;

/** The library options that the given flags set. */
export async function optionsFrom(flags: Flags, values: FlagValues): Promise<Options> {
  const options: Options = {};
  for (const [name, { option, isFile, isManual, pair }] of Object.entries(flags)) {
    const value = values[name];
    if (option === undefined || isManual || value === undefined) continue;
    const read = async (text: string): Promise<string> => (isFile && text !== '' ? readText(name, text) : text);
    if (pair && Array.isArray(value)) setOption(options, option, await readPairs(name, pair, value, read));
    else setOption(options, option, typeof value === 'string' ? await read(value) : value);
  }
  return options;
}

export function setOption(options: Options, path: string, value: unknown): void {
  if (value === undefined) return;
  const [name = '', ...rest] = path.split('.');
  if (rest.length === 0) {
    options[name] = value;
    return;
  }
  options[name] ??= {};
  setOption(options[name] as Options, rest.join('.'), value);
}

/** `NAME=...` pairs make a map, and `NAME/KEY=...` pairs a map of maps. */
async function readPairs(
  flag: string,
  form: string,
  pairs: readonly string[],
  read: (text: string) => Promise<string>,
): Promise<object> {
  const map: Record<string, unknown> = Object.create(null);
  for (const pair of pairs) {
    const [, name, key, text = ''] =
      (form.includes('/') ? /^([^=/]+)\/([^=/]+)=(.*)$/s : /^([^=]+)()=(.*)$/s).exec(pair) ?? [];
    if (!name) throw new FluxstrapError('invalid-input', { summary: `--${flag} must look like ${form}` });
    map[name] = key ? { ...(map[name] as object), [key]: await read(text) } : await read(text);
  }
  return map;
}

async function readText(flag: string, path: string): Promise<string> {
  try {
    if ((await stat(path)).size > largestFile) throw new Error('It is larger than 4 MiB.');
    const bytes = await readFile(path);
    // What Windows PowerShell's `>` writes.
    return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8');
  } catch (cause) {
    const explanation = {
      summary: `The file of --${flag} cannot be read`,
      detail: messageOf(cause),
      remedy: 'Check its path.',
    };
    throw new FluxstrapError('invalid-input', explanation, { cause });
  }
}
