import { systemCodeOf } from './errors.js';

/** The code of the error for a connection that was made, and then went silent. */
export const stalledCode = 'ESTALLED';

/** Whether retrying the same request may succeed. */
export function isTransientStatus(status: number): boolean {
  return status === 408 || status === 429 || (status >= 500 && status !== 501);
}

/** The milliseconds that a Retry-After header asks for. It holds seconds, or a date by the clock of `now`. */
export function retryAfterIn(header = '', now: number = Date.now()): number | undefined {
  const wait = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now;
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

/** How often to try after a network error from a server that has never answered, whose address is probably wrong. */
export function attemptsAtFirstContact(fault: unknown, otherTransientCodes: readonly string[] = []): number {
  const code = systemCodeOf(fault) ?? '';
  if (code === stalledCode) return 2;
  return ['ECONNRESET', 'EPIPE', 'EAI_AGAIN', ...otherTransientCodes].includes(code) ? 4 : 1;
}

/** Whether we rejected the server's certificate. ERR_SSL codes mean that the server rejected ours. */
export function isUntrustedCertificate(fault: unknown): boolean {
  const code = systemCodeOf(fault) ?? '';
  return /CERT|SIGNATURE/.test(code) && !code.startsWith('ERR_SSL');
}
