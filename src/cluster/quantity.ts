const decimalSuffixes = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const binarySuffixes = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const syntax = /^([+-]?)(?=\.?\d)(\d{0,40})(?:\.(\d{0,40}))?(?:[eE]([+-]?\d{1,2})|([KMGTPE]i)|([numkMGTPE]?))$/;

/** Whether two spellings, such as `1000m` and `1`, are the same Kubernetes quantity. */
export function isSameQuantity(one: unknown, other: unknown): boolean {
  const amount = billionths(one);
  return amount !== undefined && amount === billionths(other);
}

function billionths(quantity: unknown): bigint | undefined {
  const match = typeof quantity === 'string' || typeof quantity === 'number' ? syntax.exec(`${quantity}`) : null;
  if (!match) return undefined;
  const [, sign, whole, fraction = '', exponent, binary = '', decimal = ''] = match;
  const power = (exponent ? Number(exponent) + 9 : decimalSuffixes.indexOf(decimal) * 3) - fraction.length;
  const digits = BigInt(`${whole}${fraction}`) * 1024n ** BigInt(binarySuffixes.indexOf(binary) + 1);
  const scale = 10n ** BigInt(Math.abs(power));
  // Kubernetes rounds up what is finer than a billionth.
  const amount = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === '-' ? -amount : amount;
}
