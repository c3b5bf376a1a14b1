import type { Outcome } from '../../fleet/outcome.js';
import { remember } from '../../support/remember.js';
import { counted, firstNames } from '../../support/wording.js';
import { oneLine } from './terminal.js';

const maxNoteLength = 120;
const maxNames = 10;

/** The diffs, the changes and the table. */
export function fleetReport(outcomes: readonly Outcome[], lists: boolean): string {
  const diffs = outcomes.flatMap(({ cluster, diff }) => (diff ? `=== ${cluster.name}\n${diff.trimEnd()}` : []));
  return [...diffs, ...sharedChanges(outcomes), fleetTable(outcomes, lists)].join('\n\n');
}

/** Lists each change once, under the names of the clusters that have it. */
function sharedChanges(outcomes: readonly Outcome[]): string[] {
  const clustersOf = new Map<string, string[]>();
  for (const { cluster, changes = [], attention = [] } of outcomes) {
    for (const line of new Set([...changes, ...attention])) remember(clustersOf, line, () => []).push(cluster.name);
  }
  const groups = new Map<string, { names: string[]; lines: string[] }>();
  for (const [line, names] of clustersOf)
    remember(groups, names.join(), () => ({ names, lines: [] })).lines.push(`  ${oneLine(line)}`);
  return [...groups.values()]
    .sort((a, b) => b.names.length - a.names.length)
    .map(({ names, lines }) => {
      const isAll = names.length === outcomes.length && names.length > 1;
      return [`On ${isAll ? `all ${names.length} clusters` : firstNames(names, maxNames)}:`, ...lines].join('\n');
    });
}

/** The closing table, and a line of totals. With `lists`, each row is followed by its files, objects and problems. */
function fleetTable(outcomes: readonly Outcome[], lists: boolean): string {
  if (outcomes.length === 0) return 'No cluster is selected.';
  const hasWaves = new Set(outcomes.map(({ cluster }) => cluster.wave)).size > 1;
  const rows = [
    ['CLUSTER', 'WAVE', 'RESULT', 'VERSION', 'DETAIL'],
    ...outcomes.map((outcome) => {
      const { cluster, result, version = '-' } = outcome;
      return [cluster.name, cluster.wave, result, version, noteOn(outcome)].map(oneLine);
    }),
  ].map((row) => (hasWaves ? row : row.toSpliced(1, 1)));
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  const lines = rows.flatMap((row, index) => {
    const { files = [], objects = [], problems = [] } = (lists && outcomes[index - 1]) || {};
    const cells = row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    return [cells.join('  ').trimEnd(), ...[...files, ...objects, ...problems].map((item) => `  ${oneLine(item)}`)];
  });
  return [...lines, '', `${counted(outcomes.length, 'cluster')}: ${totals(outcomes)}`].join('\n');
}

export function totals(outcomes: readonly Outcome[]): string {
  const counts = new Map<string, number>();
  for (const { result } of outcomes) counts.set(result, (counts.get(result) ?? 0) + 1);
  return [...counts].map(([result, count]) => `${count} ${result.replace('-', ' ')}`).join(', ');
}

function noteOn({
  result,
  error,
  healthy,
  pushed,
  revision,
  files = [],
  objects = [],
  problems = [],
  attention = [],
}: Outcome): string {
  const commit = revision?.replace(/([\da-f]{7})[\da-f]{33}$/, '$1');
  const isChecked = result === 'unchanged' || result === 'changed';
  const note = [
    error?.summary,
    pushed ? `pushed ${commit}` : result === 'healthy' && commit,
    files.length > 0 && counted(files.length, 'file'),
    objects.length > 0 && counted(objects.length, 'object'),
    isChecked && healthy === false && 'not known to be healthy',
    attention.length > 0 && `${counted(attention.length, 'object')} to look at`,
    problems.length > 1 && counted(problems.length, 'problem'),
    problems[0],
  ]
    .filter(Boolean)
    .join(', ');
  return note.length > maxNoteLength ? `${note.slice(0, maxNoteLength - 1)}…` : note;
}
