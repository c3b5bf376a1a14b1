import { isRecord, textAt, valueAt } from '../support/data.js';
import { type Explanation, FluxstrapError } from '../support/errors.js';
import { isTransientStatus, isUntrustedCertificate } from '../support/http-faults.js';
import type { Failure } from '../support/retry.js';
import type { Answer } from './exchange.js';

/** What a request is for. */
export interface Action {
  /** Follows "Cannot" in an error, as in "list the deploy keys of owner/name". */
  readonly doing: string;
  /** The option that holds the login, and what to do if the host refuses it. */
  readonly field: string;
  readonly remedy: string;
}

/** A refusal by the API itself. */
export class HostError extends FluxstrapError {
  readonly status: number;

  constructor(status: number, explanation: Explanation) {
    super(status === 401 || status === 403 ? 'host-login' : 'host', explanation);
    this.status = status;
  }
}

export const maxAttempts = 8;
const longestMessage = 2000;
const checkAddress = 'Check `git.host.apiUrl`, and HTTPS_PROXY if you need a proxy.';

export function hostError(host: string, { doing }: Action, detail: string, remedy?: string): FluxstrapError {
  return new FluxstrapError('host', { summary: `Cannot ${doing} on ${host}`, detail, remedy });
}

/** The error for the network error `cause`. Without a `cause`, it is for a redirect that must not be followed. */
export function connectionError(host: string, action: Action, detail: string, cause?: unknown): FluxstrapError {
  if (!cause) return hostError(host, action, detail, 'If the API has moved, correct `git.host.apiUrl`.');
  const remedy = isUntrustedCertificate(cause)
    ? "Give the host's CA as `git.http.certificateAuthority`, and use an address that its certificate names."
    : checkAddress;
  return hostError(host, action, detail, remedy);
}

/** The HTTP status, if the API itself refused the request, and not some other web server. */
export function refusalStatus({ error }: Failure): number | undefined {
  return error instanceof HostError ? error.status : undefined;
}

/** `mask` removes the token from the server's message. */
export function replyFailure(
  host: string,
  action: Action,
  { status, data }: Answer,
  mask: (text: string) => string,
): Failure {
  const message = mask(messageIn(data)).replace(/\p{Cc}+/gu, ' ');
  const detail = `${message.slice(0, longestMessage) || 'No reason was given'} (HTTP ${status})`;
  if (isTransientStatus(status)) return { error: hostError(host, action, detail), attempts: maxAttempts };
  const summary = `Cannot ${action.doing} on ${host}`;
  if (status === 401 || status === 403) {
    const { field, remedy } = action;
    return { error: new HostError(status, { summary, detail, field, remedy }), attempts: 1 };
  }
  if (data === undefined) {
    const notFromApi = `The reply (HTTP ${status}) did not come from its API.`;
    return { error: hostError(host, action, notFromApi, checkAddress), attempts: 1 };
  }
  const hidden = `Check the name. The host also answers 404 for what a login may not see: ${action.remedy}`;
  const remedy = status === 404 ? hidden : undefined;
  return { error: new HostError(status, { summary, detail, remedy }), attempts: 1 };
}

/** GitHub and Gitea put details in `errors`. GitLab nests them in `message`, or uses OAuth's fields. */
function messageIn(data: unknown): string {
  const parts = ['message', 'errors', 'error', 'error_description'].flatMap((key) => phrases(valueAt(data, key)));
  return [...new Set(parts)].join(': ');
}

function phrases(value: unknown, depth = 0): string[] {
  if (typeof value === 'string') return value ? [value] : [];
  if (depth > 4) return [];
  if (Array.isArray(value)) return value.flatMap((item) => phrases(item, depth + 1));
  if (!isRecord(value)) return [];
  const code = textAt(value, 'code');
  if (code) return [textAt(value, 'message') ?? `${textAt(value, 'field') ?? ''} ${code}`.trim()];
  return Object.entries(value).flatMap(([key, item]) => phrases(item, depth + 1).map((text) => `${key} ${text}`));
}
