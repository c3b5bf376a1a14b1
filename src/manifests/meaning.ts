import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { listAt, textAt } from '../support/data.js';
import { unlessInvalid } from '../support/errors.js';
import { type Document, flattenLists, readDocuments } from './documents.js';
import { containersWith, patched, podSpecOf } from './edit.js';
import { instanceLabel, partOfLabel, versionLabel } from './generated.js';

/**
 * Whether two generated files hold the same objects, however they are written. Differences between Flux's
 * renderers that change no behaviour do not count, so that switching tools restarts nothing.
 */
export function sameMeaning(a: string, b: string): boolean {
  const compare = (): boolean => {
    const [ours, theirs] = [sortedDocuments(a), sortedDocuments(b)];
    return ours.length === theirs.length && ours.every((document, index) => sameDocument(document, theirs[index]));
  };
  return unlessInvalid(compare) ?? false;
}

function sortedDocuments(text: string): Document[] {
  return sortedBy(flattenLists(readDocuments(text, 'The file')), ({ value }) =>
    [textAt(value, 'kind'), textAt(value, 'metadata', 'namespace'), textAt(value, 'metadata', 'name')].join('/'),
  );
}

function sameDocument(a: Document, b: Document | undefined): boolean {
  if (!b) return false;
  if (a.crdSpec && a.crdSpec.text === b.crdSpec?.text) return isDeepStrictEqual(a.value, b.value);
  return isDeepStrictEqual(normalise(a), normalise(b));
}

function normalise({ value, crdSpec }: Document): unknown {
  if (crdSpec) return Object.assign({}, value, { spec: crdSpec.read() });
  if (textAt(value, 'kind') === 'Deployment') return normaliseDeployment(value);
  if (!textAt(value, 'apiVersion')?.startsWith('kustomize.config.k8s.io/')) return value;
  const resources = listAt(value, 'resources').map((resource) => posix.normalize(String(resource)));
  return patched(value, { resources: resources.sort() });
}

export function normaliseDeployment(deployment: unknown): unknown {
  // Flux before 2.7.0 did not label pod templates, and before 2.7.2 spelled out the namespace in this address.
  const labels = { [instanceLabel]: undefined, [partOfLabel]: undefined, [versionLabel]: undefined };
  const namespace = textAt(deployment, 'metadata', 'namespace') ?? '';
  const containers = containersWith(deployment, (args) => ({
    args: args.map((arg) =>
      arg.startsWith('--events-addr=') ? arg.split('$(RUNTIME_NAMESPACE)').join(namespace) : arg,
    ),
  }));
  // The Terraform provider sorts tolerations and the CLI does not.
  const tolerations = sortedBy(listAt(podSpecOf(deployment), 'tolerations'), (item) => textAt(item, 'key') ?? '');
  return patched(deployment, {
    spec: {
      template: {
        metadata: { labels },
        spec: { containers, tolerations: tolerations.length > 0 ? tolerations : undefined },
      },
    },
  });
}

function sortedBy<T>(items: readonly T[], keyOf: (item: T) => string): T[] {
  return items.toSorted((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
}
