import type { LogLevel } from './types.js';

/** Terraform reads JSON lines from a provider's stderr, and passes them to `TF_LOG` at their level. */
export function log(level: LogLevel, message: string): void {
  // Terraform wants six decimals here, and ignores the level of a line that is longer than 64 KiB.
  const timestamp = new Date().toISOString().replace('Z', '000Z');
  for (const [part] of message.matchAll(/.{1,8000}/gsu)) {
    process.stderr.write(`${JSON.stringify({ '@level': level, '@message': part, '@timestamp': timestamp })}\n`);
  }
}
