import type { Check } from '../../bootstrap/engine.js';
import type { Explanation, Reason } from '../../support/errors.js';
import { commandDocument, explanationEntry } from './json.js';
import { type Colour, printable, type Terminal } from './terminal.js';

interface RunResult {
  readonly checks?: readonly Check[];
  readonly warnings?: readonly Explanation[];
  /** The errors that prevented the checks from running. */
  readonly errors?: readonly Reason[];
}

const marks: Readonly<Record<Check['result'], readonly [Colour, string]>> = {
  passed: ['green', '✔'],
  failed: ['red', '✗'],
  skipped: ['dim', '-'],
};

export function doctorText(checks: readonly Check[], terminal: Terminal): string {
  const width = Math.max(...checks.map(({ name }) => name.length)) + 2;
  const lines = checks.map(({ name, result, summary, detail, remedy }) => {
    const text = printable(terminal.reword([summary, detail, remedy && `→ ${remedy}`].filter(Boolean).join('\n')));
    return `${terminal.paint(...marks[result])} ${name.padEnd(width)}${text.replaceAll('\n', `\n${' '.repeat(width + 2)}`)}`;
  });
  const totals = Object.keys(marks).map((kind) => `${checks.filter(({ result }) => result === kind).length} ${kind}`);
  return [...lines, '', totals.join(', ')].join('\n');
}

export function doctorDocument({ checks = [], warnings, errors = [] }: RunResult): object {
  const failures = [...errors, ...checks.filter((check) => check.result === 'failed')];
  return commandDocument(
    'doctor',
    { ok: failures.length === 0, warnings, errors: failures },
    {
      checks: checks.map((check) => ({ name: check.name, result: check.result, ...explanationEntry(check) })),
    },
  );
}
