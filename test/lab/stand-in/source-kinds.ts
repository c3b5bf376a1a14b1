import type { KubeApi, Manifest } from '../kube-api.js';
import { type Collection, externalArtifacts, Failure, FluxObject } from './flux-object.js';
import { gitRepository } from './git-repository.js';
import { helmChart, helmRepository } from './helm-sources.js';
import { ociRepository } from './oci-repository.js';
import type { SourceKind } from './source.js';

export const sourceKinds: Readonly<Record<string, SourceKind>> = {
  GitRepository: gitRepository,
  OCIRepository: ociRepository,
  HelmRepository: helmRepository,
  HelmChart: helmChart,
};

export interface SourceRef {
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string;
}

/** The collections of the kinds that have an artifact. */
export const artifactKinds: Readonly<Record<string, Collection>> = {
  GitRepository: gitRepository.collection,
  OCIRepository: ociRepository.collection,
  ExternalArtifact: externalArtifacts,
};

/** The key of the source that a reference in `holder` names. */
export function keyOfSource({ name, namespace }: SourceRef, holder: Manifest): string {
  return `${namespace ?? holder.metadata.namespace}/${name}`;
}

/** A source's last artifact is used even while the source is failing or suspended. */
export async function artifactOf(
  api: KubeApi,
  ref: SourceRef,
  holder: Manifest,
): Promise<{ revision: string; digest: string }> {
  const source = await FluxObject.load(api, artifactKinds[ref.kind]?.at(keyOfSource(ref, holder)) ?? []);
  if (!source) throw new Failure('ArtifactFailed', `${ref.kind}.source.toolkit.fluxcd.io "${ref.name}" not found`);
  if (!source.status.artifact) throw new Failure('ArtifactFailed', 'Source artifact not found, retrying in 30s');
  return source.status.artifact;
}
