import type { Diagnostic } from './types.js';

/** A failure that the server words itself, where all others are left to the provider's `explain`. */
export class Problem extends Error {
  readonly diagnostic: Diagnostic;

  constructor(diagnostic: Omit<Diagnostic, 'severity'>) {
    super(diagnostic.summary);
    this.diagnostic = { severity: 'error', ...diagnostic };
  }
}
