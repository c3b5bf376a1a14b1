import type { Diagnostic } from './types.js';

/** An error for which the plugin server writes the diagnostic. All others go to the provider's `explain`. */
export class Problem extends Error {
  readonly diagnostic: Diagnostic;

  constructor(diagnostic: Omit<Diagnostic, 'severity'>) {
    super(diagnostic.summary);
    this.diagnostic = { severity: 'error', ...diagnostic };
  }
}
