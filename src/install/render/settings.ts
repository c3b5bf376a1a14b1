import { isDeepStrictEqual } from 'node:util';
import { isKind } from '../../flux/objects.js';
import { podSpecOf } from '../../manifests/edit.js';
import { presetsIn } from '../../manifests/presets/record.js';
import { tolerationsOf, tuningsOf } from '../../manifests/presets/tuning.js';
import type { directInstallFields } from '../../spec/direct.js';
import type { Given } from '../../spec/field.js';
import { coreComponents, extraComponents } from '../../spec/flux.js';
import type { installFields } from '../../spec/install.js';
import { listAt, textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { containerOf, deployments } from '../model/parts.js';

export type Settings = Given<typeof installFields>;

/** What gotk-sync.yaml holds of the options in `git`. */
export interface GitSettings {
  readonly url: string | undefined;
  readonly branch: string | undefined;
  readonly provider: string | undefined;
}

/** The options that a gotk-components.yaml was rendered with. A value that only some controllers have is a hand edit. */
export function componentSettings(objects: readonly KubeObject[], root?: KubeObject): Settings | undefined {
  const among = (names: readonly string[]): string[] =>
    names.filter((name) => objects.some((object) => isKind(object, deployments) && object.metadata.name === name));
  const [components, extras] = [among(coreComponents), among(extraComponents)];
  if (!components.includes('kustomize-controller')) return undefined;
  const controllers = objects.filter(
    (object) => isKind(object, deployments) && [...components, ...extras].includes(object.metadata.name),
  );
  const commonest = (read: (controller: KubeObject) => string | undefined): string | undefined => {
    const values = controllers.map(read);
    const count = (value: string | undefined): number => values.filter((each) => each === value).length;
    return values.toSorted((a, b) => count(b) - count(a))[0];
  };
  const argumentOf = (controller: KubeObject, name: string): string | undefined =>
    listAt(containerOf(controller), 'args')
      .map(String)
      .find((arg) => arg.startsWith(`--${name}=`))
      ?.slice(name.length + 3);
  const presets = presetsIn(objects, root);
  const withoutLast = (items: readonly unknown[], item: unknown): readonly unknown[] => {
    const index = items.findLastIndex((each) => isDeepStrictEqual(each, item));
    return index < 0 ? items : items.toSpliced(index, 1);
  };
  const ownTolerations = (controller: KubeObject): readonly unknown[] =>
    tuningsOf(presets, controller.metadata.name)
      .flatMap(tolerationsOf)
      .reduce<readonly unknown[]>(withoutLast, listAt(podSpecOf(controller), 'tolerations'));
  const plainTolerations = (controller: KubeObject): string[] =>
    ownTolerations(controller).flatMap((each) =>
      textAt(each, 'operator') === 'Exists' && Object.keys(Object(each)).length === 2
        ? (textAt(each, 'key') ?? [])
        : [],
    );
  const [first = [], ...others] = controllers.map(plainTolerations);
  const tolerations = first.filter((key) => others.every((keys) => keys.includes(key)));
  // The events address is empty without notification-controller, but this one is always there.
  const address = controllers.map((each) => argumentOf(each, 'storage-adv-addr')).find(Boolean);
  return {
    components,
    componentsExtra: extras.length > 0 ? extras : undefined,
    registry: commonest((each) => /^(.*)\/[^/]+$/.exec(textAt(containerOf(each), 'image') ?? '')?.[1]),
    imagePullSecret: commonest((each) => textAt(listAt(podSpecOf(each), 'imagePullSecrets')[0], 'name')),
    tolerationKeys: tolerations.length > 0 ? tolerations : undefined,
    watchAllNamespaces: commonest((each) => argumentOf(each, 'watch-all-namespaces')) !== 'false',
    networkPolicy: objects.some(({ kind, metadata }) => kind === 'NetworkPolicy' && metadata.name.startsWith('allow-')),
    logLevel: commonest((each) => argumentOf(each, 'log-level')) as Settings['logLevel'],
    clusterDomain: /\.svc\.(.+?)\.?$/.exec(address ?? '')?.[1],
    ...presets,
  };
}

/** The options that an existing install was made with. */
export interface Discovered {
  readonly install: Settings & Given<typeof directInstallFields>;
  readonly git: GitSettings;
  /** The Secret that a direct install's source logs in with. Its options do not record a password. */
  readonly login?: string | undefined;
}
