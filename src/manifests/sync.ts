import { generatedNotice } from './generated.js';
import { writeYaml } from './yaml-writer.js';

export interface SyncOptions {
  readonly namespace: string;
  readonly gitRepositoryName: string;
  readonly kustomizationName: string;
  readonly url: string;
  readonly branch: string;
  /** Already in Go's form, such as `1m0s`. */
  readonly interval: string;
  readonly secretName: string;
  readonly recurseSubmodules: boolean;
  /** `spec.path` as it is to be written. */
  readonly path: string;
}

/** The text of `gotk-sync.yaml`, byte for byte as `flux bootstrap` writes it. */
export function renderSync(options: SyncOptions): string {
  const { namespace, gitRepositoryName, url, branch, interval, path } = options;
  const gitRepository = {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: gitRepositoryName, namespace },
    spec: {
      interval,
      recurseSubmodules: options.recurseSubmodules || undefined,
      ref: { branch },
      secretRef: { name: options.secretName },
      url,
    },
  };
  const kustomization = {
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name: options.kustomizationName, namespace },
    spec: { interval: '10m0s', path, prune: true, sourceRef: { kind: 'GitRepository', name: gitRepositoryName } },
  };
  return `${generatedNotice}\n---\n${writeYaml(gitRepository)}---\n${writeYaml(kustomization)}`;
}
