import { TestRunner } from 'vitest';

/** How one run fared with `expectOnePlan`. */
export interface Outcome {
  /** What was left out, and why. Undefined if the whole check was made. */
  readonly skipped: string | undefined;
}

declare module 'vitest' {
  interface TaskMeta {
    /** Of a test file. */
    onePlan?: Outcome[];
  }
}

const outcomes: Outcome[] = [];

/** A skip also becomes an annotation on the running test. A hook has none, so its skips show only in the count. */
export async function recordOutcome(skipped: string | undefined): Promise<void> {
  outcomes.push({ skipped });
  if (skipped) await TestRunner.getCurrentTest()?.context.annotate(skipped, 'one plan');
}

/** Those since the last call. */
export function takeOutcomes(): Outcome[] {
  return outcomes.splice(0);
}
