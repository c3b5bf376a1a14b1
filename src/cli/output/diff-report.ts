import type { ClusterDiff, DiffResult, Effects, ObjectDeletion, ObjectDiff, ObjectProblem } from '../../diff/result.js';
import { hasEffects } from '../../diff/result.js';
import { describeSafeWay } from '../../flux/safe-ways.js';
import { omit } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import { explain } from '../../support/errors.js';
import { remember } from '../../support/remember.js';
import { counted, firstNames } from '../../support/wording.js';
import type { Colour } from './terminal.js';

/** What the text and the Markdown of a diff have in common. */

/** The clusters that have one result. */
export interface Group {
  readonly names: readonly string[];
  readonly result: ClusterDiff;
}

export interface Section {
  readonly title: string;
  readonly colour: Colour;
  /** A text for each object. It may have several lines. */
  readonly items: readonly string[];
}

const maxAtStake = 10;

/** The groups that fail come first, and those with no change last. */
export function groupsOf({ clusters }: DiffResult): Group[] {
  const groups = new Map<string, { names: string[]; result: ClusterDiff }>();
  for (const result of clusters) {
    const key = sha256(JSON.stringify(omit(result, ['name', 'path'])));
    remember(groups, key, () => ({ names: [], result })).names.push(result.name);
  }
  const rank = ({ result }: Group): number[] =>
    [!result.ok, lossesIn(result) > 0, result.deletions.length > 0, hasEffects(result)].map(Number);
  return [...groups.values()].sort((a, b) => rank(b).join().localeCompare(rank(a).join()));
}

export function lossesIn({ deletions }: Effects): number {
  return deletions.filter(({ holdsData }) => holdsData).length;
}

/** All but the changes of manifests, the gravest first. */
export function sectionsOf({ deletions, broken, unknown, safeWays, error }: ClusterDiff): Section[] {
  const deleted = (holdsData: boolean): string[] =>
    deletions
      .filter((each) => each.holdsData === holdsData)
      .map((each) => `${each.object}, ${each.cause}${notesOn(each)}`);
  const sections: Section[] = [
    { title: 'Could not be checked', colour: 'red', items: error ? [explain(error)] : [] },
    { title: 'Loses data', colour: 'red', items: deleted(true) },
    { title: 'Deletes', colour: 'red', items: deleted(false) },
    { title: 'Breaks', colour: 'red', items: broken.map(describeProblem) },
    { title: 'Unknown', colour: 'yellow', items: unknown.map(describeProblem) },
    { title: 'The safe way', colour: 'green', items: safeWays.map(describeSafeWay) },
  ];
  return sections.filter(({ items }) => items.length > 0);
}

export function describeChange({ action, object, by, from }: ObjectDiff): string {
  if (action === 'moved') return `Moves ${object} from ${from} to ${by}`;
  if (action === 'abandoned') return `Leaves ${object} in the cluster, no longer in ${by}`;
  return `${{ added: 'Adds', changed: 'Changes', replaced: 'Replaces' }[action]} ${object} in ${by}`;
}

/** For a cluster on which nothing happens. */
export function quietNote({ otherBranch }: ClusterDiff): string {
  return otherBranch ? `No change, since it follows the branch ${otherBranch}` : 'No change';
}

/** One sentence for all clusters, and a second if the check fails. */
export function verdictOf({ ok, clusters }: DiffResult): string {
  const total = (count: (cluster: ClusterDiff) => number): number =>
    clusters.reduce((sum, cluster) => sum + count(cluster), 0);
  const [changes, deletions, losses] = [
    total((each) => each.changes.length),
    total((each) => each.deletions.length),
    total(lossesIn),
  ];
  const counts = {
    broken: total((each) => each.broken.length),
    unknown: total((each) => each.unknown.length),
    'not checked': total((each) => Number(Boolean(each.error))),
  };
  const parts = [
    counted(changes, 'change'),
    `${counted(deletions, 'deletion')}${losses > 0 ? ` (${losses} with data)` : ''}`,
    ...Object.entries(counts).flatMap(([word, count]) => (count > 0 ? `${count} ${word}` : [])),
  ];
  return `${ok ? 'Passes' : 'Fails'} on ${counted(clusters.length, 'cluster')}: ${parts.join(', ')}.`;
}

/** How to accept what fails the check. */
export function consentHint({ clusters }: DiffResult): string | undefined {
  const failing = clusters.find(({ ok, error }) => !ok && !error);
  const first =
    failing &&
    [
      ...failing.deletions.filter(({ holdsData }) => holdsData),
      ...failing.broken,
      ...failing.unknown,
      ...failing.deletions,
    ].find(({ isAllowed }) => !isAllowed);
  return first && `If that is meant, name each object in --allow-prune, as in ${first.pattern}`;
}

function notesOn({ isAllowed, isHeld }: ObjectDeletion): string {
  return `${isAllowed ? ' (allowed)' : ''}${isHeld ? ' (the guard will hold it)' : ''}`;
}

function describeProblem({ object, atStake, ...explanation }: ObjectProblem): string {
  const others = atStake.filter((name) => name !== object);
  const lines = [explain(explanation), ...(others.length > 0 ? [`At stake: ${firstNames(others, maxAtStake)}`] : [])];
  return `${object}: ${lines.join('\n').replaceAll('\n', '\n  ')}`;
}
