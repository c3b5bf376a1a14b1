import { tidyLine } from '../spec/checks.js';
import { isRecord } from '../support/data.js';
import { messageOf } from '../support/errors.js';
import { localPath, readTextFile } from '../support/text-file.js';

/** Text that lies outside the fleet file. */
export type Reference = { readonly env: string } | { readonly file: string };

/** `complaint` is the rest of a sentence that starts with the attribute's name. */
export type Lookup = { readonly text: string } | { readonly complaint: string; readonly remedy: string };

export const variableName = /^[A-Za-z_][\w.-]*$/;

/** Reads each file once, however many clusters name it. */
export class References {
  /** The fleet file's folder, to which paths are relative. */
  readonly folder: string;
  readonly #files = new Map<string, Promise<Lookup>>();

  constructor(folder: string) {
    this.folder = folder;
  }

  async read(reference: Reference): Promise<Lookup> {
    if ('env' in reference) {
      const text = Object.hasOwn(process.env, reference.env) ? process.env[reference.env] : undefined;
      // CI systems give an empty variable for a secret that does not exist.
      if (text?.trim()) return { text: tidy(text) };
      const state = text === undefined ? 'not set' : 'empty';
      return { complaint: `needs the variable ${reference.env}, which is ${state}`, remedy: 'Set it.' };
    }
    const path = localPath(reference.file, this.folder);
    const lookup = this.#files.get(path) ?? readFile(path);
    this.#files.set(path, lookup);
    return lookup;
  }
}

export function isReference(value: unknown): value is Reference {
  if (!isRecord(value) || Object.keys(value).length !== 1) return false;
  const { env, file } = value;
  return typeof env === 'string' ? variableName.test(env) : typeof file === 'string' && /^\P{Cc}+$/u.test(file);
}

async function readFile(path: string): Promise<Lookup> {
  try {
    const text = await readTextFile(path, 4);
    return text.trim()
      ? { text: tidy(text) }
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
