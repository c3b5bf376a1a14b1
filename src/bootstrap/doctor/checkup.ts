import { formatDuration } from '../../support/duration.js';
import { type ErrorCode, type Explanation, FluxstrapError } from '../../support/errors.js';
import { longestTimer, type Operation, untilAborted } from '../../support/operation.js';

/** In the order in which they are shown. Programs depend on these names. */
const checkNames = [
  'git',
  'ssh',
  'kustomize',
  'git-name',
  'git-connection',
  'git-trust',
  'git-login',
  'git-read',
  'git-write',
  'flux-release',
  'cluster-config',
  'cluster-connection',
  'cluster-trust',
  'cluster-login',
  'cluster-version',
  'cluster-rights',
  'plan',
] as const;

export type CheckName = (typeof checkNames)[number];

export type Check = Explanation & { readonly name: CheckName } & (
    | { readonly result: 'passed' | 'skipped' }
    | { readonly result: 'failed'; readonly code: ErrorCode }
  );

/** The findings of one run of the doctor. The last word on a check counts. */
export class Checkup {
  readonly operation: Operation;
  readonly #timeoutMs: number;
  readonly #checks = new Map<CheckName, Check>();

  /** `timeoutMs` is the time for each attempt, in milliseconds, so that a link that hangs costs no other its turn. */
  constructor(operation: Operation, timeoutMs: number) {
    this.operation = operation;
    this.#timeoutMs = timeoutMs;
  }

  get checks(): Check[] {
    return checkNames.flatMap((name) => this.#checks.get(name) ?? []);
  }

  /** Gives what `work` gives, or its failure. Only an interruption, or a fault of our own, is thrown. */
  async attempt<T>(step: string, work: () => Promise<T>): Promise<T | FluxstrapError> {
    this.operation.report({ type: 'step', message: step });
    const expiry = new AbortController();
    const timeout = new FluxstrapError('timeout', {
      summary: `${step} was not done after ${formatDuration(this.#timeoutMs)}`,
      remedy: 'Look for a firewall or proxy that drops the traffic. If the server is only slow, raise the timeout.',
    });
    const timer = setTimeout(() => expiry.abort(timeout), Math.min(this.#timeoutMs, longestTimer));
    try {
      return await untilAborted(work(), expiry.signal);
    } catch (error) {
      this.operation.signal.throwIfAborted();
      if (error instanceof FluxstrapError) return error;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** A check that is one attempt, which gives the words for its success. */
  async check(name: CheckName, step: string, work: () => Promise<string>): Promise<void> {
    const outcome = await this.attempt(step, work);
    if (outcome instanceof FluxstrapError) this.fail(name, outcome);
    else this.pass(name, outcome);
  }

  pass(name: CheckName, summary: string, detail?: string): void {
    this.#checks.set(name, { name, result: 'passed', summary, detail });
  }

  skip(name: CheckName, summary: string): void {
    this.#checks.set(name, { name, result: 'skipped', summary });
  }

  fail(name: CheckName, { code, summary, detail, remedy, field }: Explanation & { readonly code: ErrorCode }): void {
    this.#checks.set(name, { name, result: 'failed', code, summary, detail, remedy, field });
  }

  /** Skips `names` if one of `needs`, by default any check, has failed, and says whether it did. */
  skipAfterFailure(names: readonly CheckName[], needs: readonly CheckName[] = checkNames): boolean {
    const failed = needs.find((name) => this.#checks.get(name)?.result === 'failed');
    if (failed) for (const name of names) this.skip(name, `Not checked, since ${failed} failed`);
    return failed !== undefined;
  }
}
