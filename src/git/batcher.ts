import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Operation } from '../support/operation.js';
import { SharedWork } from '../support/shared-work.js';

/** Runs one batch at a time. Callers that join while a batch is running share the next one. */
export class Batcher<Item, Result> {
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
