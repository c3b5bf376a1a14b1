import type { ClusterDiff, DiffResult } from '../../diff/result.js';
import { counted, escapeInvisible, firstLines, firstNames } from '../../support/wording.js';
import type { Group } from './diff-report.js';
import { consentHint, describeChange, groupsOf, lossesIn, sectionsOf, verdictOf } from './diff-report.js';

/** GitHub's limit for a comment. CI may add a line of its own. */
const maxLength = 65_536 - 1000;
/** Lets CI find the comment again. */
const marker = '<!-- fluxstrap diff -->';
const maxLineLength = 500;
const separator = '\n\n';

/** How many rows, findings of a kind, changes, and lines of each diff are shown. */
interface Detail {
  readonly groups: number;
  readonly findings: number;
  readonly changes: number;
  readonly diffLines: number;
}

const all = Number.POSITIVE_INFINITY;
/** Each shows less than the one before. */
const levels: readonly Detail[] = [
  { groups: all, findings: all, changes: all, diffLines: all },
  { groups: all, findings: all, changes: all, diffLines: 30 },
  { groups: all, findings: all, changes: all, diffLines: 0 },
  { groups: all, findings: all, changes: 20, diffLines: 0 },
  { groups: all, findings: 100, changes: 0, diffLines: 0 },
  { groups: all, findings: 10, changes: 0, diffLines: 0 },
  { groups: 50, findings: 3, changes: 0, diffLines: 0 },
];
/** This always fits. */
const leastDetail: Detail = { groups: 20, findings: 0, changes: 0, diffLines: 0 };

export function diffMarkdown(result: DiffResult, reword: (text: string) => string): string {
  const groups = groupsOf(result);
  const hint = consentHint(result);
  function* partsAt(detail: Detail): Generator<string> {
    const shown = groups.slice(0, detail.groups);
    yield `${marker}\n### ${result.ok ? '✅' : '❌'} Flux: ${verdictOf(result)}`;
    yield table(shown, groups.slice(shown.length));
    if (hint) yield fenced(hint);
    for (const group of shown) yield* details(group, detail, reword);
    if (detail !== levels[0]) yield 'Some detail is left out. The output of `fluxstrap diff` has all of it.';
  }
  return [...partsAt(levels.find((detail) => fits(partsAt(detail))) ?? leastDetail)].join(separator);
}

/** It stops at the limit, since the whole text for a large fleet can run to hundreds of megabytes. */
function fits(parts: Iterable<string>): boolean {
  let length = 0;
  for (const part of parts) {
    length += Buffer.byteLength(part) + separator.length;
    if (length > maxLength) return false;
  }
  return true;
}

function table(shown: readonly Group[], others: readonly Group[]): string {
  const countsOf = (cluster: ClusterDiff): number[] => [
    lossesIn(cluster),
    ...[cluster.deletions, cluster.changes, cluster.broken, cluster.unknown].map(({ length }) => length),
  ];
  const row = (cells: readonly (string | number)[]): string => `| ${cells.join(' | ')} |`;
  const verdict = (cluster: ClusterDiff): string =>
    cluster.error ? 'not checked' : cluster.otherBranch ? 'another branch' : cluster.ok ? 'passes' : '**fails**';
  const rest = others.flatMap(({ names, result }) => names.map(() => countsOf(result)));
  const totals = rest[0]?.map((_, column) => rest.reduce((sum, counts) => sum + (counts[column] ?? 0), 0));
  return [
    row(['Clusters', 'Result', 'Lose data', 'Deleted', 'Changed', 'Broken', 'Unknown']),
    row(['---', '---', ...Array(5).fill('--:')]),
    ...shown.map(({ names, result }) => row([namesOf(names), verdict(result), ...countsOf(result)])),
    ...(totals ? [row([`${counted(rest.length, 'more cluster')}, in all`, '', ...totals])] : []),
  ].join('\n');
}

function details({ names, result }: Group, detail: Detail, reword: (text: string) => string): string[] {
  const findings = (detail.findings > 0 ? sectionsOf(result) : []).map(
    ({ title, items }) => `**${title}**\n\n${fenced(reword(firstLines(items, detail.findings)))}`,
  );
  const changes = result.changes.map((change) =>
    [
      `# ${escapeInvisible(describeChange(change))}`,
      ...(change.diff && detail.diffLines > 0 ? [firstLines(change.diff.split('\n'), detail.diffLines)] : []),
    ].join('\n'),
  );
  const parts = [
    ...findings,
    ...(changes.length > 0 && detail.changes > 0 ? [fenced(firstLines(changes, detail.changes), 'diff')] : []),
  ];
  const opening = `<details${result.ok ? '' : ' open'}><summary>${namesOf(names)}</summary>`;
  return parts.length > 0 ? [[opening, ...parts, '</details>'].join(separator)] : [];
}

function namesOf(names: readonly string[]): string {
  return firstNames(names.map(code), 3);
}

/** As entities, no sign can end the cell or the tag, or be read as Markdown. */
function code(text: string): string {
  return `<code>${escapeInvisible(text)
    .slice(0, 100)
    .replace(/[^\p{L}\p{N} /.-]/gu, (sign) => `&#${sign.codePointAt(0)};`)}</code>`;
}

/** The fence is longer than any run of backticks in the text. */
function fenced(text: string, language = ''): string {
  const lines = text
    .split('\n')
    .map((line) => escapeInvisible(line.length > maxLineLength ? `${line.slice(0, maxLineLength)}…` : line));
  const fence = '`'.repeat(
    (lines.join('\n').match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3),
  );
  return [fence + language, ...lines, fence].join('\n');
}
