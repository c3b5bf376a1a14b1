import { managersOf } from '../../cluster/ownership.js';
import { listAt, numberAt, textAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Render } from '../controller.js';
import { crds, isKind } from '../objects.js';
import { isUnreadable } from '../world.js';

/** Helm's rules for a release: when it is uninstalled, and what an upgrade or an uninstall deletes. */

export const resourcePolicy = 'helm.sh/resource-policy';
const maxNameLength = 53;

export interface Target {
  readonly name: string;
  readonly namespace: string;
  readonly storageNamespace: string;
}

/** Where a HelmRelease installs its chart. If any of it changes, helm-controller uninstalls the release first. */
export function targetOf(release: KubeObject): Target {
  const { name, namespace = '' } = release.metadata;
  const [given, target, storage] = ['releaseName', 'targetNamespace', 'storageNamespace'].map(
    (field) => textAt(release, 'spec', field) || undefined,
  );
  const long = given ?? (target ? `${target}-${name}` : name);
  return {
    name: long.length > maxNameLength ? `${long.slice(0, 40)}-${sha256(long).slice(0, 12)}` : long,
    namespace: target ?? namespace,
    storageNamespace: storage ?? namespace,
  };
}

/** What helm-controller has recorded of the release that runs. */
export function installedOf(
  live: KubeObject | undefined,
): (Target & { chartName: string; chartVersion: string; revision: number }) | undefined {
  const [latest] = listAt(live, 'status', 'history');
  if (!live || !latest) return undefined;
  const part = (field: string): string => textAt(latest, field) ?? '';
  return {
    name: part('name'),
    namespace: part('namespace'),
    storageNamespace: textAt(live, 'status', 'storageNamespace') ?? targetOf(live).storageNamespace,
    chartName: part('chartName'),
    chartVersion: part('chartVersion'),
    revision: numberAt(latest, 'version') ?? 1,
  };
}

export function isSameTarget(a: Target, b: Target): boolean {
  return a.name === b.name && a.namespace === b.namespace && a.storageNamespace === b.storageNamespace;
}

export function reinstallsForChartName(release: KubeObject): boolean {
  return textAt(release, 'spec', 'upgrade', 'chartNameChangeStrategy') !== 'InPlaceUpdate';
}

/** Whether Helm has marked a live object as a part of a release. */
export function belongsTo({ name, namespace }: Target, { metadata: { annotations } }: KubeObject): boolean {
  return (
    annotations?.['meta.helm.sh/release-name'] === name && annotations['meta.helm.sh/release-namespace'] === namespace
  );
}

/** An inventory also lists the CRDs under a chart's crds/, which Helm never deletes. Those lack its annotations. */
function isFromTemplate(live: KubeObject): boolean {
  return (
    !isKind(live, crds) || isUnreadable(live) || live.metadata.annotations?.['meta.helm.sh/release-name'] !== undefined
  );
}

/** An upgrade looks at the live object. */
export function isDeletedByUpgrade(live: KubeObject): boolean {
  return isFromTemplate(live) && live.metadata.annotations?.[resourcePolicy] !== 'keep';
}

/** An uninstall looks at the stored manifest, so an annotation that somebody added to the live object does not count. */
export function isDeletedByUninstall(live: KubeObject): boolean {
  const setters = managersOf(live, 'metadata', 'annotations', resourcePolicy);
  return isFromTemplate(live) && !setters.some((manager) => /^helm(-controller)?$/.test(manager));
}

/** Helm deletes a hook's object before it runs the hook again, unless the hook has another policy. */
export function hooksReplacedByUpgrade({ hooks = [] }: Render): KubeObject[] {
  return hooks.filter(({ metadata: { annotations = {} } }) => {
    const policy = annotations['helm.sh/hook-delete-policy'] ?? 'before-hook-creation';
    return /-upgrade/.test(annotations['helm.sh/hook'] ?? '') && policy.includes('before-hook-creation');
  });
}
