import { tidyLine } from '../spec/checks.js';
import { isRecord } from '../support/data.js';
import { messageOf } from '../support/errors.js';
import { remember } from '../support/remember.js';
import { decodeText, localPath, readFileBytes, readTextFile } from '../support/text-file.js';

/** A value that is read from an environment variable or a file. */
export type Reference = { readonly env: string } | { readonly file: string };

/** `complaint` is the rest of a sentence that starts with the attribute's name. */
export type Lookup<T = string> = { readonly value: T } | { readonly complaint: string; readonly remedy: string };

/** The content to use in place of a file's own, if any. */
export type ReadTrusted = (path: string) => Promise<Buffer | undefined>;

const maxMebibytes = 4;

export const variableName = /^[A-Za-z_][\w.-]*$/;

/** Reads each file once, however many clusters name it. */
export class References {
  /** The fleet file's folder, to which paths are relative. */
  readonly folder: string;
  readonly #texts = new Map<string, Promise<Lookup>>();
  readonly #bytes = new Map<string, Promise<Lookup<Buffer>>>();

  readonly #readTrusted: ReadTrusted | undefined;

  constructor(folder: string, readTrusted?: ReadTrusted) {
    this.folder = folder;
    this.#readTrusted = readTrusted;
  }

  async read(reference: Reference): Promise<Lookup> {
    if ('env' in reference) {
      const text = Object.hasOwn(process.env, reference.env) ? process.env[reference.env] : undefined;
      // CI systems give an empty variable for a secret that does not exist.
      if (text?.trim()) return { value: tidy(text) };
      const state = text === undefined ? 'not set' : 'empty';
      return { complaint: `needs the variable ${reference.env}, which is ${state}`, remedy: 'Set it.' };
    }
    const path = localPath(reference.file, this.folder);
    const read = async (): Promise<string> => {
      const trusted = await this.#readTrusted?.(path);
      return tidy(trusted ? decodeText(trusted) : await readTextFile(path, maxMebibytes));
    };
    return remember(this.#texts, path, () => lookUpFile(path, read()));
  }

  /** For a Secret's value: a file gives its bytes, unchanged. */
  async readSecretValue(reference: Reference): Promise<Lookup<string | Uint8Array>> {
    if ('env' in reference) return this.read(reference);
    const path = localPath(reference.file, this.folder);
    return remember(this.#bytes, path, () => lookUpFile(path, readFileBytes(path, maxMebibytes)));
  }
}

export function isReference(value: unknown): value is Reference {
  if (!isRecord(value) || Object.keys(value).length !== 1) return false;
  const { env, file } = value;
  return typeof env === 'string' ? variableName.test(env) : typeof file === 'string' && /^\P{Cc}+$/u.test(file);
}

async function lookUpFile<T extends string | Buffer>(path: string, reading: Promise<T>): Promise<Lookup<T>> {
  try {
    const value = await reading;
    return String(value).trim()
      ? { value }
      : { complaint: `needs the file ${path}, which is empty`, remedy: 'Fill it.' };
  } catch (error) {
    const remedy = `${messageOf(error)} A relative path starts at the folder of the fleet file.`;
    return { complaint: `needs the file ${path}, which cannot be read`, remedy };
  }
}

/** A single line loses its line break; longer texts keep theirs. */
function tidy(text: string): string {
  const line = tidyLine(text);
  return line.includes('\n') ? text : line;
}
