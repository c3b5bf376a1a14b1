const stars = '***';

/**
 * Stand-ins for secret values. Equal values get the same one, so that a diff finds the keys that changed, and
 * only then do they all become stars.
 */
export class Masks {
  readonly #numbers = new Map<string, number>();

  hide(value: unknown): string {
    const key = JSON.stringify(value) ?? '';
    const number = this.#numbers.get(key) ?? this.#numbers.size;
    this.#numbers.set(key, number);
    return `__masked_${number}__`;
  }

  /** For a line that is about to be shown. A password in a URL, such as a proxy's, goes too. */
  finish(line: string): string {
    return line.replace(/__masked_\d+__/g, stars).replace(/(:\/\/[^\s/:@]{0,256}:)[^\s/]{1,4096}@/g, `$1${stars}@`);
  }
}
