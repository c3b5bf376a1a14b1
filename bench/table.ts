import { count } from './format.js';
import type { Check } from './row.js';
import type { Result, Results } from './run.js';
import type { Scale } from './scale.js';
import { delayMs } from './site.js';

/** The results as a Markdown table, followed by what they were measured on. */
export function table(results: Results, scale: Scale): string {
  const header = ['Row', 'Work', 'Controllers', 'Peer', 'fluxstrap', 'Target and verdict'];
  const rows = Object.entries(results).map(([name, result]) => [
    `\`${name}\``,
    result.work,
    name.startsWith('diff-') ? 'None' : result.controllers === 'real' ? 'Real' : 'Stand-in',
    ...cells(result),
  ]);
  const lines = [header, header.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`);
  return [lines.join('\n'), conditions(scale), machines(results)].join('\n\n');
}

function cells({ outcome }: Result): string[] {
  if (!outcome) return ['', '', '**Failed to run**'];
  const { peer, ours, checks } = outcome;
  return [peer, ours, checks.map(verdict)].map((lines) => lines.join('<br>') || 'None');
}

function verdict({ target, found, isMet }: Check): string {
  return `${isMet ? 'Met' : '**Missed**'}: ${target} (${found})`;
}

function conditions({ clusters, apps, apiServers, reusesCluster }: Scale): string {
  return [
    `The peer is \`flux bootstrap git\` 2.8.8 unless named. Each Git request has ${delayMs} ms added.`,
    `The fleet repository holds ${count(clusters, 'cluster')} and ${count(apps, 'app')}.`,
    `Many installs are spread over namespaces of ${count(apiServers, 'real API server')}.`,
    ...(reusesCluster ? ['This is a smoke run on one reused cluster. The targets are meant for the full scale.'] : []),
  ].join('\n');
}

/** Rows that were kept from an earlier run may come from another machine. */
function machines(results: Results): string {
  const rows = new Map<string, string[]>();
  for (const [name, { machine }] of Object.entries(results)) rows.set(machine, [...(rows.get(machine) ?? []), name]);
  return [...rows]
    .map(([machine, names]) => `Machine${rows.size > 1 ? ` for ${names.join(', ')}` : ''}: ${machine}.`)
    .join('\n');
}
