import { FluxstrapError } from '../../support/errors.js';
import type { FlagValues } from '../command.js';

/** If `applies` is truthy, the flags would have no effect. */
export type IdleRule = readonly [applies: unknown, flags: readonly string[], reason: string];

/** Throws for a flag that would have no effect, so that none is silently ignored. */
export function refuseIdle(given: FlagValues, rules: readonly IdleRule[]): void {
  for (const [applies, flags, reason] of rules) {
    const idle = applies && flags.find((name) => given[name]);
    if (!idle) continue;
    throw new FluxstrapError('invalid-input', {
      summary: `--${idle} cannot apply: ${reason}`,
      remedy: 'Leave it out.',
    });
  }
}
