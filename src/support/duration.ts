const nanosecondsPer: Readonly<Record<string, bigint>> = {
  ns: 1n,
  us: 1_000n,
  µs: 1_000n,
  μs: 1_000n,
  ms: 1_000_000n,
  s: 1_000_000_000n,
  m: 60_000_000_000n,
  h: 3_600_000_000_000n,
};
const maxNanoseconds = 2n ** 63n - 1n;
const maxTextLength = 100;

/** Reads Go's duration syntax (`1h30m`, `1.5s`) as milliseconds, or gives undefined. */
export function parseDuration(text: string): number | undefined {
  if (text.length > maxTextLength) return undefined;
  const body = text.replace(/^[+-]/, '');
  if (body === '0') return 0;
  let total = 0n;
  let read = 0;
  for (const [part, whole, fraction = '', unit = ''] of body.matchAll(/(\d*)(?:\.(\d*))?(ns|[uµμm]s|[smh])/gy)) {
    if (!whole && !fraction) return undefined;
    total += (BigInt(`${whole}${fraction}`) * (nanosecondsPer[unit] ?? 0n)) / 10n ** BigInt(fraction.length);
    read += part.length;
  }
  if (read === 0 || read < body.length || total > maxNanoseconds) return undefined;
  return (text.startsWith('-') ? -Number(total) : Number(total)) / 1e6;
}

/** Writes a duration that is not negative the way Go, and so Flux, prints it: 90000 is `1m30s`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds === 0) return '0s';
  if (milliseconds < 0.001) return `${Math.round(milliseconds * 1e6)}ns`;
  if (milliseconds < 1) return `${Number((milliseconds * 1000).toFixed(3))}µs`;
  if (milliseconds < 1000) return `${Number(milliseconds.toFixed(6))}ms`;
  const hours = Math.floor(milliseconds / 3_600_000);
  const minutes = Math.floor(milliseconds / 60_000) % 60;
  const seconds = ((milliseconds % 60_000) / 1000).toFixed(9).replace(/\.?0+$/, '');
  return `${hours ? `${hours}h` : ''}${hours || minutes ? `${minutes}m` : ''}${seconds}s`;
}
