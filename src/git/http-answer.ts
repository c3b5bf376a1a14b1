import { retryAfterIn } from '../support/http-faults.js';
import type { Answer } from './transport.js';

const traceLine = /\d\d:\d\d:\d\d\.\d{6} \S+:\d+ +(?:<= Recv header: ([^\n]*)|[^\n]*)\n/g;

/** Splits Git's messages from its HTTP trace, and reads the last response's status and headers from the trace. */
export function readHttpAnswer(output: string, secrets: readonly string[]): Answer {
  const headers = [...output.matchAll(traceLine)].flatMap(([, header]) => header?.trim() ?? []);
  const statusAt = headers.findLastIndex((line) => /^HTTP\/[\d.]+ \d{3}/.test(line));
  const [statusLine = '', ...fields] = statusAt < 0 ? [] : headers.slice(statusAt);
  const field = (name: string): string | undefined =>
    fields
      .find((line) => line.toLowerCase().startsWith(`${name}:`))
      ?.slice(name.length + 1)
      .trim();

  const words = output.replace(traceLine, '');
  const status = Number(statusLine.split(' ')[1]);
  // A redirect that Git followed is not what made it fail.
  const failed = status >= 400 || (status >= 300 && words.includes(`error: ${status}`));
  if (!failed) return { text: redact(words, secrets) };
  const location = field('location');
  return {
    text: redact(`The server answered ${statusLine.replace(/^\S+/, 'HTTP')}.\n${words}`, secrets),
    status,
    retryAfter: retryAfterIn(field('retry-after')),
    location: status < 400 ? location : undefined,
  };
}

/** Whether the trace ends with a connection that is still being set up, through any proxy and TLS. */
export function isConnecting(output: string): boolean {
  const lastRequest = Math.max(output.lastIndexOf('=> Send header: GET '), output.lastIndexOf('=> Send header: POST '));
  return /== Info: +Trying /.test(output.slice(lastRequest + 1));
}

function redact(text: string, secrets: readonly string[]): string {
  return secrets.filter(Boolean).reduce((rest, secret) => rest.replace(patternFor(secret), '***'), text);
}

/** A short secret is masked only as a whole word, so that masking cannot garble the messages that we classify. */
function patternFor(secret: string): RegExp {
  const literal = secret.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  return new RegExp(secret.length < 8 ? `(?<!\\w)${literal}(?!\\w)` : literal, 'g');
}
