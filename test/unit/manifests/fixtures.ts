import type { FileSource } from '../../../src/manifests/build.js';
import type { ComponentOptions } from '../../../src/manifests/components.js';
import type { EntryType } from '../../../src/manifests/files.js';
import type { Release } from '../../../src/manifests/release.js';
import type { Operation } from '../../../src/support/operation.js';

export const operation: Operation = { signal: new AbortController().signal, report: () => {} };

export type Tree = Record<string, string | { type: 'symlink' | 'submodule' }>;

/** A repository in memory, which records each batch of reads. */
export function repositoryOf(tree: Tree): FileSource & { reads: string[][] } {
  const types = new Map<string, EntryType>([['', 'folder']]);
  for (const [path, content] of Object.entries(tree)) {
    types.set(path, typeof content === 'string' ? 'file' : content.type);
    for (const { index } of path.matchAll(/\//g)) types.set(path.slice(0, index), 'folder');
  }
  const reads: string[][] = [];
  return {
    reads,
    async entry(path) {
      const type = types.get(path);
      return type && { type };
    },
    async list(folder) {
      const prefix = folder && `${folder}/`;
      return [...types]
        .filter(([path]) => path !== '' && path.startsWith(prefix) && !path.includes('/', prefix.length))
        .map(([path, type]) => ({ name: path.slice(prefix.length), type }));
    },
    async read(paths) {
      reads.push([...paths]);
      return new Map(paths.map((path) => [path, Buffer.from(tree[path] as string)]));
    },
  };
}

export const configMap = (name: string, rest = '') =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`;

export const defaults: ComponentOptions = {
  namespace: 'flux-system',
  components: ['source-controller', 'kustomize-controller', 'helm-controller', 'notification-controller'],
  registry: 'ghcr.io/fluxcd',
  watchAllNamespaces: true,
  networkPolicy: true,
  logLevel: 'info',
  clusterDomain: 'cluster.local',
  tolerationKeys: [],
};

/** A small release whose arguments stand in other places than in any real one. */
export const smallRelease: Release = {
  version: 'v2.99.0',
  files: new Map([
    ['policies.yaml', 'apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: allow}\n'],
    [
      'rbac.yaml',
      `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reconciler}
roleRef: {kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: source-controller, namespace: flux-system}]
`,
    ],
    ...defaults.components.map((name): [string, string] => [
      `${name}.yaml`,
      `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/component: ${name}
  name: things.${name}.fluxcd.io
spec:
  scope: Namespaced
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ${name}, labels: {app.kubernetes.io/component: ${name}}}
spec:
  template:
    metadata: {labels: {app: ${name}}}
    spec:
      containers:
      - image: fluxcd/${name}:v9
        args: [--new, --log-level-colour, --log-level=info, --storage-adv-addr=x, --watch-all-namespaces, --events-addr]
`,
    ]),
  ]),
};
