import type { DiffResult } from '../../diff/result.js';
import { hasEffects } from '../../diff/result.js';
import { escapeInvisible, firstNames } from '../../support/wording.js';
import { diffLine } from '../diff/unified.js';
import { consentHint, describeChange, groupsOf, quietNote, sectionsOf, verdictOf } from './diff-report.js';
import type { Terminal } from './terminal.js';

const maxNames = 10;

export function diffText(result: DiffResult, terminal: Terminal): string {
  const shown = (text: string): string[] => terminal.reword(text).split('\n').map(escapeInvisible);
  const blocks = groupsOf(result).map(({ names, result: cluster }) => {
    const heading = escapeInvisible(firstNames(names, maxNames));
    if (!hasEffects(cluster) && !cluster.error)
      return `${terminal.paint('bold', heading)}: ${escapeInvisible(quietNote(cluster))}`;
    const findings = sectionsOf(cluster).flatMap(({ title, colour, items }) => [
      terminal.paint(colour, `${title}:`),
      ...items.flatMap(shown).map((line) => `  ${line}`),
    ]);
    const changes = cluster.changes.flatMap((change) => [
      escapeInvisible(describeChange(change)),
      ...(change.diff ? change.diff.split('\n') : [])
        .map(diffLine)
        .map(({ text, colour }) => `  ${colour ? terminal.paint(colour, text) : text}`),
    ]);
    return [terminal.paint('bold', heading), ...[...findings, ...changes].map((line) => `  ${line}`)].join('\n');
  });
  const verdict = [
    terminal.paint(result.ok ? 'green' : 'red', verdictOf(result)),
    escapeInvisible(consentHint(result) ?? ''),
  ];
  return [...blocks, verdict.filter(Boolean).join('\n')].join('\n\n');
}
