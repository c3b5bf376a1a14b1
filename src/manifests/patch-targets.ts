import { textAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';

/** The numbers, from 1, of the patches whose target fits none of the objects. kustomize passes over those in silence. */
export function idlePatches(patches: readonly unknown[], objects: readonly KubeObject[]): number[] {
  return patches.flatMap((patch, index) => (objects.some((each) => isTargetOf(patch, each)) ? [] : index + 1));
}

function isTargetOf(patch: unknown, { kind, metadata }: KubeObject): boolean {
  const wanted = (field: string): string | undefined => textAt(patch, 'target', field);
  // A generated ConfigMap or Secret gets the hash in its name after the patches.
  const names = [metadata.name, ...(/^(ConfigMap|Secret)$/.test(kind) ? [metadata.name.replace(/-\w{10}$/, '')] : [])];
  return (
    fits(wanted('kind'), kind) &&
    names.some((name) => fits(wanted('name'), name)) &&
    (metadata.namespace === undefined || fits(wanted('namespace'), metadata.namespace)) &&
    mayMatch(wanted('labelSelector'), metadata.labels)
  );
}

/** A target holds regular expressions. Only plain text is judged, since Go reads them in its own way. */
function fits(pattern: string | undefined, text: string): boolean {
  return !pattern || pattern === text || /[\\^$*+?()[\]{}|]/.test(pattern);
}

/** Only a selector's `key=value` terms are judged. */
function mayMatch(selector: string | undefined, labels: KubeObject['metadata']['labels']): boolean {
  return (selector ?? '').split(',').every((term) => {
    const [, key, value] = /^([\w./-]+) *==? *([\w.-]+)$/.exec(term.trim()) ?? [];
    return key === undefined || labels?.[key] === value;
  });
}
