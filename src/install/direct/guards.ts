import { isAllowed } from '../../flux/consent.js';
import { inventoryOf, isDataKind, isKind, kustomizations, pathOf } from '../../flux/objects.js';
import { describeOrigin, sameLocation, sameOrigin } from '../../flux/source/origin.js';
import { sourceOfSync } from '../../manifests/sync.js';
import type { DirectSpec, ManifestsSpec } from '../../spec/direct.js';
import { componentsFile, syncFile } from '../../spec/flux.js';
import { patternOf } from '../../spec/object-patterns.js';
import { cleanPath } from '../../spec/repository-path.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { firstLines, firstNames } from '../../support/wording.js';
import { consentOf, guardDeletions } from '../guards/deletions.js';
import { guardPlan } from '../guards/guards.js';
import { guardChangeOver, guardFluxUnchanged, guardPath, guardTakeover } from '../guards/owner.js';
import { guardFormerSource } from '../guards/sync.js';
import { isDirect } from '../model/annotations.js';
import type { Facts, Probe } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal, unlessForced, warning } from '../model/finding.js';
import { isBootstrapped } from '../model/managers.js';
import type { PriorRun } from '../model/prior.js';
import { recordOf } from '../model/record.js';
import type { Removal } from '../model/removal.js';
import type { Plan } from '../model/step.js';
import { only, stepsOf } from '../model/step.js';
import type { DirectFacts } from './observe.js';

const maxListed = 15;
const standingConsent =
  'If you deploy by changing the ref, keep */*/* in `allowPrune`. That allows all but the deletion of data.';
const deleteFiles = `delete ${componentsFile}, ${syncFile} and the kustomization that lists them`;

export function guardDirect(facts: DirectFacts, plan: Plan, probe: Probe, prior: PriorRun): Iterable<Finding> {
  return guardPlan(facts, plan, probe, [
    ...(changesOver(facts) ? guardChangeOver('bootstrap', facts, prior, 'converge') : []),
    ...guardTakeover(facts),
    ...(changesOver(facts) ? guardFluxUnchanged(facts, 'patches') : []),
    ...guardRecreated(facts, probe),
    ...guardOwnDeletions(facts, plan),
    ...guardDeletions(probe.forecast, { ...consentOf(facts), advice: changesRef(facts) ? standingConsent : undefined }),
    ...guardFormerSource(facts, 'Change their sourceRef. A later run removes the old source, once nothing reads it.'),
    ...guardLeftovers(facts),
  ]);
}

/** Refuses to destroy a Flux that is not this direct install. */
export function* guardDirectRemoval(
  spec: DirectSpec,
  removal: Removal,
  server: string,
  prior: PriorRun,
): Iterable<Finding> {
  if (isBootstrapped(removal.controllers, removal.roots))
    yield* guardChangeOver('bootstrap', { spec, server }, prior, 'destroy');
  // After a failed update, the cluster may sync a source that the owner's state does not have.
  if (removal.owner !== undefined && removal.owner === prior.owner) return;
  if (!spec.anySource) yield* guardSyncedSource(spec, removal, server);
  else if (spec.anySource.path !== undefined) yield* guardPath(removal.roots, cleanPath(spec.anySource.path), server);
}

function changesRef({ install: { source }, live }: Facts): boolean {
  const found = source && live.find(source);
  return source !== undefined && found !== undefined && sameLocation(found, source) && !sameOrigin(found, source);
}

/** Leaving an option out removes Flux's own objects, but never the root or data. */
function* guardOwnDeletions({ spec, install, live }: Facts, plan: Plan): Iterable<Finding> {
  const isRefused = (object: KubeObject): boolean => !isAllowed(spec.install.allowPrune, { object, holdsData: true });
  for (const root of install.root ? [] : live.roots.filter(isRefused)) {
    yield refusal({
      summary: `Without \`sync\`, ${describeObject(root)} would be deleted, and the cluster would sync nothing`,
      remedy: `Repeat all the options of the install; the ConfigMap fluxstrap-settings has them. To stop syncing, add ${patternOf(root)} to \`allowPrune\`.`,
      field: 'sync',
    });
  }
  for (const { ref } of only('delete', stepsOf(plan)).filter(({ ref }) => isDataKind(ref) && isRefused(ref))) {
    const remedy = `Keep it in the manifests, or add ${patternOf(ref)} to \`allowPrune\`.`;
    yield refusal({ summary: `${describeObject(ref)} holds data, and would be deleted`, remedy, field: 'allowPrune' });
  }
}

function changesOver({ live }: Facts): boolean {
  return isBootstrapped(live.controllers, live.roots);
}

/** A former root that came back would claim the workloads, and prune them all once its manifest is deleted. */
function* guardRecreated({ spec }: Facts, { recreated = [] }: Probe): Iterable<Finding> {
  if (recreated.length === 0) return;
  const lines = recreated.map(({ object, applier }) => `${describeObject(object)}, by ${describeObject(applier)}`);
  const explanation = {
    summary: 'Flux would bring back what this change deletes',
    detail: firstLines(lines, maxListed),
  };
  const remedy = `Their manifests are still synced. Run without this change, then ${deleteFiles}, and make the change once Flux has synced that.`;
  const force = spec.install.force && !recreated.some(({ object }) => isKind(object, kustomizations));
  yield unlessForced({ force }, { ...explanation, remedy });
}

/** Warns of controllers and files that a direct install leaves as they are. */
function* guardLeftovers(facts: Facts): Iterable<Finding> {
  const { install, live } = facts;
  const known = new Set([...install.controllers, ...(recordOf(facts)?.objects ?? [])].map(objectId));
  const unlisted = live.controllers.filter((each) => !known.has(objectId(each)) && !isDirect(each));
  if (unlisted.length > 0) {
    yield warning({
      summary: `${firstNames(unlisted.map(describeObject), 3)} is not in \`components\`, and is left as it is`,
      remedy: 'Add it, so that it is upgraded with the rest. From then on, leaving it out removes it.',
    });
  }
  const root = install.root && live.find(install.root);
  if (!root || !changesOver(facts) || !inventoryOf(root).some((id) => known.has(id))) return;
  yield warning({
    summary: "Flux's own manifests in Git no longer have any effect",
    remedy: `Once this run has ended, ${deleteFiles}. Keep any other manifest of that folder in the build, or Flux prunes it.`,
  });
}

/** Checks the source's address and the path. The ref may well have moved on. */
export function* guardSyncedSource(
  { install, sync }: ManifestsSpec,
  { roots, sources }: Removal,
  server: string,
): Iterable<Finding> {
  const [root] = roots;
  const wanted = sync && sourceOfSync(install, sync);
  const isOurs =
    wanted &&
    // An install that died may have made the root, and not yet its source.
    (sources.length === 0 || sources.some((each) => sameLocation(each, wanted))) &&
    roots.some((each) => pathOf(each) === install.syncFolder);
  if (!root || isOurs) return;
  yield unlessForced(install, {
    summary: `The Flux on ${server} syncs ./${pathOf(root)}${sources[0] ? ` from ${describeOrigin(sources[0])}` : ''}`,
    remedy: 'Check that this is the right cluster. If it is, set `sync` to what it syncs.',
  });
}
