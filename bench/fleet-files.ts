import { createHash } from 'node:crypto';

/** The files of the fleet repository, as pairs of path and text. */
export type File = readonly [path: string, text: string];

const appsInTeam = 50;

/** All of a cluster's folder but `gotk-components.yaml`, which is the same for every cluster. */
export function clusterFiles(index: number): File[] {
  const folder = clusterFolder(index);
  const apps = kustomization('apps', `apps/team-${index % 40}`);
  const source = `apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: flux-system
  namespace: flux-system
spec:
  interval: ${1 + (index % 5)}m0s
  ref:
    branch: main
  secretRef:
    name: flux-system
  url: ssh://git@git.example.com/platform/fleet.git
`;
  return [
    [`${folder}/flux-system/gotk-sync.yaml`, `---\n${source}---\n${kustomization('flux-system', folder)}`],
    [`${folder}/flux-system/kustomization.yaml`, listing('gotk-components.yaml', 'gotk-sync.yaml')],
    [`${folder}/apps.yaml`, apps],
  ];
}

export function clusterFolder(index: number): string {
  return `clusters/site-${index}`;
}

export function appFiles(index: number): File[] {
  return [deployment(index, 0), [`${appFolder(index)}/kustomization.yaml`, listing('deployment.yaml')]];
}

/** The file that a release of an app changes. */
export function deployment(index: number, release: number): File {
  const name = `app-${index}`;
  const text = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
spec:
  replicas: ${1 + (index % 4)}
  selector:
    matchLabels:
      app: ${name}
  template:
    metadata:
      labels:
        app: ${name}
    spec:
      containers:
        - name: ${name}
          image: ${imageOf(index, release)}
`;
  return [`${appFolder(index)}/deployment.yaml`, text];
}

export function imageOf(index: number, release: number): string {
  const tag = createHash('sha256').update(`${index}/${release}`).digest('hex').slice(0, 12);
  return `registry.example.com/app-${index}:${tag}`;
}

function appFolder(index: number): string {
  return `apps/team-${Math.floor(index / appsInTeam)}/app-${index}`;
}

export function kustomization(name: string, path: string): string {
  return `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: ${name}
  namespace: flux-system
spec:
  interval: 10m0s
  path: ./${path}
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
`;
}

export function listing(...files: string[]): string {
  const resources = files.map((file) => `- ${file}\n`).join('');
  return `apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n${resources}`;
}
