import { variablesName } from '../spec/flux.js';
import type { InstallSpec } from '../spec/install.js';
import type { Sync } from '../spec/sync.js';
import { publicKeysIn } from '../spec/sync.js';
import { sha256 } from '../support/digest.js';
import { formatDuration } from '../support/duration.js';
import type { KubeObject } from '../support/kube-object.js';
import type { RootOptions } from './presets/root.js';
import { rootPresets } from './presets/root.js';
import { writeYaml } from './yaml-writer.js';

export interface RootSettings
  extends RootOptions,
    Pick<InstallSpec, 'namespace' | 'gitRepositoryName' | 'kustomizationName' | 'variables'> {
  /** `spec.path` as it is to be written. */
  readonly path: string;
}

/** The source and the root Kustomization, byte for byte as `flux bootstrap` writes them. `apiVersion` is the source's. */
export function renderSync(root: RootSettings, sync: Sync, apiVersion?: string): string {
  return `---\n${writeYaml(sourceOfSync(root, sync, apiVersion))}---\n${writeYaml(rootKustomization(root, sync))}`;
}

export function sourceOfSync(
  { namespace, gitRepositoryName: name }: Pick<RootSettings, 'namespace' | 'gitRepositoryName'>,
  sync: Sync,
  apiVersion = 'source.toolkit.fluxcd.io/v1',
): KubeObject {
  const { authority, keys } = syncSecretNames(sync, namespace);
  return {
    apiVersion,
    kind: sync.kind,
    metadata: { name, namespace },
    spec: {
      interval: formatDuration(sync.intervalMs),
      provider: sync.provider,
      secretRef: sync.secretName && { name: sync.secretName },
      certSecretRef: authority && { name: authority },
      ...originOf(sync, keys),
    },
  };
}

/** The Secrets beside the login's, where the source needs them. */
export function syncSecretNames(sync: Sync, namespace: string): Record<'authority' | 'keys', string | undefined> {
  const keys = cosignKeysOf(sync).join('');
  return {
    authority: sync.kind !== 'GitRepository' && sync.certificateAuthority ? `${namespace}-ca` : undefined,
    // Flux verifies a revision again only when the source's spec changes, so other keys need another name.
    keys: keys ? `${namespace}-cosign-${sha256(keys).slice(0, 8)}` : undefined,
  };
}

export function cosignKeysOf(sync: Sync): string[] {
  return sync.kind === 'OCIRepository' ? publicKeysIn(sync.verify?.publicKey ?? '') : [];
}

function originOf(sync: Sync, keysSecret: string | undefined): object {
  const { url } = sync;
  switch (sync.kind) {
    case 'GitRepository': {
      const sparseCheckout = sync.sparseCheckout?.length ? sync.sparseCheckout : undefined;
      return { url, ref: sync.ref, recurseSubmodules: sync.recurseSubmodules || undefined, sparseCheckout };
    }
    case 'OCIRepository': {
      const { ref, verify } = sync;
      const signer = keysSecret
        ? { secretRef: { name: keysSecret } }
        : { matchOIDCIdentity: [{ issuer: verify?.issuer, subject: verify?.subject }] };
      return { url, ref, insecure: sync.insecure || undefined, verify: verify && { provider: 'cosign', ...signer } };
    }
    case 'Bucket': {
      const { bucket: bucketName, region, prefix } = sync;
      // Only Azure's client takes the scheme as a part of the endpoint.
      const endpoint = url.replace(sync.provider === 'azure' ? /\/$/ : /^https?:\/\/|\/$/g, '');
      return { bucketName, endpoint, region, prefix, insecure: url.startsWith('http:') || undefined };
    }
  }
}

function rootKustomization(root: RootSettings, { kind }: Sync): Record<string, unknown> {
  return {
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name: root.kustomizationName, namespace: root.namespace },
    spec: {
      interval: '10m0s',
      path: root.path,
      // With the default spelled out, as the API server stores it.
      postBuild: root.variables && { substituteFrom: [{ kind: 'ConfigMap', name: variablesName, optional: false }] },
      prune: true,
      sourceRef: { kind, name: root.gitRepositoryName },
      ...rootPresets(root),
    },
  };
}
