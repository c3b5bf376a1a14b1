import type { Check } from '../../install/engine.js';
import { commandDocument, explanationEntry, type Messages } from './json.js';
import { type Colour, printable, type Terminal } from './terminal.js';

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

export function doctorDocument({ warnings, errors = [] }: Messages, checks: readonly Check[] = []): object {
  const failed = checks.filter((check) => check.result === 'failed');
  const entries = checks.map((check) => ({ name: check.name, result: check.result, ...explanationEntry(check) }));
  return commandDocument('doctor', { warnings, errors: [...errors, ...failed] }, { checks: entries });
}
