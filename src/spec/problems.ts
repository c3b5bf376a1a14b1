import { type Explanation, explain, FluxstrapError, type Reason, Refusals, unexpected } from '../support/errors.js';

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

/** The error for a value that is found to be unusable only when it is used. */
export function invalidOption(field: string, complaint: string, remedy: string, detail?: string): FluxstrapError {
  return new FluxstrapError('invalid-input', { ...problem(field, complaint, remedy), detail });
}

/** A problem, or the falsy result of `condition && problem(...)`. */
export type MaybeProblem = Explanation | false | undefined;

export function problemsAmong(candidates: readonly MaybeProblem[]): Explanation[] {
  return candidates.filter((candidate) => typeof candidate === 'object');
}

export function refuseProblems(problems: readonly Explanation[]): void {
  if (problems.length > 0) throw new InvalidOptionsError(problems);
}

/** Every reason that a thrown value holds. */
export function reasonsOf(error: unknown): readonly Reason[] {
  if (error instanceof InvalidOptionsError) return error.problems.map((problem) => ({ ...problem, code: error.code }));
  if (error instanceof Refusals) return error.reasons;
  if (error instanceof FluxstrapError) return [error];
  return [unexpected(error)];
}
