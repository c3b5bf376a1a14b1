import { withoutLogins } from '../support/logins.js';

const stars = '***';

/**
 * Placeholders for secret values. Equal values get the same placeholder, so that a diff finds the keys that changed.
 * After the diff, `finish` replaces every placeholder with stars.
 */
export class Masks {
  readonly #numbers = new Map<string, number>();

  hide(value: unknown): string {
    const key = JSON.stringify(value) ?? '';
    const number = this.#numbers.get(key) ?? this.#numbers.size;
    this.#numbers.set(key, number);
    return `__masked_${number}__`;
  }

  /** Prepares a line for printing. It also masks a login in a URL, such as a proxy's. */
  finish(line: string): string {
    return withoutLogins(line.replace(/__masked_\d+__/g, stars), `${stars}@`);
  }
}
