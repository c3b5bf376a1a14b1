import { isAtLeast } from '../../spec/flux.js';
import type { KubeObject } from '../../support/kube-object.js';
import { tuneDeployment } from './tuning.js';

const ownNamespaceOnly = '--no-cross-namespace-refs=true';
const defaultAccount = '--default-service-account=default';

/** source-controller has no references to other namespaces, and no such flag. */
const lockdownArgs: Readonly<Record<string, readonly string[]>> = {
  'kustomize-controller': [ownNamespaceOnly, '--no-remote-bases=true', defaultAccount],
  'helm-controller': [ownNamespaceOnly, defaultAccount],
  'notification-controller': [ownNamespaceOnly],
  'image-reflector-controller': [ownNamespaceOnly],
  'image-automation-controller': [ownNamespaceOnly],
  // An ArtifactGenerator could otherwise copy another tenant's source.
  'source-watcher': [ownNamespaceOnly],
};

export function lockDown(deployment: KubeObject, version: string): KubeObject {
  const { name } = deployment.metadata;
  const impersonates = name === 'source-watcher' && isAtLeast(version, 'v2.10');
  return tuneDeployment(deployment, { args: impersonates ? [ownNamespaceOnly, defaultAccount] : lockdownArgs[name] });
}
