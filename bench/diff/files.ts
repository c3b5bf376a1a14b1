import { clusterFiles, clusterFolder, deployment, type File, kustomization, listing } from '../fleet-files.js';

/** The files of the repositories in which `diff` is measured. */

export const chartFolder = 'charts/app';
export const appsInBase = 20;
const environments = ['staging', 'production'];

/** One cluster. Each release has a Kustomization of its own, and takes the chart in `chartFolder`. */
export function releasesRepository(releases: number, components: string): File[] {
  const indexes = Array.from({ length: releases }, (_, index) => index);
  const appliers = indexes.map((index) => kustomization(`app-${index}`, `apps/app-${index}`));
  return [
    ...cluster(0, components, appliers.join('---\n')),
    ...indexes.flatMap((index): File[] => [
      [`apps/app-${index}/kustomization.yaml`, listing('namespace.yaml', 'release.yaml')],
      [`apps/app-${index}/namespace.yaml`, `apiVersion: v1\nkind: Namespace\nmetadata:\n  name: app-${index}\n`],
      release(index, 1),
    ]),
  ];
}

export function release(index: number, replicas: number): File {
  const text = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: app-${index}
  namespace: app-${index}
spec:
  interval: 10m0s
  chart:
    spec:
      chart: ./${chartFolder}
      sourceRef:
        kind: GitRepository
        name: flux-system
        namespace: flux-system
  values:
    replicaCount: ${replicas}
`;
  return [`apps/app-${index}/release.yaml`, text];
}

/** Each cluster takes one of two overlays of a base, and puts its own name into every object. */
export function sharedRepository(clusters: number, components: string): File[] {
  const apps = Array.from({ length: appsInBase }, (_, index) => deployment(index, 0));
  const overlay = (name: string): File => [
    `apps/${name}/kustomization.yaml`,
    `${listing('../team-0')}namespace: ${name}\ncommonAnnotations:\n  cluster: \${cluster}\n`,
  ];
  const applier = (index: number): string =>
    `${kustomization('apps', `apps/${environments[index % 2]}`)}  postBuild:\n    substitute:\n      cluster: site-${index}\n`;
  return [
    ['README.md', '# Fleet\n'],
    ...apps,
    ['apps/team-0/kustomization.yaml', listing(...apps.map(([path]) => path.replace('apps/team-0/', '')))],
    ...environments.map(overlay),
    ...Array.from({ length: clusters }, (_, index) => cluster(index, components, applier(index))).flat(),
  ];
}

function cluster(index: number, components: string, appliers: string): File[] {
  const folder = clusterFolder(index);
  return [
    ...clusterFiles(index).filter(([path]) => path.includes('/flux-system/')),
    [`${folder}/flux-system/gotk-components.yaml`, components],
    [`${folder}/apps.yaml`, appliers],
  ];
}
