import { createHash } from 'node:crypto';
import type { Manifest } from '../kube-api.js';

const instanceLabel = 'app.kubernetes.io/instance';
const claimLabels = [instanceLabel, 'kustomize.toolkit.fluxcd.io/name', 'kustomize.toolkit.fluxcd.io/namespace'];

/**
 * The instances of Flux on one cluster share its CRDs, and each would relabel them at every sync. The stand-in
 * spares the API server those writes, and remembers who would have owned a CRD, so that pruning still deletes it.
 */
export class SharedDefinitions {
  /** By the uid of a CRD: our last write, and the uid of the last Kustomization that left one out since. */
  readonly #known = new Map<string, { readonly state: string; claimant?: string }>();

  noteWrite(object: Manifest, result: Manifest): void {
    if (object.kind !== 'CustomResourceDefinition') return;
    this.#known.set(result.metadata.uid, { state: stateOf(object, result) });
  }

  /** Whether applying would only move a CRD from another instance to this one. If so, `owner` counts as its owner. */
  joins(owner: Manifest, object: Manifest, live: Manifest): boolean {
    const known = this.#known.get(live.metadata.uid);
    if (!known || object.metadata.labels[instanceLabel] === live.metadata.labels?.[instanceLabel]) return false;
    if (known.state !== stateOf(object, live)) return false;
    known.claimant = owner.metadata.uid;
    return true;
  }

  wouldOwn(owner: Manifest, live: Manifest): boolean {
    return this.#known.get(live.metadata.uid)?.claimant === owner.metadata.uid;
  }
}

function stateOf(object: Manifest, live: Manifest): string {
  const labels = Object.entries(object.metadata.labels).filter(([name]) => !claimLabels.includes(name));
  const content = JSON.stringify({ ...object, metadata: { ...object.metadata, labels } });
  return createHash('sha256').update(content).update(versionOf(live)).digest('hex');
}

/** Changes when an object may have drifted. A CRD is too dear to apply again for its status or an annotation. */
export function versionOf({ kind, metadata }: Manifest): string {
  return kind === 'CustomResourceDefinition'
    ? JSON.stringify([metadata.uid, metadata.generation, metadata.labels])
    : metadata.resourceVersion;
}
