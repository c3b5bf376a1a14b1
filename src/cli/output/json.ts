import { snakeCase } from '../../spec/field.js';
import type { Explanation, Reason } from '../../support/errors.js';
import type { Flag } from '../command.js';

export const jsonFlag: Flag = { type: 'bool', doc: 'Print one JSON document on standard output.' };

export interface Messages {
  readonly warnings: readonly Explanation[];
  readonly errors?: readonly Reason[];
}

/** The JSON document of a single-cluster command. `facts` holds the keys specific to that command, and may set `ok`. */
export function commandDocument(command: string, { warnings, errors = [] }: Messages, facts: object): object {
  return {
    format_version: 1,
    command,
    ok: errors.length === 0,
    ...facts,
    warnings: warnings.map(explanationEntry),
    errors: errors.map(failureEntry),
  };
}

export function failureEntry(failure: Reason): object {
  return { code: failure.code, ...explanationEntry(failure) };
}

export function explanationEntry({ summary, detail, remedy, field }: Explanation): object {
  return { summary, detail, remedy, attribute: field ? snakeCase(field) : null };
}
