import { setTimeout as sleep } from 'node:timers/promises';
import { type Operation, untilAborted } from '../support/operation.js';
import type { PushContent, Repository } from './repository.js';

/** A push that connects to the server before its commits are known. It is either sent once, or cancelled. */
export class EarlyPush {
  readonly #controller = new AbortController();
  readonly #pushed: Promise<void>;
  #provide: (content: PushContent) => void = () => {};

  /** Connects after `delay` milliseconds, or at `send` if that comes first. */
  constructor(repository: Repository, delay: number, report: Operation['report']) {
    const { signal } = this.#controller;
    const content = new Promise<PushContent>((resolve) => {
      this.#provide = resolve;
    });
    this.#pushed = Promise.race([content, sleep(delay, undefined, { signal })]).then(() =>
      repository.pushEarly(content, { signal, report }),
    );
    // `send` reports a failure. A push that is cancelled has nobody to report to.
    this.#pushed.catch(() => {});
  }

  async send(content: PushContent, { signal }: Operation): Promise<void> {
    try {
      signal.throwIfAborted();
      this.#provide(content);
      await untilAborted(this.#pushed, signal);
    } finally {
      this.cancel();
    }
  }

  cancel(): void {
    this.#controller.abort();
  }
}
