import { isRecord, valueAt } from '../support/data.js';

/** Shorter texts would match inside ordinary words, so they are masked only where they stand alone. */
const minSubstringLength = 6;

/** Removes a Secret's values from a server message. `sent` is the body of our request. */
export function redactSecret(message: string, sent: unknown): string {
  // The server quotes whole objects and mistyped values, which may hold data that we did not send.
  let text = message
    .replace(/Invalid value: "?(?:\{|map\[|\[\]byte).*/gs, 'Invalid value: ***')
    .replace(/(, got |unrecognized type: ).*/g, '$1***');
  for (const secret of spellings(sent).sort((a, b) => b.length - a.length)) {
    if (secret.length >= minSubstringLength) text = text.replaceAll(secret, '***');
    else text = text.replace(new RegExp(`(?<!\\w)${secret.replace(/\W/g, '\\$&')}(?!\\w)`, 'g'), '***');
  }
  return text;
}

function spellings(sent: unknown): string[] {
  const valuesIn = (field: string): string[] => {
    const map = valueAt(sent, field);
    return isRecord(map) ? Object.values(map).flatMap((value) => (value === null ? [] : String(value))) : [];
  };
  return [
    ...valuesIn('data').flatMap((value) => [value, Buffer.from(value, 'base64').toString()]),
    ...valuesIn('stringData').flatMap((value) => [value, Buffer.from(value).toString('base64')]),
  ]
    .flatMap((value) => value.split(/\r?\n/))
    .flatMap((line) => [line, JSON.stringify(line).slice(1, -1)])
    .filter((line) => line.trim());
}
