import { requiredComponents } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import { isWithin } from '../../spec/repository-path.js';
import { textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, groupOf, type KubeObject, objectId } from '../../support/kube-object.js';
import { filePaths } from '../render/files.js';
import {
  crds,
  deployments,
  gitRepositories,
  isFluxPart,
  isKind,
  kustomizations,
  labelOf,
  pathOf,
  sourceOf,
} from './flux-objects.js';

/** What the Flux folder builds to. Every name that we act on comes from here. */
export interface Install {
  readonly objects: readonly KubeObject[];
  readonly controllers: readonly KubeObject[];
  /** The Kustomization that syncs the cluster's path. */
  readonly root: KubeObject;
  readonly source: KubeObject;
}

/** Whether the files are at fault, and not the network or a missing program. */
export function isContentError(error: unknown): error is FluxstrapError {
  return error instanceof FluxstrapError && ['manifests', 'refused', 'invalid-input'].includes(error.code);
}

export function findInstall(objects: readonly KubeObject[], spec: InstallSpec): Install {
  const controllers = objects.filter((object) => isKind(object, deployments) && isController(object, spec));
  for (const name of requiredComponents) {
    if (!controllers.some((controller) => componentOf(controller) === name))
      throw incomplete(spec, `It has no ${name}.`);
  }
  const definitions = [`gitrepositories.${groupOf(gitRepositories)}`, `kustomizations.${groupOf(kustomizations)}`];
  for (const name of definitions) {
    const present = objects.some((object) => isKind(object, crds) && object.metadata.name === name);
    if (!present) throw incomplete(spec, `It has no CustomResourceDefinition ${name}.`);
  }
  const root = findRoot(objects, spec);
  if (!root) throw incomplete(spec, `It has no Kustomization that syncs ./${spec.syncFolder}.`);
  const source = objects.find((object) => objectId(object) === objectId(sourceOf(root)));
  if (!source) {
    const missing = `${describeObject(root)} reads from ${describeObject(sourceOf(root))}, which is not among its objects.`;
    throw incomplete(spec, `${missing} To rename the source, set \`gitRepositoryName\`, or patch spec.sourceRef too.`);
  }
  return { objects, controllers, root, source };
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

function incomplete(spec: InstallSpec, detail: string): FluxstrapError {
  const overridden = spec.kustomizationOverride !== undefined;
  return new FluxstrapError('refused', {
    summary: `${spec.fluxFolder} does not build to a whole Flux install`,
    detail: `${detail} A Flux that synced this would prune or stop itself.`,
    remedy: `Correct ${overridden ? '`kustomizationOverride`' : filePaths(spec).kustomization}.`,
    field: overridden ? 'kustomizationOverride' : undefined,
  });
}
