import type { ClusterReader } from '../../cluster/client.js';
import {
  distinctObjects,
  gitRepositories,
  inventoryEntries,
  isKind,
  isSuspended,
  kustomizations,
  pathOf,
  refOfEntry,
  sourceOf,
} from '../../flux/objects.js';
import { refOf, urlOf } from '../../flux/source/origin.js';
import type { StatusSpec } from '../../spec/diagnosis.js';
import { allComponents, isRequiredComponent } from '../../spec/flux.js';
import { textAt } from '../../support/data.js';
import { describeObject, type KubeObject, type ObjectRef } from '../../support/kube-object.js';
import { withoutLogins } from '../../support/logins.js';
import { isSuspendedByUs, isSuspendedByUser } from '../model/annotations.js';
import type { ClusterRead } from '../model/connections.js';
import { healthOf, isStopped } from '../model/health.js';
import { containerOf, deployments, labelOf, runningVersion } from '../model/parts.js';
import { unprotectedWarning } from '../model/protection.js';
import { recordIn } from '../model/record.js';
import { findSyncingKustomization, type Instance } from '../model/roots.js';
import { fluxInstances, getServed, readInstance } from '../observe/cluster.js';
import { podTrouble } from '../observe/pods.js';
import { listFluxObjects } from '../observe/workloads.js';
import type { Part, WorkloadStatus } from './workload-status.js';
import { noWorkloads, workloadStatus } from './workload-status.js';

export interface ControllerStatus extends Part {
  readonly image?: string | undefined;
}

export interface SourceStatus extends Part {
  readonly url?: string;
  readonly gitRef?: string | undefined;
  readonly revision?: string | undefined;
  readonly suspended: boolean;
}

export interface RootStatus extends Part {
  readonly path: string;
  readonly revision: string | undefined;
  /** Whether a user has suspended it. `held` says whether an unfinished run has. */
  readonly suspended: boolean;
  readonly held: boolean;
}

export interface ClusterStatus extends WorkloadStatus {
  readonly server: string;
  readonly namespace: string;
  readonly health: 'healthy' | 'unhealthy' | 'absent';
  readonly version?: string | undefined;
  readonly controllers: readonly ControllerStatus[];
  readonly source?: SourceStatus | undefined;
  readonly root?: RootStatus | undefined;
  readonly problems: readonly string[];
}

/** The status of the Flux in a namespace, read from the cluster alone. */
export async function clusterStatus(
  { cluster, operation }: ClusterRead,
  { namespace, waitFor = [] }: StatusSpec,
): Promise<ClusterStatus> {
  const listed = await listFluxObjects(cluster, waitFor);
  const isListed = !listed.unlisted?.has(kustomizations.kind);
  const instance = await readInstance(cluster, namespace, isListed ? listed.objects : undefined);
  const found = findSyncingKustomization(instance);
  if (!found && instance.controllers.length === 0) return absentStatus(cluster, namespace);

  const [{ unready, ...workloads }, running, source] = await Promise.all([
    workloadStatus({ cluster, operation }, { namespace, waitFor }, listed, found),
    Promise.all(instance.controllers.map((controller) => controllerStatus(cluster, controller))),
    found && sourceStatus(cluster, sourceOf(found)),
  ]);
  const controllers = [...running, ...missingControllers(instance, found)];
  const root = found && rootStatus(found);
  const needed = instance.controllers.filter(({ metadata }) => isRequiredComponent(metadata.name));
  const unprotected = found && unprotectedWarning({}, [found, ...needed]);
  if (unprotected) operation.report({ type: 'warning', ...unprotected });
  const needsNoRoot = recordIn(instance.home)?.objects.every(({ kind }) => kind !== 'Kustomization');
  const problems = [
    ...[...controllers, source, root].flatMap((part) =>
      part?.ready === false ? `${describeObject(part.ref)}: ${part.message}` : [],
    ),
    ...(root || needsNoRoot ? [] : ['No Kustomization syncs this Flux from Git.']),
    ...unready,
  ];
  const version = runningVersion(instance.controllers);
  const health = problems.length > 0 ? 'unhealthy' : 'healthy';
  return { server: cluster.server, namespace, health, version, controllers, source, root, problems, ...workloads };
}

async function absentStatus(cluster: ClusterReader, namespace: string): Promise<ClusterStatus> {
  const others = await fluxInstances(cluster);
  const hint = others.length > 0 ? ` Flux runs in: ${others.join(', ')}.` : '';
  const problems = [`There is no Flux in the namespace ${namespace}.${hint}`];
  return { server: cluster.server, namespace, health: 'absent', controllers: [], problems, ...noWorkloads };
}

async function controllerStatus(cluster: ClusterReader, controller: KubeObject): Promise<ControllerStatus> {
  const image = textAt(containerOf(controller), 'image');
  const part = { ...partOf(controller), image };
  const trouble = part.ready || isStopped(controller) ? undefined : await podTrouble(cluster, controller);
  return trouble ? { ...part, message: `${part.message} ${trouble.text}` } : part;
}

/** The controllers that are absent, though every install needs them, or the root or a direct install has applied them. */
function missingControllers({ controllers, home, namespace }: Instance, root: KubeObject | undefined): Part[] {
  const present = new Set(controllers.flatMap((each) => [each.metadata.name, labelOf(each, 'component')]));
  const isController = ({ metadata }: ObjectRef): boolean =>
    allComponents.some((name) => metadata.name === name || metadata.name.startsWith(`${name}-`));
  const applied = [...(root ? inventoryEntries(root).map(refOfEntry) : []), ...(recordIn(home)?.objects ?? [])];
  const required = allComponents
    .filter(isRequiredComponent)
    .map((name) => ({ ...deployments, metadata: { name, namespace } }));
  return distinctObjects<ObjectRef>([...required, ...applied])
    .filter((ref) => isKind(ref, deployments) && ref.metadata.namespace === namespace && isController(ref))
    .filter((ref) => !present.has(ref.metadata.name))
    .map(missing);
}

async function sourceStatus(cluster: ClusterReader, ref: ObjectRef): Promise<SourceStatus> {
  const source = await getServed(cluster, ref);
  if (!source) return { ...missing(ref), suspended: false };
  return {
    ...partOf(source),
    url: withoutLogins(urlOf(source)),
    gitRef: isKind(source, gitRepositories) ? refOf(source) : undefined,
    revision: textAt(source, 'status', 'artifact', 'revision'),
    suspended: isSuspended(source),
  };
}

function rootStatus(root: KubeObject): RootStatus {
  const held = isSuspendedByUs(root);
  return {
    ...partOf(root),
    ...(held && {
      ready: false,
      message: 'An unfinished run holds it suspended. Bootstrap again to finish the change.',
    }),
    path: `./${pathOf(root)}`,
    revision: textAt(root, 'status', 'lastAppliedRevision'),
    suspended: isSuspendedByUser(root),
    held,
  };
}

function partOf(object: KubeObject): Part {
  const { state, message } = healthOf(object);
  return { ref: object, ready: state === 'ready', message: withoutLogins(message) };
}

function missing(ref: ObjectRef): Part {
  return { ref, ready: false, message: 'It does not exist.' };
}
