import type { ClusterStatus, Part, TreePart } from '../../install/engine.js';
import { describeObject } from '../../support/kube-object.js';
import { counted } from '../../support/wording.js';
import { commandDocument, type Messages } from './json.js';
import { treeLines } from './status-tree.js';
import { oneLine, type Terminal } from './terminal.js';

export function statusText(found: ClusterStatus, terminal: Terminal): string {
  const { health, version, namespace, server, controllers, source, root, problems } = found;
  const verdict = terminal.paint(health === 'healthy' ? 'green' : 'red', health);
  const rows = (part: Part, facts: Record<string, string | undefined>): string[] => [
    `${part.ready ? terminal.paint('green', '✔') : terminal.paint('red', '✗')} ${oneLine(describeObject(part.ref))}`,
    ...Object.entries(facts).flatMap(([label, value]) => (value ? `    ${label.padEnd(8)} ${oneLine(value)}` : [])),
  ];
  const parts = [
    ...controllers.flatMap((controller) => rows(controller, { image: controller.image })),
    ...(source ? rows(source, { url: source.url, ref: source.gitRef, fetched: source.revision ?? 'nothing' }) : []),
    ...(root ? rows(root, { path: root.path, applied: root.revision ?? 'nothing' }) : []),
  ];
  const heading = `Flux${version ? ` ${version}` : ''} in ${namespace} on ${server} is ${verdict}`;
  const note = health === 'healthy' ? attentionNote(found) : '';
  const guarded = [
    section('Held by the deletion guard, until a revert or fluxstrap approve:', found.held),
    section('Approved, and so not guarded:', found.approved),
  ];
  return [[heading + note], parts, treeLines(found.tree, terminal), ...guarded, problems.map(oneLine)]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function attentionNote({ attention, held }: ClusterStatus): string {
  const count = attention.length + held.length;
  return count > 0 ? `, but look at ${counted(count, 'object')} below` : '';
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [title, ...lines.map((line) => `- ${oneLine(line)}`)] : [];
}

export function statusDocument(messages: Messages, found?: ClusterStatus): object {
  const {
    health,
    server,
    namespace,
    version,
    controllers = [],
    source,
    root,
    problems = [],
    failing = [],
    attention = [],
    tree = [],
    held = [],
    approved = [],
  } = found ?? {};
  const failure = messages.errors?.some(({ code }) => code === 'cluster-unreachable') ? 'unreachable' : 'failed';
  return commandDocument('status', messages, {
    ok: health === 'healthy',
    result: health ?? failure,
    server,
    namespace,
    version,
    controllers: controllers.map((controller) => partEntry(controller, { image: controller.image })),
    source:
      source &&
      partEntry(source, {
        url: source.url,
        ref: source.gitRef,
        revision: source.revision,
        suspended: source.suspended,
      }),
    root:
      root && partEntry(root, { path: root.path, revision: root.revision, suspended: root.suspended, held: root.held }),
    problems,
    failing: failing.map((part) => partEntry(part, {})),
    attention: attention.map((part) => partEntry(part, { state: part.state })),
    tree: tree.map(treeEntry),
    held,
    approved,
  });
}

function treeEntry(part: TreePart): object {
  return partEntry(part, { state: part.state, children: part.children.map(treeEntry) });
}

function partEntry({ ref: { kind, metadata }, ready, message }: Part, facts: object): object {
  return { kind, namespace: metadata.namespace, name: metadata.name, ready, message, ...facts };
}
