import { unlessForbidden } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { getAtAnyVersion, listServed } from '../../cluster/served.js';
import type { Variables } from '../../flux/kustomize/variables.js';
import { variableSources } from '../../flux/kustomize/variables.js';
import { crds, distinctObjects, isKind, kustomizations, namespaceRef, ownerOf } from '../../flux/objects.js';
import { textsOf } from '../../flux/secrets.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { isFluxKind, objectId } from '../../support/kube-object.js';
import { anyFlux, deployments, instanceSelector, isFluxCrd, isFluxPart, labelOf } from '../model/parts.js';
import type { Instance } from '../model/roots.js';
import { variablesRef } from '../model/secret.js';

/** Reads what can be known of an instance before its manifests are built. `listed` has every Kustomization, if given. */
export async function readInstance(
  cluster: ClusterReader,
  namespace: string,
  listed?: readonly KubeObject[],
): Promise<Instance> {
  const [home, controllers, nearby] = await Promise.all([
    cluster.get(namespaceRef(namespace)),
    cluster.list(deployments, { labelSelector: instanceSelector(namespace) }),
    listed?.filter((each) => isKind(each, kustomizations) && each.metadata.namespace === namespace) ??
      listServed(cluster, kustomizations, namespace),
  ]);
  const owners = controllers.flatMap((controller) => ownerOf(controller) ?? []);
  const elsewhere = owners.filter((owner) => owner.metadata.namespace !== namespace);
  return { namespace, home, controllers, kustomizations: [...nearby, ...(await getAll(cluster, elsewhere))] };
}

/** Gets an object. Flux's kinds are looked for at any version, since older releases serve only beta versions. */
export function getServed(cluster: ClusterReader, ref: ObjectRef): Promise<KubeObject | undefined> {
  return isFluxKind(ref) ? getAtAnyVersion(cluster, ref) : cluster.get(ref);
}

/** Gets the objects, and leaves out those that do not exist. */
export async function getAll(cluster: ClusterReader, refs: readonly ObjectRef[]): Promise<KubeObject[]> {
  const found = await Promise.all(distinctObjects(refs).map((ref) => getServed(cluster, ref)));
  return found.filter((object) => object !== undefined);
}

/** Identifies a cluster by the UID of kube-system, since an address may be reused, and a cluster may have several. */
export async function clusterIdOf(cluster: ClusterReader): Promise<string> {
  const system = await unlessForbidden(cluster.get(namespaceRef('kube-system'), { metadataOnly: true }));
  return system?.metadata.uid ?? cluster.server;
}

/** Also those that have lost their labels. */
export async function listFluxCrds(cluster: ClusterReader): Promise<KubeObject[]> {
  const [labelled, all] = await Promise.all([
    cluster.list(crds, { labelSelector: anyFlux }),
    cluster.list(crds, { metadataOnly: true }),
  ]);
  const unlabelled = all.filter((crd) => isFluxCrd(crd) && !isFluxPart(crd));
  return [...labelled.filter(isFluxCrd), ...(await getAll(cluster, unlabelled))];
}

/** The namespaces in which a Flux runs. */
export async function fluxInstances(cluster: ClusterReader): Promise<string[]> {
  const controllers = await cluster.list(deployments, { labelSelector: anyFlux, metadataOnly: true });
  return [...new Set(controllers.flatMap((each) => labelOf(each, 'instance') ?? each.metadata.namespace ?? []))];
}

export async function nothingToImport(cluster: ClusterReader, summary: string): Promise<FluxstrapError> {
  const instances = await fluxInstances(cluster);
  return new FluxstrapError('refused', {
    summary,
    detail: `On ${cluster.server}, ${instances.length > 0 ? `Flux runs in: ${instances.join(', ')}` : 'no Flux runs'}.`,
    remedy:
      "Check the cluster and the namespace, which in Terraform is the import's ID. An apply without an import also adopts whatever is there.",
  });
}

export async function readVariables(
  cluster: ClusterReader,
  root: KubeObject,
): Promise<Variables['values'] | undefined> {
  const isWired = variableSources(root).some((ref) => objectId(ref) === objectId(variablesRef(root)));
  return isWired ? textsOf(await cluster.get(variablesRef(root))) : undefined;
}
