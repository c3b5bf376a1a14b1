import { format } from 'node:util';
import { test } from 'vitest';

type Work<Args extends readonly unknown[] = []> = (...args: Args) => unknown;

export interface AddStep {
  (name: string, work: Work): void;
  /** One step for each row. `%s`, `%i` and `%j` in the name take the row's values in turn. */
  each<const Row extends readonly unknown[]>(rows: readonly Row[]): (name: string, work: Work<Row>) => void;
}

const timeout = 15 * 60_000;

/**
 * Declares one test whose steps build on each other, and returns the function that adds a step. The steps run in the
 * order in which they were added, up to the first that fails. `onTestFinished` waits for the end of the whole story.
 */
export function story(title: string): AddStep {
  const steps: { name: string; work: Work }[] = [];
  test(title, { timeout }, async ({ annotate }) => {
    for (const { name, work } of steps) {
      // Vitest prints a failed test's annotations, so the last one names the step that failed or hung.
      await annotate(name, 'step');
      await work();
    }
  });
  const step = (name: string, work: Work): void => void steps.push({ name, work });
  const each: AddStep['each'] = (rows) => (name, work) => {
    const placeholders = name.match(/%[sij]/g)?.length ?? 0;
    for (const row of rows.map((each) => (Array.isArray(each) ? each : [each])))
      step(format(name, ...row.slice(0, placeholders)), () => work(...row));
  };
  return Object.assign(step, { each });
}
