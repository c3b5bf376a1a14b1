import { crds, gitRepositories, isKind, kustomizations, pathOf, sourceOf } from '../../flux/objects.js';
import { requiredComponents } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import { isWithin } from '../../spec/repository-path.js';
import { textAt } from '../../support/data.js';
import { describeObject, groupOf, type KubeObject, objectId } from '../../support/kube-object.js';
import { deployments, isFluxPart, labelOf } from './parts.js';

/** The objects that Flux's manifests build to. All names come from here, since patches may change them. */
export interface Install {
  readonly objects: readonly KubeObject[];
  readonly controllers: readonly KubeObject[];
  /** The Kustomization that syncs the cluster's path. A direct install may have none. */
  readonly root?: KubeObject | undefined;
  readonly source?: KubeObject | undefined;
  /** The digest of a direct install's manifests. */
  readonly digest?: string;
}

export interface SyncedInstall extends Install {
  readonly root: KubeObject;
  readonly source: KubeObject;
}

export function isSynced(install: Install): install is SyncedInstall {
  return install.root !== undefined && install.source !== undefined;
}

/** The source and the root, if there are any. */
export function syncObjectsOf(install: Install): KubeObject[] {
  return isSynced(install) ? [install.source, install.root] : [];
}

/** `refuse` makes the error for an incomplete install, from a sentence that says what it lacks. */
export function findControllers(
  objects: readonly KubeObject[],
  spec: InstallSpec,
  refuse: (detail: string) => Error,
): Install {
  const controllers = objects.filter((object) => isKind(object, deployments) && isController(object, spec));
  for (const name of requiredComponents) {
    if (!controllers.some((controller) => componentOf(controller) === name)) throw refuse(`It has no ${name}.`);
  }
  const definitions = [`gitrepositories.${groupOf(gitRepositories)}`, `kustomizations.${groupOf(kustomizations)}`];
  for (const name of definitions) {
    const present = objects.some((object) => isKind(object, crds) && object.metadata.name === name);
    if (!present) throw refuse(`It has no CustomResourceDefinition ${name}.`);
  }
  return { objects, controllers };
}

/** `nameOption` is the option that renames the source. */
export function findSync(
  objects: readonly KubeObject[],
  spec: InstallSpec,
  refuse: (detail: string) => Error,
  nameOption: string,
): Pick<SyncedInstall, 'root' | 'source'> {
  const root = findRoot(objects, spec);
  if (!root) throw refuse(`It has no Kustomization that syncs ./${spec.syncFolder}.`);
  const source = objects.find((object) => objectId(object) === objectId(sourceOf(root)));
  if (!source) {
    const missing = `${describeObject(root)} reads from ${describeObject(sourceOf(root))}, which is not among its objects.`;
    throw refuse(`${missing} To rename the source, set \`${nameOption}\`, or patch spec.sourceRef too.`);
  }
  return { root, source };
}

export function componentOf(object: KubeObject): string {
  return labelOf(object, 'component') ?? object.metadata.name;
}

function isController(deployment: KubeObject, spec: InstallSpec): boolean {
  return isFluxPart(deployment) || spec.components.includes(componentOf(deployment));
}

/** The folder may hold more Kustomizations, and patches may have changed the root's name and path. */
function findRoot(objects: readonly KubeObject[], spec: InstallSpec): KubeObject | undefined {
  const all = objects.filter((object) => isKind(object, kustomizations));
  const isNamed = (object: KubeObject): boolean => object.metadata.name === spec.kustomizationName;
  const atPath = all.filter(
    (object) => pathOf(object) === spec.syncFolder && !textAt(object, 'spec', 'kubeConfig', 'secretRef', 'name'),
  );
  return (
    atPath.find(isNamed) ??
    atPath[0] ??
    all.find(isNamed) ??
    all.find((object) => isWithin(spec.fluxFolder, pathOf(object))) ??
    (all.length === 1 ? all[0] : undefined)
  );
}
