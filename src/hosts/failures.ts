import { isRecord, textAt, valueAt } from '../support/data.js';
import type { Explanation } from '../support/errors.js';
import { FluxstrapError } from '../support/errors.js';
import { describeFault } from '../support/http.js';
import { attemptsAtFirstContact, isTransientStatus, isUntrustedCertificate } from '../support/http-faults.js';
import type { Failure } from '../support/retry.js';

/** What a request is for. */
export interface Action {
  /** Completes "Cannot". */
  readonly doing: string;
  /** The option that holds the login, and what to do if the host refuses it. */
  readonly field: string;
  readonly remedy: string;
}

export interface HostFailure extends Failure {
  /** Set when the API itself answered, and not some other web server. */
  readonly status?: number | undefined;
}

/** The API's own answer that it will not do something. */
export class HostError extends FluxstrapError {
  readonly status: number;

  constructor(status: number, explanation: Explanation) {
    super(status === 401 || status === 403 ? 'host-login' : 'host', explanation);
    this.status = status;
  }
}

const maxAttempts = 8;
const longestMessage = 2000;
const checkAddress = 'Check `git.host.apiUrl`, and HTTPS_PROXY if you need a proxy.';

export function hostError(host: string, { doing }: Action, detail: string, remedy?: string): FluxstrapError {
  return new FluxstrapError('host', { summary: `Cannot ${doing} on ${host}`, detail, remedy });
}

/** A host that has never answered probably has another address. */
export function networkFailure(host: string, action: Action, cause: unknown, answered: boolean): HostFailure {
  const remedy = isUntrustedCertificate(cause)
    ? "Give the host's CA as `git.http.certificateAuthority`, and use an address that its certificate names."
    : checkAddress;
  const error = hostError(host, action, describeFault(cause), remedy);
  return { error, attempts: answered ? maxAttempts : attemptsAtFirstContact(cause) };
}

/** `mask` takes the token out of the server's words. */
export function replyFailure(
  host: string,
  action: Action,
  { status, data }: { readonly status: number; readonly data: unknown },
  mask: (text: string) => string,
): HostFailure {
  const words = mask(wordsOf(data)).replace(/\p{Cc}+/gu, ' ');
  const detail = `${words.slice(0, longestMessage) || 'No reason was given'} (HTTP ${status})`;
  if (isTransientStatus(status)) {
    return { error: hostError(host, action, detail), attempts: maxAttempts, status };
  }
  const summary = `Cannot ${action.doing} on ${host}`;
  if (status === 401 || status === 403) {
    const { field, remedy } = action;
    return { error: new HostError(status, { summary, detail, field, remedy }), attempts: 1, status };
  }
  if (data === undefined) {
    const stranger = `The reply (HTTP ${status}) did not come from its API.`;
    return { error: hostError(host, action, stranger, checkAddress), attempts: 1 };
  }
  const hidden = `Check the name. The host also answers so to hide what a login may not see: ${action.remedy}`;
  return {
    error: new HostError(status, { summary, detail, remedy: status === 404 ? hidden : undefined }),
    attempts: 1,
    status,
  };
}

/** GitHub and Gitea put details in `errors`. GitLab nests them in `message`, or uses OAuth's fields. */
function wordsOf(data: unknown): string {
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
