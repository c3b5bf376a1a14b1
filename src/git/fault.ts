import { type ErrorCode, type Explanation, FluxstrapError } from '../support/errors.js';
import { classify, type FaultKind } from './classify.js';
import type { Answer, Direction, Transport } from './transport.js';

/** A failed exchange with the server. */
export class GitFault extends FluxstrapError {
  readonly kind: FaultKind;
  /** The HTTP status, if the server answered with one that is not a success. */
  readonly status: number | undefined;
  readonly retryAfter: number | undefined;
  /** Chosen once per fault, so that callers who shared an attempt wait equally long and share the retry too. */
  readonly jitter = Math.random();

  constructor(kind: FaultKind, code: ErrorCode, explanation: Explanation, answer?: Answer) {
    super(code, explanation);
    this.kind = kind;
    this.status = answer?.status;
    this.retryAfter = answer?.retryAfter;
  }
}

/** The server cannot be verified: there is no usable host key, or the certificate authorities cannot be read. */
export class TrustError extends FluxstrapError {}

export interface Exchange {
  readonly url: string;
  readonly access: Direction;
  readonly transport: Pick<Transport, 'credential' | 'loginAdvice'>;
  /** Whether this server has answered us before, which rules out a wrong address. */
  readonly reachedBefore: boolean;
}

const maxDetailLength = 4000;
const remedies: Partial<Record<FaultKind, string>> = {
  transient: 'Check the Git server and the network, and run again.',
  contention: 'Others keep moving or locking the branch. Run again, with more attempts or time if need be.',
  unreachable: 'Check `git.url`, the network and your proxy settings.',
  certificate: 'Check `git.url`. If the server has a private authority, set `git.http.certificateAuthority`.',
  proxy: 'Check the address and login of your proxy, and that it allows this host.',
  redirect: 'Credentials are not sent on to another host. If you trust the new address, set `git.url` to it.',
  'hash-algorithm': 'SHA-256 repositories are not supported. Use one in the SHA-1 format.',
};

export function isFault(error: unknown, ...kinds: readonly FaultKind[]): error is GitFault {
  return error instanceof GitFault && kinds.includes(error.kind);
}

export function faultOf(answer: Answer, { url, access, transport, reachedBefore }: Exchange): GitFault {
  const found = classify(answer);
  const kind = found === 'unreachable' && reachedBefore ? 'transient' : found;
  const fault = (code: ErrorCode, explanation: Explanation): GitFault => new GitFault(kind, code, explanation, answer);
  const words = tidy(answer.text);
  if (kind === 'host-key') {
    return fault('refused', { summary: `The host key of ${url} is not trusted`, detail: words, remedy: answer.remedy });
  }
  const detail = `Tried ${transport.credential}.\n${words}`;
  const advice = transport.loginAdvice(access);
  if (access === 'write' && (kind === 'denied' || kind === 'no-repository')) {
    return fault('git-login', { summary: `${url} can be read, but denied write access`, detail, remedy: advice });
  }
  if (kind === 'denied') return fault('git-login', { summary: `${url} denied read access`, detail, remedy: advice });
  if (kind === 'no-repository') {
    const remedy = `Check \`git.url\`. Hosts also answer this way when a private repository may not be read. ${advice}`;
    return fault('git', { summary: `No repository was found at ${url}`, detail, remedy, field: 'git.url' });
  }
  if (access === 'write' && kind === 'refusal') {
    const remedy = "Meet the server's rule, exempt this login from it, or set `git.push` to review.";
    return fault('git-rejected', { summary: `${url} refused the push`, detail: words, remedy });
  }
  const summary = `Could not ${access === 'read' ? 'fetch from' : 'push to'} ${url}`;
  const remedy = remedies[kind] ?? 'Check that `git.url` names a Git repository.';
  return fault('git', { summary, detail: words, remedy });
}

/** Drops Git's hints about commands that the user never ran, and terminal control characters. */
function tidy(text: string): string {
  const noise =
    /^(hint:|To \S+$|Done$|remote:$|error: failed to push some|warning: filtering|fatal: could not read User)/;
  const words = text
    .split(/[\r\n]/)
    .map((line) => line.replace(/^!\t\S+\t|\p{Cc}\[[\d;]*[A-Za-z]/gu, '').replace(/\p{Cc}/gu, ' '))
    .map((line) => line.trim())
    .filter((line) => line && !noise.test(line))
    .join('\n');
  return words.length > maxDetailLength
    ? `${words.slice(0, maxDetailLength / 2)}\n…\n${words.slice(-maxDetailLength / 2)}`
    : words;
}
