import type { Cluster, Kind } from '../../cluster/client.js';
import { groupOf, type KubeObject, type ObjectRef, objectId } from '../../support/kube-object.js';
import { isHeld } from '../model/annotations.js';
import {
  deployments,
  instanceSelector,
  inventoryOf,
  isKind,
  isTerminating,
  kustomizations,
  namespaceRef,
  ownerOf,
  pathOf,
  sourceOf,
} from '../model/flux-objects.js';
import type { Install } from '../model/install.js';

/** What can be learnt of an instance before its files are built. */
export interface Survey {
  readonly namespace: KubeObject | undefined;
  readonly controllers: readonly KubeObject[];
  /** Those in the namespace, and any elsewhere that apply the controllers. */
  readonly kustomizations: readonly KubeObject[];
}

/** The cluster's side of an install. */
export interface Live {
  /** The live twin of a wanted object. */
  readonly find: (ref: ObjectRef) => KubeObject | undefined;
  readonly controllers: readonly KubeObject[];
  /** Every Kustomization that syncs this install, under its wanted name or a former one. */
  readonly roots: readonly KubeObject[];
  readonly formerRoots: readonly KubeObject[];
}

export async function survey(cluster: Cluster, namespace: string): Promise<Survey> {
  const [found, controllers, nearby] = await Promise.all([
    cluster.get(namespaceRef(namespace)),
    cluster.list(deployments, { labelSelector: instanceSelector(namespace) }),
    listKustomizations(cluster, namespace),
  ]);
  const owners = controllers.flatMap((controller) => ownerOf(controller) ?? []);
  const elsewhere = owners.filter((owner) => owner.metadata.namespace !== namespace);
  return { namespace: found, controllers, kustomizations: [...nearby, ...(await getAll(cluster, elsewhere))] };
}

/** Looks up the install's objects, and `others` beside them. */
export async function observe(
  cluster: Cluster,
  known: Survey,
  { install, namespace, others }: { install: Install; namespace: string; others: readonly ObjectRef[] },
): Promise<Live> {
  const objects = new Map<string, KubeObject>();
  const remember = (found: readonly KubeObject[]): void => {
    for (const object of found) objects.set(objectId(object), object);
  };
  remember([...(known.namespace ? [known.namespace] : []), ...known.controllers, ...known.kustomizations]);

  const rootNamespace = install.root.metadata.namespace ?? namespace;
  if (rootNamespace !== namespace) remember(await listKustomizations(cluster, rootNamespace));
  const roots = findRoots([...objects.values()], install, namespace);
  const namespaces = install.objects.flatMap(({ metadata }) =>
    metadata.namespace ? namespaceRef(metadata.namespace) : [],
  );
  const mayExist = (ref: ObjectRef): boolean =>
    known.namespace !== undefined ||
    (ref.metadata.namespace !== namespace && objectId(ref) !== objectId(namespaceRef(namespace)));
  const wanted = [...install.objects, ...namespaces, ...others, ...roots.map(sourceOf)];
  remember(
    await getAll(
      cluster,
      wanted.filter((ref) => !objects.has(objectId(ref)) && mayExist(ref)),
    ),
  );

  return {
    find: (ref) => objects.get(objectId(ref)),
    controllers: known.controllers,
    roots,
    formerRoots: roots.filter((root) => objectId(root) !== objectId(install.root)),
  };
}

/** The Kustomizations that apply an instance's controllers, or that a bootstrap made for it. */
export function rootsOf(
  { controllers, kustomizations: all }: Omit<Survey, 'namespace'>,
  namespace: string,
): KubeObject[] {
  // A controller that was deleted is still in its root's inventory.
  const own = new Set([...controllers.map(objectId), `${namespace}_kustomize-controller_apps_Deployment`]);
  return all.filter((candidate) => {
    const { name, namespace: home } = candidate.metadata;
    const inventory = inventoryOf(candidate);
    const syncsFlux = inventory.some((id) => own.has(id));
    return syncsFlux || isHeld(candidate) || (name === namespace && home === namespace);
  });
}

function findRoots(found: readonly KubeObject[], install: Install, namespace: string): KubeObject[] {
  const all = found.filter((object) => isKind(object, kustomizations) && !isTerminating(object));
  const controllers = found.filter((object) => isKind(object, deployments));
  const known = new Set(rootsOf({ controllers, kustomizations: all }, namespace));
  const built = new Set(install.objects.map(objectId));
  return all.filter((candidate) => {
    if (built.has(objectId(candidate))) return objectId(candidate) === objectId(install.root);
    // One that another Kustomization applies is the user's, whatever it syncs.
    const owner = ownerOf(candidate);
    if (owner && objectId(owner) !== objectId(candidate) && !isHeld(candidate)) return false;
    return known.has(candidate) || (wasBootstrapped(candidate) && pathOf(candidate) === pathOf(install.root));
  });
}

/** Finds a root that has never synced, and so has no inventory. */
export function wasBootstrapped({ metadata }: KubeObject): boolean {
  return metadata.managedFields?.some(({ manager, operation }) => manager === 'flux' && operation === 'Apply') ?? false;
}

async function listKustomizations(cluster: Cluster, namespace: string): Promise<KubeObject[]> {
  const current = await cluster.list(kustomizations, { namespace });
  const older = current.length > 0 ? undefined : await otherVersion(cluster, kustomizations);
  return older ? cluster.list(older, { namespace }) : current;
}

/** An object at whichever version of its kind the cluster serves. */
export async function getServed(cluster: Cluster, ref: ObjectRef): Promise<KubeObject | undefined> {
  const found = await cluster.get(ref);
  const older = found || !groupOf(ref).endsWith('.fluxcd.io') ? undefined : await otherVersion(cluster, ref);
  return older ? cluster.get({ ...older, metadata: ref.metadata }) : found;
}

/** Flux before 2.0 serves only beta versions. */
async function otherVersion(cluster: Cluster, { apiVersion, kind }: Kind): Promise<Kind | undefined> {
  const served = await cluster.servedKind(groupOf({ apiVersion }), kind);
  return served?.apiVersion === apiVersion ? undefined : served;
}

/** Those that exist. */
export async function getAll(cluster: Cluster, refs: readonly ObjectRef[]): Promise<KubeObject[]> {
  const distinct = new Map(refs.map((ref) => [objectId(ref), ref]));
  const found = await Promise.all([...distinct.values()].map((ref) => getServed(cluster, ref)));
  return found.filter((object) => object !== undefined);
}
