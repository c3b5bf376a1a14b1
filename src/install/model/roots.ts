import { inventoryOf, ownerOf, pathOf } from '../../flux/objects.js';
import { isRequiredComponent } from '../../spec/flux.js';
import { listAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { isDirect, isSuspendedAsRoot } from './annotations.js';
import { componentOf, type Install, type SyncedInstall } from './install.js';
import { containerOf, labelOf } from './parts.js';
import { recordIn } from './record.js';

/** The live objects of one Flux instance. */
export interface Instance {
  readonly namespace: string;
  /** The Namespace object. */
  readonly home: KubeObject | undefined;
  readonly controllers: readonly KubeObject[];
  /** The Kustomizations in the namespace, and any elsewhere that apply the controllers. */
  readonly kustomizations: readonly KubeObject[];
  /** Those of them that look like a root, but that the user declares. */
  readonly usersOwn?: readonly KubeObject[];
}

/**
 * The Kustomizations that sync an instance itself, the most certain first. During a rename there are two. `install` is
 * what Git builds to, and decides the doubtful cases.
 */
export function findRoots(instance: Instance, install?: Install, former?: SyncedInstall): KubeObject[] {
  const built = new Set(install?.objects.map(objectId));
  const wanted = install?.root;
  const record = recordIn(instance.home);
  const recorded = new Set(record?.objects.map(objectId));
  const isExact = record !== undefined || install?.controllers.some(isDirect);
  const required = instance.controllers.filter(isRequired);
  const staysDirect = required.length > 0 && [...required, ...(install?.controllers ?? [])].every(isDirect);
  // A higher rank is stronger evidence that the candidate is a root. Rank 0 rules it out.
  const rankOf = (candidate: KubeObject): number => {
    const isWanted = wanted !== undefined && objectId(candidate) === objectId(wanted);
    if (built.has(objectId(candidate)) && !isWanted) return 0;
    if (isSuspendedAsRoot(candidate)) return 5;
    if (isWanted) return 4;
    if (instance.usersOwn?.includes(candidate)) return 0;
    if (recorded.has(objectId(candidate)) && isDirect(candidate)) return 3;
    // An inventory also lists skipped objects, so Flux's old files in Git do not make a user's Kustomization a root.
    if (staysDirect) return 0;
    // A rename that was made or reverted in Git leaves two roots that apply each other.
    const isTwin =
      appliesControllers(candidate, instance) ||
      (former !== undefined && objectId(candidate) === objectId(former.root));
    if (wanted && isTwin && isDeclared(candidate) && pathOf(candidate) === pathOf(wanted)) return 3;
    // A Kustomization that another one applies is the user's, whatever it syncs.
    if (isAppliedByAnother(candidate)) return 0;
    if (appliesControllers(candidate, instance) && (!wanted || isDeclared(candidate))) return 3;
    // Beside a direct install, a Kustomization of any name may be the user's own.
    if (isExact) return 0;
    if (hasDefaultName(candidate, instance)) return 2;
    // A root that has never synced has no inventory, so only its field manager identifies it.
    return wasAppliedByBootstrap(candidate) && (!wanted || pathOf(candidate) === pathOf(wanted)) ? 1 : 0;
  };
  const ranked = instance.kustomizations.map((root) => ({ root, rank: rankOf(root) })).sort((a, b) => b.rank - a.rank);
  // Without `install`, rank 1 is a last resort: a bootstrap may also have applied a user's file in the Flux folder.
  const least = install || (ranked[0]?.rank ?? 0) <= 1 ? 1 : 2;
  return ranked.flatMap(({ root, rank }) => (rank >= least ? root : []));
}

/** The root, or else the user's Kustomization that syncs Flux. Use it only to report, since it may not be ours to change. */
export function findSyncingKustomization(instance: Instance): KubeObject | undefined {
  const [root] = findRoots(instance);
  const syncsFlux = (each: KubeObject): boolean => appliesControllers(each, instance) || hasDefaultName(each, instance);
  return root ?? instance.kustomizations.find(syncsFlux);
}

export function wasAppliedByBootstrap({ metadata }: KubeObject): boolean {
  return metadata.managedFields?.some(({ manager, operation }) => manager === 'flux' && operation === 'Apply') ?? false;
}

/** Whether it comes from a manifest in Git, and was not made by hand. */
function isDeclared(kustomization: KubeObject): boolean {
  return ownerOf(kustomization) !== undefined || wasAppliedByBootstrap(kustomization);
}

/** A shard is an extra copy of a controller, which reconciles only the objects that have its label. */
function isShard(controller: KubeObject): boolean {
  const selectsShard = (argument: unknown): boolean =>
    /^--watch-label-selector=[^!]*( in |[^!]=)/.test(String(argument));
  const component = labelOf(controller, 'component');
  return controller.metadata.name !== component && listAt(containerOf(controller), 'args').some(selectsShard);
}

/** Whether Flux cannot sync without this controller. */
export function isRequired(controller: KubeObject): boolean {
  return isRequiredComponent(componentOf(controller)) && !isShard(controller);
}

function isAppliedByAnother(kustomization: KubeObject): boolean {
  const owner = ownerOf(kustomization);
  return owner !== undefined && objectId(owner) !== objectId(kustomization);
}

function hasDefaultName({ metadata }: KubeObject, { namespace }: Instance): boolean {
  return metadata.name === namespace && metadata.namespace === namespace;
}

function appliesControllers(kustomization: KubeObject, { controllers, namespace }: Instance): boolean {
  // A controller that was deleted is still in its root's inventory.
  const main = controllers.filter((each) => !isShard(each)).map(objectId);
  const own = new Set([...main, `${namespace}_kustomize-controller_apps_Deployment`]);
  return inventoryOf(kustomization).some((id) => own.has(id));
}
