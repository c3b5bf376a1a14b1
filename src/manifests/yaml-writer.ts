import { isRecord } from '../support/data.js';
import { isAmbiguous } from './scalars.js';

const lineWidth = 80;
const unprintable = /[^ -~\u00a0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const indicators = /^(?:[ #,[\]{}&*!|>'"%@`]|[-?](?: |$)|---|\.\.\.)|:(?: |$)| #| $/;
const shortEscapes: Readonly<Record<string, string>> = { '"': '\\"', '\\': '\\\\', '\t': '\\t', '\n': '\\n' };

/**
 * Writes one document in the layout of Flux's own files, so that switching tools makes no commit: sorted
 * keys, dashes level with their key, and Go's choice of quotes and line breaks. Undefined fields are left out.
 */
export function writeYaml(document: Readonly<Record<string, unknown>>): string {
  return writeEntries(entriesOf(document), 0, '');
}

function entriesOf(record: Readonly<Record<string, unknown>>): [string, unknown][] {
  return Object.entries(record)
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
}

/** `start` opens the first line, which may already hold a list's dash. */
function writeEntries(entries: readonly [string, unknown][], indent: number, start: string): string {
  return entries
    .map(([key, value], index) => writeValue(value, indent, `${index ? ' '.repeat(indent) : start}${quote(key)}:`))
    .join('');
}

/** `start` ends in the colon or the dash that stands at `indent`. */
function writeValue(value: unknown, indent: number, start: string): string {
  const inList = start.endsWith('-');
  if (Array.isArray(value)) {
    if (value.length === 0) return `${start} []\n`;
    const depth = inList ? indent + 2 : indent;
    const dash = `${' '.repeat(depth)}-`;
    const items = value.map((item, index) => writeValue(item, depth, inList && index === 0 ? `${start} -` : dash));
    return `${inList ? '' : `${start}\n`}${items.join('')}`;
  }
  if (isRecord(value)) {
    const entries = entriesOf(value);
    if (entries.length === 0) return `${start} {}\n`;
    if (inList) return writeEntries(entries, indent + 2, `${start} `);
    return `${start}\n${writeEntries(entries, indent + 2, ' '.repeat(indent + 2))}`;
  }
  return `${start} ${typeof value === 'string' ? fold(quote(value), start.length + 1, indent + 2) : value}\n`;
}

/** Whether Go writes a text without quotes. */
export function needsNoQuotes(text: string): boolean {
  return quote(text) === text;
}

function quote(text: string): string {
  if (unprintable.test(text) || isAmbiguous(text)) return `"${Array.from(text, escapeCharacter).join('')}"`;
  return indicators.test(text) ? `'${text.replaceAll("'", "''")}'` : text;
}

function escapeCharacter(character: string): string {
  const short = shortEscapes[character];
  if (short || !unprintable.test(character)) return short ?? character;
  const code = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
  if (code.length <= 2) return `\\x${code.padStart(2, '0')}`;
  return code.length <= 4 ? `\\u${code.padStart(4, '0')}` : `\\U${code.padStart(8, '0')}`;
}

/** Breaks a scalar at the first space past the line's width that a reader will put back. */
function fold(scalar: string, firstColumn: number, indent: number): string {
  if (!scalar.includes(' ')) return scalar;
  const quotes = /^["']/.test(scalar) ? 1 : 0;
  let column = firstColumn;
  return scalar.replace(/ +|[^ ]+/g, (run, at: number) => {
    const inside = at > quotes && at + 1 < scalar.length - quotes;
    if (column > lineWidth && inside && (run === ' ' || (run.startsWith(' ') && scalar.startsWith('"')))) {
      const rest = run === ' ' ? '' : `\\${run.slice(1)}`;
      column = indent + rest.length;
      return `\n${' '.repeat(indent)}${rest}`;
    }
    column += [...run].length;
    return run;
  });
}
