import type { FileSource } from '../../manifests/build.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import type { Live } from '../model/facts.js';
import { crds, inventoryOf, isFluxPart, isKind, kindOfCrd, labelOf, noPruning } from '../model/flux-objects.js';
import { findInstall, type Install } from '../model/install.js';
import { buildAsSynced } from '../observe/build.js';
import { getAll } from '../observe/cluster.js';
import type { Reader } from '../run.js';

export interface Succession {
  /** The repository as it will be. */
  readonly files: FileSource;
  readonly install: Install;
  /** The generated components, before any patch. */
  readonly rendered: readonly KubeObject[];
  /** What the cluster syncs now, if that is known and whole. */
  readonly before: Install | undefined;
}

/** Refuses a change after which the running Flux would prune what it needs to run. */
export async function guardPrune(run: Reader, next: Succession, live: Live): Promise<void> {
  const { cluster, spec } = run;
  const { install, rendered, before } = next;
  if (![...live.roots, install.root].some(prunes)) return;
  guardIdentities(install.root, live.roots);

  const staying = new Set((await survivors(run, next)).map(objectId));
  const inventory = new Set(live.roots.flatMap(inventoryOf));
  const applied = before?.objects ?? [...rendered, ...live.controllers].filter((each) => inventory.has(objectId(each)));
  const homes = [install.root, install.source, ...live.controllers].map(({ metadata }) => metadata.namespace);
  const leaving = applied.filter((object) => isVital(object, homes) && !staying.has(objectId(object)));
  const doomed = (await getAll(cluster, leaving)).filter((object) => !isSpared(object));

  const renderedIds = new Set(rendered.map(objectId));
  const isDropped = (object: KubeObject, component = labelOf(object, 'component')): boolean =>
    !renderedIds.has(objectId(object)) &&
    (isKind(object, crds) || (component !== undefined && !spec.install.components.includes(component)));
  const needed = doomed.filter((object) => !isDropped(object));
  if (needed.length > 0) {
    throw selfPrune(
      `It would no longer hold ${needed.map(describeObject).join(', ')}.`,
      `Keep them in ${spec.install.fluxFolder}. To drop a controller, change \`components\`. To manage an object elsewhere, first annotate it with ${noPruning}: disabled.`,
    );
  }
  for (const crd of doomed.filter((object) => isKind(object, crds))) await guardUnused(run, crd);
}

export function selfPrune(detail: string, remedy: string): FluxstrapError {
  return new FluxstrapError('refused', {
    summary: 'This change would make the running Flux prune itself',
    detail,
    remedy,
  });
}

export function prunes(root: KubeObject): boolean {
  return valueAt(root, 'spec', 'prune') === true;
}

/** These fields rename or move all that a Kustomization applies, so that it prunes the originals. */
function guardIdentities(wanted: KubeObject, roots: readonly KubeObject[]): void {
  for (const field of ['targetNamespace', 'namePrefix', 'nameSuffix', 'kubeConfig']) {
    const valueIn = (root: KubeObject): string | undefined => JSON.stringify(valueAt(root, 'spec', field));
    if (roots.every((root) => valueIn(root) === valueIn(wanted))) continue;
    throw selfPrune(
      `It changes spec.${field} of ${describeObject(wanted)}, and with it the identity of every object that Flux applies.`,
      'Set that on a Kustomization for your workloads, not on the root.',
    );
  }
}

/** The root's own patches apply to the Flux folder too. */
async function survivors({ spec, operation }: Reader, { files, install }: Succession): Promise<readonly KubeObject[]> {
  if (listAt(install.root, 'spec', 'patches').length === 0) return install.objects;
  const { patches } = install.root.spec as { patches: unknown };
  const root = { ...install.root, spec: { patches } };
  const synced = findInstall(await buildAsSynced(files, spec.install.fluxFolder, root, operation), spec.install);
  if (objectId(synced.root) === objectId(install.root)) return synced.objects;
  throw selfPrune(
    `${describeObject(install.root)} would rename itself through spec.patches.`,
    'Set `kustomizationName`.',
  );
}

function isVital(object: KubeObject, homes: readonly (string | undefined)[]): boolean {
  const { kind, metadata } = object;
  if (kind === 'Namespace') return homes.includes(metadata.name);
  if (!isFluxPart(object)) return false;
  if (kind === 'ClusterRole') return metadata.name.includes('crd-controller');
  if (kind === 'Service') return labelOf(object, 'component') === 'source-controller';
  return ['CustomResourceDefinition', 'Deployment', 'ServiceAccount', 'ClusterRoleBinding'].includes(kind);
}

function isSpared(object: KubeObject): boolean {
  return ['annotations', 'labels'].some((place) => textAt(object.metadata, place, noPruning) === 'disabled');
}

/** A CRD takes its objects with it, and a HelmRelease its workloads. */
async function guardUnused({ cluster }: Reader, crd: KubeObject): Promise<void> {
  const [user] = await cluster.list(kindOfCrd(crd), { limit: 1, metadataOnly: true });
  if (!user) return;
  throw new FluxstrapError('refused', {
    summary: `This change would delete every ${user.kind} in the cluster`,
    detail: `It drops ${describeObject(crd)}, which ${describeObject(user)} still uses.`,
    remedy: `Keep ${labelOf(crd, 'component') ?? 'its controller'} among the components, or remove those objects first.`,
  });
}
