import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { describeFault, type HttpReply } from '../support/http.js';
import {
  attemptsAtFirstContact,
  isTransientStatus,
  isUntrustedCertificate,
  retryAfterIn,
} from '../support/http-faults.js';
import { parseJson } from '../support/json.js';
import type { Failure } from '../support/retry.js';
import { ApiError, unservedKind } from './api-error.js';

export interface ApiFailure extends Failure {
  /** The reply, when it is a 404 that names no object and so may come from any web server. */
  readonly vague404?: HttpReply;
}

const untilDeadline = Infinity;
const maxMessageLength = 4000;
/** Errors in the object itself, which the server also reports as HTTP 500. Retrying cannot fix them. */
const invalidObjectPattern =
  /failed to create typed|failed to convert new object|denied the request|request is too large|larger than max/;
const storageErrorPattern = /etcd|rpc error|storage|time(d )?out|deadline|connection/i;
const checkAddress = "Check `kubernetes.host` or the kubeconfig's server, and any proxy in between.";
const remedies: Readonly<Record<number, string>> = {
  401: 'The credentials are wrong or have expired. Log in again, or correct them.',
  403: 'Grant this permission, or use credentials that have it. Installing Flux takes cluster-admin.',
  409: 'Something else changed the object meanwhile. Run again.',
  422: 'Correct the object. If the field is immutable, delete the object first.',
};

/** `answered` says whether the server has replied at all in this run: if not, its address is probably wrong. */
export function networkFailure(summary: string, cause: unknown, answered: boolean): Failure {
  const remedy = isUntrustedCertificate(cause)
    ? "Give the cluster's CA in the kubeconfig or as `kubernetes.clusterCaCertificate`, and use an address that its certificate names."
    : `Check that the cluster is running and can be reached from here. ${checkAddress}`;
  const error = new FluxstrapError('cluster-unreachable', { summary, detail: describeFault(cause), remedy }, { cause });
  // A cluster that was only just created may not be listening yet.
  return { error, attempts: answered ? untilDeadline : attemptsAtFirstContact(cause, ['ECONNREFUSED']) };
}

/** Explains a failed response. `mask` removes secrets from the server's message. */
export function replyFailure(
  summary: string,
  reply: HttpReply,
  body: Buffer,
  mask: (text: string) => string,
): ApiFailure {
  const { status, headers } = reply;
  const content = parseJson(body);
  const isStatus = textAt(content, 'kind') === 'Status';
  const retryAfter = retryAfterIn(headers['retry-after']) ?? 0;
  const transient = isTransientStatus(status);
  if (status === 404 && !(isStatus && textAt(content, 'details', 'name'))) {
    return { error: unservedKind(summary), attempts: 1, vague404: reply };
  }
  if (!isStatus && !transient && status !== 401 && status !== 403) {
    return { error: notAnApiServer(summary, status), attempts: 1 };
  }

  const words = mask(isStatus ? (textAt(content, 'message') ?? '') : plainText(reply, body)).slice(0, maxMessageLength);
  const webhook = /failed calling webhook|conversion webhook/.test(words);
  const error = new ApiError(status, textAt(content, 'reason') ?? '', {
    summary,
    detail: `${words || 'No reason was given'} (HTTP ${status})`,
    remedy: webhook ? 'Repair that webhook, or remove its configuration if its service is gone.' : remedies[status],
  });
  if (!transient || invalidObjectPattern.test(words)) return { error, attempts: 1 };
  // A 500 that does not mention storage may be an unrecognised error in the object, so its retries are limited.
  const doubtful = webhook || (isStatus && status === 500 && !storageErrorPattern.test(words));
  return { error, attempts: doubtful ? 6 : untilDeadline, retryAfter };
}

export function notAnApiServer(summary: string, status: number): FluxstrapError {
  const detail = `The reply (HTTP ${status}) did not come from a Kubernetes API server.`;
  return new FluxstrapError('cluster-unreachable', { summary, detail, remedy: checkAddress });
}

function plainText({ headers }: HttpReply, body: Buffer): string {
  return headers['content-type']?.startsWith('text/plain') ? body.toString().trim() : '';
}
