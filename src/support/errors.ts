import { withoutLogins } from './logins.js';

/** What kind of thing went wrong. Programs may branch on it; the message is for people. */
export type ErrorCode =
  | 'invalid-input'
  | 'missing-program'
  | 'disk'
  | 'refused'
  | 'manifests'
  | 'git-login'
  | 'git-rejected'
  | 'git'
  | 'registry-login'
  | 'registry'
  | 'host-login'
  | 'host'
  | 'cluster-login'
  | 'cluster-unreachable'
  | 'cluster'
  | 'unhealthy'
  | 'timeout'
  | 'interrupted';

export interface Explanation {
  /** One line that says what failed. */
  readonly summary: string;
  /** The cause, such as the message of a server or program. */
  readonly detail?: string | undefined;
  /** What the user can do about it. */
  readonly remedy?: string | undefined;
  /** The option at fault, as a dotted path such as `git.http.password`. */
  readonly field?: string | undefined;
}

/** A failure as it is reported. Its code is an `ErrorCode`, or one that only a report has. */
export interface Reason extends Explanation {
  readonly code: string;
}

/**
 * A failure that we can explain. Its texts name options in backticks by their library path, and each
 * front end rewrites those to its own attribute or flag names.
 */
export class FluxstrapError extends Error implements Explanation {
  override readonly name: string = 'FluxstrapError';
  readonly code: ErrorCode;
  readonly summary: string;
  readonly detail: string | undefined;
  readonly remedy: string | undefined;
  readonly field: string | undefined;

  constructor(code: ErrorCode, explanation: Explanation, options?: ErrorOptions) {
    const { summary, detail, remedy } = explanationWithoutLogins(explanation);
    super(explain({ summary, detail, remedy }), options);
    this.code = code;
    this.summary = summary;
    this.detail = detail;
    this.remedy = remedy;
    this.field = explanation.field;
  }
}

/** Every reason for which the guards refuse a run. The message is the first reason's, followed by the others. */
export class Refusals extends FluxstrapError {
  readonly reasons: readonly FluxstrapError[];
  /** All that Flux would have deleted because of the run. */
  readonly deletions: readonly string[];

  constructor(first: FluxstrapError, others: readonly FluxstrapError[], deletions: readonly string[] = []) {
    const { code, summary, detail, field } = first;
    const remedy = [first.remedy, ...others.map((other) => `Also: ${explain(other)}`)].filter(Boolean).join('\n');
    super(code, { summary, detail, field, remedy: remedy || undefined });
    this.reasons = [first, ...others];
    this.deletions = deletions;
  }
}

export function deletionsIn(error: unknown): readonly string[] {
  return error instanceof Refusals ? error.deletions : [];
}

export function invalidInput(summary: string, remedy?: string): FluxstrapError {
  return new FluxstrapError('invalid-input', { summary, remedy });
}

/** The reason to report for a thrown value that is not a FluxstrapError. */
export function unexpected(error: unknown): Reason {
  return { code: 'unexpected', summary: 'fluxstrap failed unexpectedly', detail: messageOf(error) };
}

/** Returns undefined if `read` throws a FluxstrapError. Any other error is a bug, and is rethrown. */
export function unlessInvalid<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof FluxstrapError) return undefined;
    throw error;
  }
}

export function explain({ summary, detail, remedy }: Explanation): string {
  return [summary, detail, remedy].filter(Boolean).join('\n');
}

export function explanationWithoutLogins({ summary, detail, remedy }: Explanation): Explanation {
  return {
    summary: withoutLogins(summary),
    ...(detail && { detail: withoutLogins(detail) }),
    ...(remedy && { remedy: withoutLogins(remedy) }),
  };
}

export function messageOf(error: unknown): string {
  return withoutLogins(error instanceof Error ? error.message : String(error));
}

/** The `code` of a failed system call, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Whether the files are at fault, and not the network or a missing program. */
export function isContentError(error: unknown): error is FluxstrapError {
  return error instanceof FluxstrapError && ['manifests', 'refused', 'invalid-input'].includes(error.code);
}
