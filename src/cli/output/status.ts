import type { ClusterStatus, Part } from '../../bootstrap/engine.js';
import type { Explanation, Reason } from '../../support/errors.js';
import { describeObject } from '../../support/kube-object.js';
import { commandDocument } from './json.js';
import { oneLine, type Terminal } from './terminal.js';

interface RunResult {
  readonly found?: ClusterStatus;
  readonly warnings?: readonly Explanation[];
  readonly errors?: readonly Reason[];
}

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
  const failing = found.failing.flatMap((part) => rows(part, { fails: part.message }));
  const note =
    failing.length > 0
      ? `, but ${found.failing.length} of the objects that it syncs ${found.failing.length > 1 ? 'fail' : 'fails'}`
      : '';
  return [[heading + (health === 'healthy' ? note : '')], parts, failing, problems.map(oneLine)]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

export function statusDocument({ found, warnings, errors = [] }: RunResult): object {
  const { controllers = [], source, root } = found ?? {};
  const failure = errors.some(({ code }) => code === 'cluster-unreachable') ? 'unreachable' : 'failed';
  return commandDocument(
    'status',
    { ok: found?.health === 'healthy', warnings, errors },
    {
      result: found?.health ?? failure,
      server: found?.server ?? null,
      namespace: found?.namespace ?? null,
      version: found?.version ?? null,
      controllers: controllers.map((controller) => partEntry(controller, { image: controller.image ?? null })),
      source: source
        ? partEntry(source, {
            url: source.url ?? null,
            ref: source.gitRef ?? null,
            revision: source.revision ?? null,
            suspended: source.suspended,
          })
        : null,
      root: root
        ? partEntry(root, {
            path: root.path,
            revision: root.revision ?? null,
            suspended: root.suspended,
            held: root.held,
          })
        : null,
      problems: found?.problems ?? [],
      failing: (found?.failing ?? []).map((part) => partEntry(part, {})),
    },
  );
}

function partEntry({ ref: { kind, metadata }, ready, message }: Part, facts: object): object {
  return { kind, namespace: metadata.namespace ?? null, name: metadata.name, ready, message, ...facts };
}
