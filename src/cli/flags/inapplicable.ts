import { invalidInput } from '../../support/errors.js';
import type { FlagValues } from '../command.js';

/** If `applies` is truthy, the flags would have no effect. */
export type InapplicableRule = readonly [applies: unknown, flags: readonly string[], reason: string];

/** Throws for a flag that would have no effect, so that none is silently ignored. */
export function refuseInapplicable(given: FlagValues, rules: readonly InapplicableRule[]): void {
  for (const [applies, flags, reason] of rules) {
    const flag = applies && flags.find((name) => given[name]);
    if (flag) throw invalidInput(`--${flag} cannot apply: ${reason}`, 'Leave it out.');
  }
}
