import { type RawOptions, setOption } from '../../spec/field.js';
import { FluxstrapError, invalidInput, messageOf } from '../../support/errors.js';
import { localPath, readFileBytes, readTextFile } from '../../support/text-file.js';
import type { Flags, FlagValues } from '../command.js';

const maxMebibytes = 4;

/** The library options that the given flags set. */
export async function optionsFrom(flags: Flags, values: FlagValues): Promise<RawOptions> {
  const options: RawOptions = {};
  for (const [name, { option, isFile, isBinary, isManual, pair, parse }] of Object.entries(flags)) {
    const value = values[name];
    if (option === undefined || isManual || value === undefined) continue;
    const read = async (text: string): Promise<string | Uint8Array> =>
      isFile && text !== '' ? readFlagFile(name, text, isBinary) : text;
    if (pair && Array.isArray(value)) setOption(options, option, await readPairs(name, pair, value, read));
    else if (parse) setOption(options, option, value ? parse(await readNonEmpty(name, String(value))) : undefined);
    else if (isFile && typeof value === 'string' && value) setOption(options, option, await readNonEmpty(name, value));
    else setOption(options, option, value);
  }
  return options;
}

/** Splits a flag's value according to its form, `NAME=...` or `NAME/KEY=...`. */
export function splitPair(flag: string, form: string, pair: string): { name: string; key?: string; text: string } {
  const [, name, key, text = ''] =
    (form.includes('/') ? /^([^=/]+)\/([^=/]+)=(.*)$/s : /^([^=]+)()=(.*)$/s).exec(pair) ?? [];
  if (!name) throw invalidInput(`--${flag} must look like ${form}`);
  return { name, key, text };
}

/** `NAME=...` pairs make a map, and `NAME/KEY=...` pairs a map of maps. */
async function readPairs(
  flag: string,
  form: string,
  pairs: readonly string[],
  read: (text: string) => Promise<string | Uint8Array>,
): Promise<object> {
  const map: Record<string, unknown> = Object.create(null);
  for (const { name, key, text } of pairs.map((pair) => splitPair(flag, form, pair))) {
    map[name] = key ? { ...(map[name] as object), [key]: await read(text) } : await read(text);
  }
  return map;
}

/**
 * Refuses an empty file. It would leave the option unset, so a key that CI failed to write would turn off signing or
 * host key checks.
 */
async function readNonEmpty(flag: string, path: string): Promise<string> {
  const text = String(await readFlagFile(flag, path));
  if (text.trim()) return text;
  throw invalidInput(`The file of --${flag} is empty`, 'Fill it, or leave the flag out.');
}

async function readFlagFile(flag: string, path: string, isBinary = false): Promise<string | Uint8Array> {
  try {
    return await (isBinary ? readFileBytes : readTextFile)(localPath(path), maxMebibytes);
  } catch (cause) {
    const remedy = `Give the path of ${isBinary ? 'a file' : 'a text file, saved as UTF-8'}, and not its content.`;
    const explanation = { summary: `The file of --${flag} cannot be read`, detail: messageOf(cause), remedy };
    throw new FluxstrapError('invalid-input', explanation, { cause });
  }
}
