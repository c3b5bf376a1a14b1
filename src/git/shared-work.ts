import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Operation, untilAborted } from '../support/operation.js';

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

  /** Whether joining is pointless, because the work failed or everybody left. */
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

/** Runs one round at a time. All who join while a round is running share the next one. */
export class Rounds<Item, Result> {
  readonly #run: (items: readonly Item[], operation: Operation) => Promise<Result>;
  #next: { readonly items: Item[]; readonly work: SharedWork<Result> } | undefined;
  #lastEnded: Promise<void> = Promise.resolve();

  constructor(run: (items: readonly Item[], operation: Operation) => Promise<Result>) {
    this.#run = run;
  }

  join(item: Item, operation: Operation): Promise<Result> {
    if (!this.#next || this.#next.work.failed) {
      const items: Item[] = [];
      const previousEnded = this.#lastEnded;
      const work = new SharedWork(async (shared) => {
        await previousEnded;
        await nextTurn();
        shared.signal.throwIfAborted();
        this.#next = undefined;
        return this.#run(items, shared);
      });
      this.#next = { items, work };
      this.#lastEnded = work.ended;
    }
    this.#next.items.push(item);
    return this.#next.work.join(operation);
  }
}
