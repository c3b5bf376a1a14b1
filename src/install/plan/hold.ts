import { dependenciesOf, inLevels, readersOf, sourcesReadBy, withParents } from '../../flux/graph.js';
import {
  artifactGenerators,
  crds,
  externalArtifacts,
  inventoryEntries,
  isApplier,
  isKind,
  isSource,
  isSuspended,
  isTerminating,
  kindOfCrd,
  parentRefOf,
  refOfEntry,
  treeUnder,
} from '../../flux/objects.js';
import { textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import {
  asResumed,
  holdReasonOf,
  inputsMark,
  isDirect,
  isMidChange,
  isSuspendedByUs,
  isSuspendedByUser,
  workloadReason,
} from '../model/annotations.js';
import { togglesMultitenant } from '../model/controller-flags.js';
import { droppedVersions, dropsStorage } from '../model/definitions.js';
import type { Facts, Live } from '../model/facts.js';
import { allInputs, changesFiles, changingInputs, liveInputs } from '../model/inputs.js';
import type { Install } from '../model/install.js';
import { isSynced } from '../model/install.js';
import type { Step } from '../model/step.js';
import { only } from '../model/step.js';

/**
 * A change of several inputs must reach Flux as one, and nothing may be applied between the last forecast and the change.
 * So whatever reads those inputs is suspended before that forecast, and resumed once all of them are in place.
 */

export interface Hold {
  readonly roots: readonly KubeObject[];
  /** Other Kustomizations and HelmReleases. Each level has applied those of the next. */
  readonly workloads: readonly (readonly KubeObject[])[];
  /** Whether the source must fetch before anything is resumed. */
  readonly awaitsSource: boolean;
}

export function holdOf(facts: Facts, commits: boolean): Hold {
  const { install, live, related } = facts;
  const all = [...live.roots, ...related];
  const readers = readersOf(changingInputs(facts), all).filter(isApplier);
  // Hold the parents too: a running parent skips a child that we hold, and would never update or prune it.
  const needed = withParents(readers, all);
  const left = live.roots.some(isMidChange) ? leftSuspended(facts) : [];
  const workloads = [...new Set([...needed, ...left])].filter(
    (each) => !live.roots.includes(each) && !isSuspendedByUser(each) && !isTerminating(each),
  );
  const handedOver = rootsToHandOver(install, live);
  const holdsAll = readers.length > 0 || live.roots.some(isMidChange);
  const roots = holdsAll ? live.roots : handedOver;
  return {
    roots,
    workloads: roots.length > 0 ? inLevels(workloads, (each) => [parentRefOf(each)]) : [],
    awaitsSource: handedOver.length > 0 || commits,
  };
}

/**
 * The live roots to suspend during this change. A root that is being renamed would prune itself and its workloads. A
 * root whose source, path or API versions change would revert them from the old files that it still has.
 */
export function rootsToHandOver(install: Install, live: Live): readonly KubeObject[] {
  if (!isSynced(install)) return live.roots;
  const definitions = install.objects.filter((object) => isKind(object, crds));
  const dropped = definitions.flatMap((object) =>
    droppedVersions(object, live.find(object)).map(
      (version) => `${textAt(object, 'spec', 'group')}/${version} ${kindOfCrd(object).kind}`,
    ),
  );
  const appliesDropped = (root: KubeObject): boolean =>
    inventoryEntries(root)
      .map(refOfEntry)
      .some(({ apiVersion, kind }) => dropped.includes(`${apiVersion} ${kind}`));
  const isAffected = (root: KubeObject): boolean =>
    holdReasonOf(root) === 'true' ||
    isDirect(root) !== isDirect(install.root) ||
    appliesDropped(root) ||
    // With the new flags and the old service account, or the reverse, the root would lack the rights to fix itself.
    togglesMultitenant(install.controllers, live.controllers);
  const changesStorage = definitions.some((object) => dropsStorage(object, live.find(object)));
  const isRenamed = live.formerRoots.length > 0;
  return isRenamed || changesFiles(install, live) || changesStorage || live.roots.some(isAffected) ? live.roots : [];
}

/** Empty once all is held. The roots come first, since they tell a later run that there is something to resume. */
export function planHold(facts: Facts, { roots, workloads, awaitsSource }: Hold): Step[] {
  const reason = awaitsSource ? 'true' : 'variables';
  const isChanging = changingInputs(facts).length > 0;
  const holdRoot = (ref: KubeObject): Step[] => {
    const recorded = isSuspended(ref) ? ref.metadata.annotations?.[inputsMark] : undefined;
    const inputs = recorded ?? liveInputs(facts, ref);
    const lacksMark = isChanging && recorded === undefined;
    if (isSuspendedByUser(ref)) return lacksMark ? [markInputs(ref, inputs)] : [];
    const isHeld = isSuspended(ref) && !lacksMark && ['true', reason].includes(holdReasonOf(ref) ?? '');
    return isHeld ? [] : [{ do: 'suspend', ref, reason, inputs }];
  };
  const holdWorkloads = (level: readonly KubeObject[], depth: number): Step[] =>
    level
      .filter((ref) => !isSuspended(ref))
      .map((ref) => ({ do: 'suspend', ref, reason: workloadReason(ref), depth: depth + 1 }));
  const steps = [...roots.flatMap(holdRoot), ...workloads.flatMap(holdWorkloads)];
  const suspended = only('suspend', steps).map(({ ref }) => ref);
  return suspended.length > 0 ? [...steps, { do: 'await-syncs', suspended }] : steps;
}

/** Children are resumed before their parents, which would otherwise skip them. Dependencies come first too. */
export function resumeWorkloads({ workloads }: Hold): Step[] {
  return workloads
    .flatMap((level) => inLevels(level, dependenciesOf).reverse())
    .flatMap((level, depth) => level.map((ref): Step => ({ do: 'resume', ref: asResumed(ref), depth })))
    .reverse();
}

/** Brings the new files to the charts and artifacts that lie between a source and what we hold. */
export function refreshRelays({ related, install }: Facts, { workloads }: Hold): Step[] {
  const readers = install.source && workloads.length > 0 ? readersOf([install.source], related) : [];
  const relays = readers.filter((each) => isSource(each) || isKind(each, artifactGenerators));
  return inLevels(relays, sourcesReadBy).flatMap((level, depth) =>
    // An ExternalArtifact has no controller of its own.
    level.flatMap((ref): Step[] =>
      isKind(ref, externalArtifacts) || isSuspended(ref) ? [] : [{ do: 'refresh', ref, depth }],
    ),
  );
}

/** A root that the user has suspended stays so, and gets only the mark. */
export function markInputs(ref: KubeObject, inputs: string | null): Step {
  const why = inputs ? 'records what it last synced' : 'no longer records what it last synced';
  return { do: 'patch', ref, patch: { metadata: { annotations: { [inputsMark]: inputs } } }, why };
}

/** What an unfinished run has left suspended. Another Flux on the cluster may have suspensions of its own. */
function leftSuspended(facts: Facts): KubeObject[] {
  const { live, related } = facts;
  const tree = treeUnder(live.roots, related);
  const ours = [...related.filter((each) => tree.has(objectId(each))), ...readersOf(allInputs(facts), related)];
  return withParents(ours, related).filter(isSuspendedByUs);
}
