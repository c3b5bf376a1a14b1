import type { ObjectRef } from '../support/kube-object.js';

/** Patterns of the form `Kind/namespace/name`, in which `*` stands for any text. */

const form = /^[\w*]+\/(?:[a-z0-9*-]*\/)?[^/\s]+$/i;

export function checkPattern(pattern: string): string | undefined {
  return form.test(pattern) && pattern.length <= 600
    ? undefined
    : 'must look like Kind/namespace/name, or Kind/name for a cluster-scoped object, with * for any text';
}

export function matchesAny(patterns: readonly string[] | undefined, { kind, metadata }: ObjectRef): boolean {
  return (patterns ?? []).some((pattern) => {
    const [kinds = '', ...rest] = pattern.split('/');
    const [names = '', namespaces = ''] = rest.reverse();
    return (
      fits(kinds.toLowerCase(), kind.toLowerCase()) &&
      fits(namespaces, metadata.namespace ?? '') &&
      fits(names, metadata.name)
    );
  });
}

/** The kinds of Flux that report whether they are ready, by API group. */
const awaitedKinds: Readonly<Record<string, readonly string[]>> = {
  'kustomize.toolkit.fluxcd.io': ['Kustomization'],
  'helm.toolkit.fluxcd.io': ['HelmRelease'],
  'source.toolkit.fluxcd.io': [
    'GitRepository',
    'OCIRepository',
    'Bucket',
    'HelmRepository',
    'HelmChart',
    'ExternalArtifact',
  ],
  'source.extensions.fluxcd.io': ['ArtifactGenerator'],
  'image.toolkit.fluxcd.io': ['ImageRepository', 'ImagePolicy', 'ImageUpdateAutomation'],
  'notification.toolkit.fluxcd.io': ['Receiver'],
};

export function awaitedKindsOf(patterns: readonly string[]): { group: string; kind: string }[] {
  const isNamed = (kind: string): boolean =>
    patterns.some((pattern) => fits(pattern.replace(/\/.*/, '').toLowerCase(), kind.toLowerCase()));
  return Object.entries(awaitedKinds).flatMap(([group, kinds]) =>
    kinds.filter(isNamed).map((kind) => ({ group, kind })),
  );
}

export function checkAwaitedKind(pattern: string): string | undefined {
  if (pattern.split('/').length < 3) return 'must name a namespace, as in Kustomization/flux-system/apps';
  return awaitedKindsOf([pattern]).length > 0
    ? undefined
    : `must name one of ${Object.values(awaitedKinds).flat().join(', ')}`;
}

/** The pattern that names just this object. */
export function patternOf({ kind, metadata }: ObjectRef): string {
  return [kind, metadata.namespace, metadata.name].filter(Boolean).join('/');
}

function fits(pattern: string, text: string): boolean {
  const [first = '', ...others] = pattern.split('*');
  const last = others.pop();
  if (last === undefined) return text === first;
  let position = first.length;
  for (const part of others) {
    const index = text.indexOf(part, position);
    if (index < 0) return false;
    position = index + part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && position <= text.length - last.length;
}
