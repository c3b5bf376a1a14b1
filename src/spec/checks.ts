import { parseDuration } from '../support/duration.js';
import { parseYaml, yamlComplaint } from '../support/yaml.js';
import type { Check } from './field.js';

const label = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';

export function matching(pattern: RegExp, maxLength: number, complaint: string): Check<string> {
  return (text) => (text.length <= maxLength && pattern.test(text) ? undefined : complaint);
}

export const dnsLabel = matching(
  new RegExp(`^${label}$`),
  63,
  'must be at most 63 lower-case letters, digits and inner dashes',
);

export function dnsSubdomain(maxLength = 253): Check<string> {
  const complaint = `must be at most ${maxLength} lower-case letters, digits, and inner dashes and dots`;
  return matching(new RegExp(`^${label}(?:\\.${label})*$`), maxLength, complaint);
}

export const oneLine = matching(/^\P{Cc}*$/u, 65_536, 'must be one line of text');

export const duration: Check<string> = (text) =>
  (parseDuration(text) ?? -1) >= 0 ? undefined : 'must be a duration such as 30s, 5m or 1h30m';

export const positiveDuration: Check<string> = (text) =>
  duration(text) ?? (parseDuration(text) === 0 ? 'must be longer than zero' : undefined);

export const positiveInteger: Check<number> = (value) =>
  Number.isInteger(value) && value > 0 ? undefined : 'must be a whole number above zero';

/** Checks that a text is YAML, and then checks its documents. */
export function yamlThat(check: Check<readonly unknown[]>): Check<string> {
  return (text) => yamlComplaint(text) ?? check(parseYaml(text, 'It'));
}

const pem: Check<string> = (text) =>
  /-----BEGIN [A-Z0-9 ]+-----/.test(text)
    ? undefined
    : 'must be PEM text, not a file name or base64 (in Terraform, use file() or base64decode())';

/** A line read from a file may start with a byte order mark, and end in blank lines. Its own spaces stay. */
export function tidyLine(text: string): string {
  const words = text.trimEnd();
  const [spaces = ''] = text.slice(words.length).split(/[\r\n]/, 1);
  return (words + spaces).replace(/^\uFEFF/, '');
}

export function tidyLines(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
}

export const pemText = { type: 'string', tidy: tidyLines, check: pem } as const;
export const secretLine = { type: 'string', sensitive: true, tidy: tidyLine, checkText: oneLine } as const;
/** Unlike a password, a token cannot start or end with a space, such as the one that `echo x > file` adds on Windows. */
export const secretToken = { ...secretLine, tidy: (text: string): string => text.trim() } as const;
/** Hosts take a token in place of a password. Text that is as long and as plain as a token is tidied like one. */
export const passwordOrToken = {
  ...secretLine,
  tidy: (text: string): string => (/^[\w.~+/=-]{20,}$/.test(text.trim()) ? text.trim() : tidyLine(text)),
} as const;
