import type { Explanation } from '../support/errors.js';
import { firstNames } from '../support/wording.js';
import { inAttributeNames } from './attributes.js';
import type { Place, Position } from './positions.js';

/** An error in a fleet file. */
export interface Finding extends Explanation {
  readonly at: Place;
  /** The cluster's name, if the error was found while checking one cluster's merged settings. */
  readonly cluster?: string | undefined;
}

export interface Source {
  /** The path, as the user gave it. */
  readonly file: string;
  readonly text: string;
}

/** A problem with its position in the file. The summary also starts with that position. */
export interface LocatedProblem extends Explanation, Position {
  readonly file: string;
}

const maxProblems = 1000;

/** Reports each error once, however many clusters inherit it, in the order of the file. */
export async function locateFindings(
  { file, text }: Source,
  findings: readonly Finding[],
  clusterCount: number,
): Promise<Explanation[]> {
  if (findings.length === 0) return [];
  const positions = (await import('./positions.js')).positionsIn(text);
  const faults = new Map<string, { position: Position; finding: Finding; affected: Set<string> }>();
  let isTruncated = false;
  for (const finding of findings) {
    isTruncated = faults.size === maxProblems;
    if (isTruncated) break;
    const position = positions.of(finding.at);
    const key = JSON.stringify([position, finding.summary]);
    const fault = faults.get(key) ?? { position, finding, affected: new Set() };
    if (finding.cluster !== undefined && finding.at[0] !== 'clusters') fault.affected.add(finding.cluster);
    faults.set(key, fault);
  }
  const problems = [...faults.values()]
    .map(({ position, finding, affected }) => {
      const scope =
        affected.size > 0 && affected.size < clusterCount && `This concerns ${firstNames([...affected], 3)}.`;
      const detail = [finding.detail, scope].filter(Boolean).join('\n') || undefined;
      return located(file, position, inAttributeNames({ ...finding, detail }));
    })
    .sort((a, b) => a.line - b.line || a.column - b.column);
  return isTruncated ? [...problems, { summary: `Only the first ${maxProblems} problems are shown` }] : problems;
}

export function located(file: string, { line, column }: Position, explanation: Explanation): LocatedProblem {
  return { ...explanation, summary: `${file}:${line}:${column}: ${explanation.summary}`, file, line, column };
}

export function isLocated(problem: Explanation): problem is LocatedProblem {
  // Under Bun, every Error has a `line` and a `column`.
  return 'file' in problem;
}
