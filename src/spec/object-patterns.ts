import { matchesGlob } from '../support/glob.js';
import type { ObjectRef } from '../support/kube-object.js';
import { matching } from './checks.js';

/** Patterns of the form `Kind/namespace/name`, in which `*` stands for any text. */

export const checkPattern = matching(
  /^[\w*]+\/(?:[a-z0-9*-]*\/)?[^/\s]+$/i,
  600,
  'must look like Kind/namespace/name, or Kind/name for a cluster-scoped object, with * for any text',
);

export function matchesAny(patterns: readonly string[] | undefined, { kind, metadata }: ObjectRef): boolean {
  return (patterns ?? []).some((pattern) => {
    const [kinds = '', ...rest] = pattern.split('/');
    const [names = '', namespaces = ''] = rest.reverse();
    return (
      matchesGlob(kinds.toLowerCase(), kind.toLowerCase()) &&
      matchesGlob(namespaces, metadata.namespace ?? '') &&
      matchesGlob(names, metadata.name)
    );
  });
}

/** The Flux kinds that have a Ready condition, by API group. */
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
    patterns.some((pattern) => matchesGlob(pattern.replace(/\/.*/, '').toLowerCase(), kind.toLowerCase()));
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
