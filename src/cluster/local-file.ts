import { FluxstrapError, messageOf } from '../support/errors.js';
import { readTextFile } from '../support/text-file.js';

/** Reads a kubeconfig, or a file that one refers to. */
export function readLocalFile(path: string, what: string): Promise<string> {
  return readTextFile(path, 32).catch((cause: unknown) => {
    const remedy = 'Give the path of a text file that you may read, saved as UTF-8.';
    const explanation = { summary: `Cannot read ${what} ${path}`, detail: messageOf(cause), remedy };
    throw new FluxstrapError('invalid-input', explanation, { cause });
  });
}
