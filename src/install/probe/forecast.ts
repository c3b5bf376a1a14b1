import type { Comparison } from '../../flux/compare.js';
import { compare, noDifference } from '../../flux/compare.js';
import { isUncertain } from '../../flux/consent.js';
import { hasStrictVariables } from '../../flux/kustomize/variables.js';
import { liveCluster, programRenderer } from '../../flux/live.js';
import {
  claims,
  crds,
  helmRecordPrefix,
  isConfig,
  isFluxInput,
  kustomizations,
  secretRef,
} from '../../flux/objects.js';
import type { Fetcher } from '../../flux/source/fetch.js';
import type { ClusterState, Sources, World } from '../../flux/world.js';
import { patched } from '../../manifests/edit.js';
import type { KubeObject } from '../../support/kube-object.js';
import { groupOf, objectId } from '../../support/kube-object.js';
import { asResumed, directMarks, inputsMark, isDirect, isMidChange, isSuspendedByUs } from '../model/annotations.js';
import type { ClusterRead } from '../model/connections.js';
import type { Facts } from '../model/facts.js';
import { isFirstInstall } from '../model/first-release.js';
import { liveInputs, wantedInputs } from '../model/inputs.js';
import type { Install } from '../model/install.js';
import { isSynced } from '../model/install.js';
import { runningVersion } from '../model/parts.js';
import { withoutOwnMarks } from '../model/protection.js';
import { afterWriting } from '../model/secret.js';
import type { Plan, Step } from '../model/step.js';
import { only, stepsOf } from '../model/step.js';

/** The user's manifests, as a probe gets at them. */
export interface UserManifests {
  /** The sources without the run, and with it. They are the same object if the run commits nothing. */
  readonly before: Sources;
  readonly after: Sources;
  readonly fetcher: Fetcher;
  /** What the manifests of Flux itself build to without the run, if they are in Git. */
  readonly former?: Install | undefined;
  /** The same with the run. */
  readonly committed?: Install | undefined;
  /** All that the root would apply after our commit. Undefined if that does not build. */
  readonly buildRoot?: () => Promise<readonly KubeObject[] | undefined>;
}

/** What Flux will delete because of a plan. The comparison is with the cluster without it, so a colleague's deletion is not ours. */
export async function forecastPlan(
  { cluster, operation }: ClusterRead,
  facts: Facts,
  plan: Plan,
  manifests: UserManifests,
  dataKinds: readonly string[],
): Promise<Comparison> {
  const { live } = facts;
  const state = withoutFirstInstalls(withoutHolds(liveCluster(cluster, live.find)), facts);
  const head = { ...worldAfter(state, facts, stepsOf(plan), manifests), dataKinds };
  const forecast = async (): Promise<Comparison> =>
    compare(await worldBefore(head, facts, manifests), head, programRenderer(operation));
  const hasKustomizations = live.find({ ...crds, metadata: { name: `kustomizations.${groupOf(kustomizations)}` } });
  const changesSync = plan.commit || head.applied?.length || live.roots.some(isMidChange);
  if ((hasKustomizations && changesSync) || head.deleted?.length) return forecast();
  if (!changesSync || !facts.install.root || !(await hasDataToTakeOver(state))) return noDifference;
  // Nothing syncs yet, so nothing can stop syncing.
  const { broken, ...rest } = await forecast();
  return { ...rest, broken: broken.filter(isUncertain) };
}

/** Flux's first sync upgrades the Helm releases that it finds, and may replace claims. Elsewhere it need not be rendered. */
async function hasDataToTakeOver(state: ClusterState): Promise<boolean> {
  const [secrets, found] = await Promise.all([secretRef('', undefined), claims].map(state.metadataOf));
  return found?.length !== 0 || secrets?.some(({ metadata }) => metadata.name.startsWith(helmRecordPrefix)) === true;
}

/** A release that `installFirst` has made holds Flux's own values, so its take-over needs no forecast. */
function withoutFirstInstalls(state: ClusterState, { spec }: Facts): ClusterState {
  if (!spec.install.installFirst?.length) return state;
  return {
    ...state,
    metadataOf: async (kind) => (await state.metadataOf(kind))?.filter((each) => !isFirstInstall(each)),
  };
}

/** The cluster and its sources once some steps have run. */
export function worldAfter(
  state: ClusterState,
  facts: Facts,
  steps: readonly Step[],
  { after, committed }: UserManifests,
): World {
  const { install } = facts;
  const secrets = only('write-secret', steps).map(({ secret, live }) => afterWriting(secret, live));
  const direct = new Set(install.objects.filter(isDirect).map(objectId));
  return {
    sources: after,
    cluster: state,
    prepared: (found) =>
      direct.has(objectId(found)) ? patched(found, { metadata: { annotations: directMarks } }) : withoutOwnMarks(found),
    hasStrictVariables: hasStrictVariables(facts.version, install.controllers) && runsStrict(facts),
    roots: install.root ? [install.root] : [],
    applied: [...only('apply', steps).map(({ ref }) => ref), ...secrets].filter(isFluxInput),
    deleted: only('delete', steps).map(({ ref }) => ref),
    knownBuilds: rootBuild(install, committed),
  };
}

/** The cluster without our suspensions, since the run ends by resuming those objects. */
export function withoutHolds(state: ClusterState): ClusterState {
  return {
    ...state,
    get: (ref) => state.get(ref).then((found) => found && asResumed(found)),
    list: async (kind) => (await state.list(kind)).map(asResumed),
  };
}

async function worldBefore(head: World, facts: Facts, { before, former, committed }: UserManifests): Promise<World> {
  const { install, live, related } = facts;
  const { cluster } = head;
  const world = {
    sources: before,
    cluster,
    hasStrictVariables: runsStrict(facts),
    roots: live.roots.map(asResumed),
    knownBuilds: rootBuild(install, former ?? committed),
  };
  const current = (install.root && live.find(install.root)) ?? live.formerRoots[0];
  if (!isSynced(install) || !current) return world;
  // The wanted root stands in for the one that it takes over from.
  const root = { ...install.root, spec: asResumed(current).spec };
  // If somebody has deleted the source, assume that it was as Git declares it.
  const deleted = former?.source && !(await cluster.get(former.source)) ? [former.source] : [];
  const lastSynced = current.metadata.annotations?.[inputsMark];
  if (lastSynced === undefined || lastSynced === liveInputs(facts, current))
    return { ...world, applied: [root, ...deleted] };

  // A run that did not finish has changed some inputs, and what it held has never synced them.
  if (lastSynced === wantedInputs(facts, install)) {
    const { path, sourceRef } = Object(install.root.spec);
    const restored = [...(head.applied ?? []).filter(isConfig), install.source];
    return { ...world, applied: [...restored, { ...root, spec: { ...Object(root.spec), path, sourceRef } }] };
  }
  const held = related.filter(isSuspendedByUs);
  return { ...world, applied: [root], unsynced: new Set([root, ...held].map(objectId)) };
}

function runsStrict({ live }: Facts): boolean {
  return hasStrictVariables(runningVersion(live.controllers), live.controllers);
}

function rootBuild({ root }: Install, fluxFolder: Install | undefined): World['knownBuilds'] {
  return new Map(root && fluxFolder ? [[objectId(root), fluxFolder.objects]] : []);
}
