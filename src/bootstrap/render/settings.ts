import { podSpecOf } from '../../manifests/edit.js';
import type { Given } from '../../spec/field.js';
import { coreComponents, extraComponents } from '../../spec/flux.js';
import type { installFields } from '../../spec/install.js';
import { listAt, textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { containerOf, deployments, isKind } from '../model/flux-objects.js';

export type Settings = Given<typeof installFields>;

/** The options that a gotk-components.yaml was rendered with. */
export function componentSettings(objects: readonly KubeObject[]): Settings | undefined {
  const all = objects.filter((object) => isKind(object, deployments));
  const controller = all.find(({ metadata }) => metadata.name === 'kustomize-controller');
  if (!controller) return undefined;
  const among = (names: readonly string[]): string[] =>
    names.filter((name) => all.some(({ metadata }) => metadata.name === name));
  const args = all.flatMap((each) => listAt(containerOf(each), 'args')).map(String);
  const argument = (name: string): string | undefined =>
    args.find((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
  const pod = podSpecOf(controller);
  const registry = /^(.*)\/[^/]+$/.exec(textAt(containerOf(controller), 'image') ?? '')?.[1];
  const [extras, tolerations] = [
    among(extraComponents),
    listAt(pod, 'tolerations').flatMap((each) => textAt(each, 'key') ?? []),
  ];
  return {
    components: among(coreComponents),
    componentsExtra: extras.length > 0 ? extras : undefined,
    registry,
    imagePullSecret: textAt(listAt(pod, 'imagePullSecrets')[0], 'name'),
    tolerationKeys: tolerations.length > 0 ? tolerations : undefined,
    watchAllNamespaces: argument('watch-all-namespaces') !== 'false',
    networkPolicy: objects.some(({ kind }) => kind === 'NetworkPolicy'),
    logLevel: argument('log-level') as Settings['logLevel'],
    // The events address is empty without notification-controller, but this one is always there.
    clusterDomain: /\.svc\.(.+?)\.?$/.exec(argument('storage-adv-addr') ?? '')?.[1],
  };
}
