import type { IncomingHttpHeaders } from 'node:http';
import { formatDuration } from '../support/duration.js';
import { FluxstrapError } from '../support/errors.js';
import { retryAfterIn } from '../support/http-faults.js';
import type { Operation } from '../support/operation.js';
import type { Failure } from '../support/retry.js';
import type { Answer } from './exchange.js';

/** In milliseconds. GitHub asks clients to wait a minute if a secondary rate limit gives no time. */
const secondaryPause = 60_000;
const maxPauseMs = 86_400_000;
const noticeablePause = 5000;

/**
 * If the host asks us to wait, returns a failure that replaces `refusal`. A wait that would pass the deadline fails at
 * once.
 */
export function rateLimitFailure(
  refusal: FluxstrapError,
  { status, headers }: Answer,
  { deadline = Infinity, report }: Operation,
): Failure | undefined {
  if (![403, 429, 503].includes(status)) return undefined;
  const asked = pauseIn(headers) ?? (/secondary rate limit/i.test(refusal.detail ?? '') ? secondaryPause : undefined);
  if (asked === undefined) return undefined;

  const retryAfter = Math.min(Math.max(asked, 0), maxPauseMs);
  const reset = Date.now() + retryAfter;
  const time = new Date(reset).toISOString().replace(/\.\d+/, '');
  const detail = `${refusal.detail}. The limit resets at ${time}.`;
  const remedy = 'Run again after that, or with a longer timeout.';
  const error = new FluxstrapError('host', { summary: refusal.summary, detail, remedy });
  if (reset >= deadline) return { error, attempts: 1 };
  if (retryAfter >= noticeablePause) {
    const pause = formatDuration(Math.ceil(retryAfter / 1000) * 1000);
    report({ type: 'warning', summary: `${refusal.summary} yet; waiting ${pause}`, detail });
  }
  return { error, attempts: Infinity, retryAfter };
}

/** Times are measured against the server's clock, since ours may differ. */
function pauseIn(headers: IncomingHttpHeaders): number | undefined {
  const now = Date.parse(headers.date ?? '') || Date.now();
  const isSpent = (headers['x-ratelimit-remaining'] ?? headers['ratelimit-remaining']) === '0';
  const reset = isSpent ? Number(headers['x-ratelimit-reset'] ?? headers['ratelimit-reset']) * 1000 : Number.NaN;
  return retryAfterIn(headers['retry-after'], now) ?? (Number.isNaN(reset) ? undefined : reset - now);
}
