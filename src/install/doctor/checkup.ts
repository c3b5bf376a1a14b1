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
  'sync-login',
] as const;

export type CheckName = (typeof checkNames)[number];

export type Check = Explanation & { readonly name: CheckName } & (
    | { readonly result: 'passed' | 'skipped' }
    | { readonly result: 'failed'; readonly code: ErrorCode }
  );

type Failure = Explanation & { readonly code: ErrorCode };

/** The results of one run of the doctor. A later result of a check replaces an earlier one. */
export class Checkup {
  readonly operation: Operation;
  readonly #timeoutMs: number;
  readonly #checks = new Map<CheckName, Check>();

  /** `timeoutMs` applies to each attempt, so that a check which hangs does not use up the time of the others. */
  constructor(operation: Operation, timeoutMs: number) {
    this.operation = operation;
    this.#timeoutMs = timeoutMs;
  }

  get checks(): Check[] {
    return checkNames.flatMap((name) => this.#checks.get(name) ?? []);
  }

  /** Returns the result of `work`, or its FluxstrapError. It throws only on an interruption or a bug. */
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

  /** Runs a check that takes one attempt. `work` returns the summary for a pass. */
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

  fail(name: CheckName, { code, summary, detail, remedy, field }: Failure): void {
    this.#checks.set(name, { name, result: 'failed', code, summary, detail, remedy, field });
  }

  /** Fails one check of a chain, and skips the later ones. The earlier ones stand only if the failure proves them. */
  failInChain(chain: readonly CheckName[], name: CheckName, failure: Failure, provesEarlier: boolean): void {
    this.fail(name, failure);
    const unchecked = provesEarlier ? chain.slice(chain.indexOf(name) + 1) : chain.filter((each) => each !== name);
    this.skipAfterFailure(unchecked, [name]);
  }

  /** Skips `names` if one of `needs`, by default any check, has failed, and says whether it did. */
  skipAfterFailure(names: readonly CheckName[], needs: readonly CheckName[] = checkNames): boolean {
    const failed = needs.find((name) => this.#checks.get(name)?.result === 'failed');
    if (failed) for (const name of names) this.skip(name, `Not checked, since ${failed} failed`);
    return failed !== undefined;
  }
}
