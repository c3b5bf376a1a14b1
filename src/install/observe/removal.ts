import { ApiError } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { liveCluster, namespaceContents } from '../../flux/live.js';
import {
  crds,
  distinctObjects,
  isKind,
  isSource,
  isTerminating,
  namespaceRef,
  secretRef,
  sourceOf,
} from '../../flux/objects.js';
import { secretRefOf } from '../../flux/source/origin.js';
import { podSpecOf } from '../../manifests/edit.js';
import { listAt, textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, isFluxKind, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { isDirect, ownerMarkOf, wasCreatedElsewhere } from '../model/annotations.js';
import type { SyncedInstall } from '../model/install.js';
import {
  anyFlux,
  deployments,
  instanceSelector,
  isControllerPod,
  isFluxComponent,
  labelOf,
  partKinds,
} from '../model/parts.js';
import { recordIn } from '../model/record.js';
import type { Removal } from '../model/removal.js';
import { isFluxOwner } from '../model/removal.js';
import type { Instance } from '../model/roots.js';
import { findRoots } from '../model/roots.js';
import { wroteKey } from '../model/secret.js';
import { getAll, listFluxCrds, readInstance } from './cluster.js';

export interface Target {
  readonly namespace: string;
  readonly keepNamespace: boolean;
  /** What Git builds to, for names and labels that patches have changed. */
  readonly install?: SyncedInstall | undefined;
  /** Set where the user fills the Git Secret, which is then theirs. */
  readonly disableSecretCreation?: boolean | undefined;
  readonly secretName?: string;
  /** Tells the user's own Kustomizations from former roots. */
  readonly withoutUsersOwn?: (instance: Instance) => Promise<Instance>;
}

export async function observeRemoval(
  cluster: ClusterReader,
  { namespace, keepNamespace, install, disableSecretCreation, secretName, withoutUsersOwn }: Target,
): Promise<Removal> {
  const labelSelector = instanceSelector(namespace);
  const isPart = (object: KubeObject): boolean =>
    labelOf(object, 'instance') === namespace &&
    isFluxComponent(object) &&
    partKinds.some((kind) => isKind(object, kind));
  const built = install
    ? [...install.controllers.filter(isFluxComponent), ...install.objects.filter(isPart), install.root]
    : [];
  const [instance, everyController, definitions, named, labelled] = await Promise.all([
    readInstance(cluster, namespace).then((found) => withoutUsersOwn?.(found) ?? found),
    cluster.list(deployments, { labelSelector: anyFlux }).then((found) => found.filter(isFluxComponent)),
    listFluxCrds(cluster),
    getAll(cluster, built),
    Promise.all(partKinds.map((kind) => cluster.list(kind, { labelSelector, metadataOnly: true }))),
  ]);

  const record = recordIn(instance.home);
  const recorded = (await getAll(cluster, record?.objects.filter((ref) => !isKind(ref, crds)) ?? [])).filter(isDirect);
  const recordedParts = recorded.filter(
    (each) => !isFluxKind(each) && !isKind(each, deployments) && each.kind !== 'Namespace',
  );
  const inNamespace = everyController.filter(({ metadata }) => metadata.namespace === namespace);
  const controllers = distinctObjects([
    ...instance.controllers.filter(isFluxComponent),
    ...inNamespace,
    ...[...named, ...recorded].filter((each) => isKind(each, deployments)),
  ]);
  const builtRoots = named.filter(({ kind }) => kind === 'Kustomization');
  const roots = findRoots(
    { ...instance, kustomizations: distinctObjects([...builtRoots, ...instance.kustomizations]) },
    install,
  );
  const ours = new Set(controllers.map(objectId));
  const { home } = instance;
  const isBuilt = install?.objects.some((each) => objectId(each) === objectId(namespaceRef(namespace))) ?? true;
  const sources = await getAll(cluster, [
    ...roots.map(sourceOf),
    ...recorded.filter(isSource),
    ...(install ? [install.source] : []),
  ]);
  // The flux CLI and the other provider make these without a mark.
  const pullSecrets = controllers
    .flatMap((each) => listAt(podSpecOf(each), 'imagePullSecrets'))
    .map((each) => secretRef(textAt(each, 'name') ?? '', namespace));
  const configured = secretName === undefined ? [] : [secretRef(secretName, namespace)];
  const logins = disableSecretCreation
    ? []
    : [...configured, ...sources.flatMap((source) => secretRefOf(source) ?? [])];
  const parts = distinctObjects([...[...labelled.flat(), ...named].filter(isPart), ...recordedParts]);
  const expected = new Set([...ours, ...[...parts, ...logins].map(objectId)]);
  const isOurs = (object: KubeObject): boolean =>
    expected.has(objectId(object)) ||
    isFluxComponent(object) ||
    isControllerPod(object) ||
    wroteKey(object) ||
    isFluxKind(object) ||
    (pullSecrets.some((ref) => objectId(ref) === objectId(object)) &&
      (object.metadata.managedFields ?? []).some(({ manager = '' }) => /^(terraform-provider-)?flux/.test(manager)));
  const whyKept = home && !keepNamespace ? await reasonToKeep(cluster, home, isBuilt, isOurs) : undefined;
  const stays = keepNamespace || whyKept !== undefined;
  return {
    roots,
    sources,
    controllers,
    parts,
    dependents: definitions.length > 0 ? await ownedByFlux(cluster) : [],
    definitions,
    neighbours: everyController.filter((each) => !ours.has(objectId(each))),
    namespace: stays ? undefined : home,
    keptNamespace: stays ? home : undefined,
    whyKept,
    owner: ownerMarkOf(home),
    isRecorded: record !== undefined,
  };
}

/** Kubernetes would delete these with the Flux objects that own them. */
async function ownedByFlux(cluster: ClusterReader): Promise<KubeObject[]> {
  const all = await liveCluster(cluster).everything();
  return all.filter((each) => !isFluxKind(each) && listAt(each.metadata, 'ownerReferences').some(isFluxOwner));
}

async function reasonToKeep(
  cluster: ClusterReader,
  home: KubeObject,
  isBuilt: boolean,
  isOurs: (object: KubeObject) => boolean,
): Promise<string | undefined> {
  if (isTerminating(home)) return undefined;
  if (wasCreatedElsewhere(home) || !isBuilt) return 'It was made elsewhere.';
  const contents = await namespaceContents(cluster, home.metadata.name).catch((error: unknown) => {
    if (error instanceof ApiError) return error;
    throw error;
  });
  if (contents instanceof Error) return `Its contents cannot be listed. ${contents.summary}: ${contents.detail}`;
  const others = contents.filter((object) => !isOurs(object));
  return others.length > 0 ? `It holds ${firstNames(others.map(describeObject), 10)}.` : undefined;
}
