import { type Explanation, explain, FluxstrapError } from '../support/errors.js';

/** Everything that is wrong with some options, so that one run shows it all. */
export class InvalidOptionsError extends FluxstrapError {
  override readonly name: string = 'InvalidOptionsError';
  readonly problems: readonly Explanation[];

  constructor(problems: readonly Explanation[]) {
    const [only] = problems;
    const all = { summary: `${problems.length} options are not valid`, detail: problems.map(explain).join('\n') };
    super('invalid-input', only && problems.length === 1 ? only : all);
    this.problems = problems;
  }
}

export function problem(field: string, complaint: string, remedy?: string): Explanation {
  return { field, summary: `\`${field}\` ${complaint}`, remedy };
}

/** A problem, or the falsy result of `condition && problem(...)`. */
export type MaybeProblem = Explanation | false | undefined;

export function problemsAmong(candidates: readonly MaybeProblem[]): Explanation[] {
  return candidates.filter((candidate) => typeof candidate === 'object');
}

export function refuseProblems(problems: readonly Explanation[]): void {
  if (problems.length > 0) throw new InvalidOptionsError(problems);
}
