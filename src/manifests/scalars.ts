/** How Go's YAML libraries, and so Flux and kustomize, read a scalar that has no quotes. */

const words = new Set(
  ['y', 'yes', 'n', 'no', 'on', 'off', 'true', 'false', 'null', '~', ''].flatMap((word) => [
    word,
    word.toUpperCase(),
    word.charAt(0).toUpperCase() + word.slice(1),
  ]),
);
const startOfNumber = /^[-+.\d]/;
const notFinite = /^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/;
const sexagesimal = /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/;
const signedBinary = /^0b[-+][01]{1,63}$/;
const decimal = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i;
const clock = /(?:[01]?\d|2[0-3]):[0-5]?\d:[0-5]?\d(?:[.,]\d+)?/.source;
const timestamp = new RegExp(`^(\\d{4})-(\\d\\d?)-(\\d\\d?)(?:[Tt]${clock}(?:Z|[-+]\\d\\d:\\d\\d)| +${clock})?$`);

/** Whether the text needs quotes to stay text under the rules of YAML 1.1. */
export function isAmbiguous(text: string): boolean {
  if (!startOfNumber.test(text)) return words.has(text);
  return (
    [notFinite, sexagesimal, signedBinary].some((form) => form.test(text)) ||
    isTimestamp(text) ||
    numberOf(text) !== undefined
  );
}

export function isTimestamp(text: string): boolean {
  const [, year, month, day] = timestamp.exec(text) ?? [];
  if (year === undefined) return false;
  const date = new Date(0);
  date.setUTCFullYear(Number(year), Number(month) - 1, Number(day));
  return date.getUTCMonth() === Number(month) - 1;
}

/** `0644` is octal and `1_000` a thousand, but what overflows 64 bits, such as a long hash, is text. */
export function numberOf(text: string): number | undefined {
  if (!startOfNumber.test(text) || (text.startsWith('.') && /\D_|_(?!\d)/.test(text))) return undefined;
  const bare = text.replaceAll('_', '');
  const [, sign, digits] = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i.exec(bare) ?? [];
  if (digits) {
    const size = BigInt(digits.replace(/^0(?=\d)/, '0o'));
    const value = sign === '-' ? -size : size;
    if (value >= -(2n ** 63n) && value < 2n ** (sign ? 63n : 64n)) return Number(value);
  }
  return decimal.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) : undefined;
}
