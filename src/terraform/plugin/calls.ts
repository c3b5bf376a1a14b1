import { setMaxListeners } from 'node:events';
import { log } from './log.js';
import { Problem } from './problem.js';
import type { Call, Diagnostic, Provider } from './types.js';

export interface Outcome<T> {
  /** Undefined when the work threw or diagnosed an error. */
  readonly result: T | undefined;
  readonly diagnostics: readonly Diagnostic[];
}

/** The requests in progress. */
export class Calls {
  readonly #provider: Provider;
  readonly #running = new Map<AbortController, Promise<unknown>>();
  #stopped = false;

  constructor(provider: Provider) {
    this.#provider = provider;
  }

  /** Never rejects: whatever the work throws becomes a diagnostic. */
  async run<T>(controller: AbortController, work: (call: Call) => T | Promise<T>): Promise<Outcome<T>> {
    setMaxListeners(0, controller.signal);
    // A request may arrive just after Terraform's stop request.
    if (this.#stopped) controller.abort();
    const diagnostics: Diagnostic[] = [];
    const call: Call = { signal: controller.signal, log, diagnose: (diagnostic) => void diagnostics.push(diagnostic) };
    const working = (async (): Promise<T> => work(call))();
    this.#running.set(controller, working);
    try {
      const result = await working;
      return { result: diagnostics.some(isError) ? undefined : result, diagnostics };
    } catch (error) {
      diagnostics.push(...this.explain(error));
      // Without an error, Terraform would take the empty reply for success.
      if (!diagnostics.some(isError)) diagnostics.push(unexplainedError);
      return { result: undefined, diagnostics };
    } finally {
      this.#running.delete(controller);
    }
  }

  explain(error: unknown): readonly Diagnostic[] {
    try {
      return error instanceof Problem ? [error.diagnostic] : this.#provider.explain(error);
    } catch {
      return [unexplainedError];
    }
  }

  /** Aborts every request, now and from now on. */
  stop(): void {
    this.#stopped = true;
    for (const controller of this.#running.keys()) controller.abort();
  }

  async settled(): Promise<void> {
    await Promise.allSettled(this.#running.values());
  }
}

const unexplainedError: Diagnostic = {
  severity: 'error',
  summary: 'The provider failed and could not say why',
  detail: 'Report this as a bug in the provider.',
};

function isError({ severity }: Diagnostic): boolean {
  return severity === 'error';
}
