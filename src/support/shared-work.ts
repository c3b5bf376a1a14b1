import { type Operation, untilAborted } from './operation.js';

/** Work that several operations wait for. It is aborted only when the last of them has given up. */
export class SharedWork<T> {
  /** Never rejects. */
  readonly ended: Promise<void>;
  readonly #result: Promise<T>;
  readonly #controller = new AbortController();
  readonly #waiting = new Set<{ readonly operation: Operation }>();
  #state: 'running' | 'done' | 'failed' = 'running';

  constructor(work: (operation: Operation) => Promise<T>) {
    const shared: Operation = {
      signal: this.#controller.signal,
      report: (event) => this.#waiting.values().next().value?.operation.report(event),
    };
    this.#result = Promise.resolve(shared).then(work);
    this.ended = this.#result.then(
      () => {
        this.#state = 'done';
      },
      () => {
        this.#state = 'failed';
      },
    );
  }

  /** Whether the work failed or every caller gave up, so that joining it is pointless. */
  get failed(): boolean {
    return this.#state === 'failed';
  }

  async join(operation: Operation): Promise<T> {
    const place = { operation };
    this.#waiting.add(place);
    try {
      return await untilAborted(this.#result, operation.signal);
    } finally {
      this.#waiting.delete(place);
      if (this.#waiting.size === 0 && this.#state === 'running') {
        this.#state = 'failed';
        this.#controller.abort(operation.signal.reason);
      }
    }
  }
}

/** Returns the work that is cached under `key`, or starts new work. Failures are not cached. */
export function sharedIn<T>(
  known: Map<string, SharedWork<T>>,
  key: string,
  work: (operation: Operation) => Promise<T>,
): SharedWork<T> {
  const earlier = known.get(key);
  const shared = earlier && !earlier.failed ? earlier : new SharedWork(work);
  known.set(key, shared);
  return shared;
}
