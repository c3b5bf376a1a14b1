import { InvalidOptionsError } from '../spec/problems.js';
import type { Explanation } from '../support/errors.js';
import { inAttributeNames, someNames } from './attributes.js';
import type { Place, Position } from './positions.js';

/** Something wrong in a fleet file. */
export interface Finding extends Explanation {
  readonly at: Place;
  /** Set when the fault shows only once a cluster has inherited the value. */
  readonly cluster?: string | undefined;
}

export interface Source {
  /** As the user named it. */
  readonly file: string;
  readonly text: string;
}

/** Its summary starts with the position too. */
export interface LocatedProblem extends Explanation, Position {
  readonly file: string;
}

const maxProblems = 1000;

/** One problem for each fault, however many clusters inherit it, in the order of the file. */
export async function errorFrom(
  { file, text }: Source,
  findings: readonly Finding[],
  clusterCount: number,
): Promise<InvalidOptionsError> {
  const positions = (await import('./positions.js')).positionsIn(text);
  const faults = new Map<string, { position: Position; finding: Finding; heirs: Set<string> }>();
  let isCut = false;
  for (const finding of findings) {
    isCut = faults.size === maxProblems;
    if (isCut) break;
    const position = positions.of(finding.at);
    const key = JSON.stringify([position, finding.summary]);
    const fault = faults.get(key) ?? { position, finding, heirs: new Set() };
    if (finding.cluster !== undefined && finding.at[0] !== 'clusters') fault.heirs.add(finding.cluster);
    faults.set(key, fault);
  }
  const problems = [...faults.values()]
    .map(({ position, finding, heirs }) => {
      const scope = heirs.size > 0 && heirs.size < clusterCount && `This concerns ${someNames([...heirs])}.`;
      const detail = [finding.detail, scope].filter(Boolean).join('\n') || undefined;
      return located(file, position, inAttributeNames({ ...finding, detail }));
    })
    .sort((a, b) => a.line - b.line || a.column - b.column);
  const rest = isCut ? [{ summary: `Only the first ${maxProblems} problems are shown` }] : [];
  return new InvalidOptionsError([...problems, ...rest]);
}

export function located(file: string, { line, column }: Position, explanation: Explanation): LocatedProblem {
  return { ...explanation, summary: `${file}:${line}:${column}: ${explanation.summary}`, file, line, column };
}

export function isLocated(problem: Explanation): problem is LocatedProblem {
  // Under Bun, every Error has a `line` and a `column`.
  return 'file' in problem;
}
