import { isDeepStrictEqual } from 'node:util';
import type { Difference } from '../../cluster/compare.js';
import { allDeletions } from '../../flux/consent.js';
import { distinctObjects, isSource, namespaceRef } from '../../flux/objects.js';
import { describeOrigin, sameOrigin } from '../../flux/source/origin.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { isDirect } from '../model/annotations.js';
import type { Facts, Live, Probe } from '../model/facts.js';
import { unprobed } from '../model/facts.js';
import { fluxManager, hasFluxOwnedFields } from '../model/managers.js';
import { labelOf } from '../model/parts.js';
import { isProtectedByUs } from '../model/protection.js';
import {
  annotationsOf,
  droppedObjects,
  type InstallRecord,
  recordManager,
  recordOf,
  settingsRef,
} from '../model/record.js';
import { withoutDroppedKeys } from '../model/secret.js';
import type { Plan, Step, StepOf } from '../model/step.js';
import { markStep } from '../model/step.js';
import { strayFieldPatch } from '../model/stray-fields.js';
import { consumersOf } from '../plan/hand-over.js';
import { missingDrift, unprotect } from '../plan/objects.js';
import { planSteps } from '../plan/plan.js';
import { writeSecrets } from '../plan/secrets.js';
import type { DirectFacts } from './observe.js';
import { syncSecrets } from './observe.js';

/** A direct install has no root that applies it, so its plan also prunes, and repairs every edit. */
export function planDirect(facts: DirectFacts, probe: Probe = unprobed): Plan {
  const { spec, install, live } = facts;
  const logins = syncSecrets(spec, install.source?.metadata.namespace).map((each) => withoutDroppedKeys(each, live));
  const deleted = allDeletions(probe.forecast).map(({ object }) => object);
  return planSteps(facts, probe, {
    isRevised: recordOf(facts)?.digest !== install.digest,
    driftOf: (wanted, differing) => directDrift(wanted, facts, differing),
    login: { after: writeSecrets(logins, live) },
    record: planRecord(facts),
    afterApplying: (objects, applies) => [
      ...takeFieldOwnership(live, objects, applies),
      ...objects.filter((object) => object === install.source).flatMap((source) => dropStrayRefs(source, live)),
    ],
    // Flux prunes nothing that a direct install has applied, so it needs no protection. A former bootstrap's may be left.
    protection: () => ({ before: deleted.filter(isProtectedByUs).map(unprotect) }),
  });
}

/** `opening` precedes the applies, so that a run which dies among them leaves no object unrecorded. */
function planRecord(facts: Facts): Record<'opening' | 'closing', Step[]> {
  const { spec, install } = facts;
  const found = recordOf(facts);
  const ref = namespaceRef(spec.install.namespace);
  const update = (from: InstallRecord | undefined, to: InstallRecord, drift: string[] = []): Step[] =>
    from && isDeepStrictEqual(annotationsOf(from), annotationsOf(to))
      ? []
      : [{ ...markStep(ref, recordManager, annotationsOf(to), 'records what is applied'), drift }];
  const during = { objects: distinctObjects([...(found?.objects ?? []), ...install.objects]), digest: found?.digest };
  const stillRead = droppedObjects(facts).filter((each) => isSource(each) && consumersOf(each, facts).length > 0);
  return {
    opening: update(found, during, found ? [] : [`${describeObject(ref)} has no record of the install`]),
    closing: update(during, { objects: [...install.objects, ...stillRead], digest: install.digest }),
  };
}

/** An empty apply in kustomize-controller's name gives up its fields, and removes those that we do not want. */
function takeFieldOwnership(live: Live, objects: readonly KubeObject[], applies: readonly StepOf<'apply'>[]): Step[] {
  // Skip a CRD whose direct marks another instance's root has removed, since that root would only apply it again.
  const isMarked = (ref: KubeObject): boolean =>
    isDirect(live.find(ref) ?? ref) || applies.some((step) => step.ref === ref);
  return objects
    .filter((ref) => hasFluxOwnedFields(live.find(ref)) && isMarked(ref))
    .map((ref) => markStep(ref, fluxManager, {}, 'is no longer applied from Git'));
}

/** A direct install has no root that would remove a tag or a commit which somebody else set. */
function dropStrayRefs(source: KubeObject, live: Live): Step[] {
  const found = live.find(source);
  if (!found || sameOrigin(found, source)) return [];
  const patch = strayFieldPatch(source, found, 'ref');
  const drift = [`${describeObject(source)} follows ${describeOrigin(found)}, not ${describeOrigin(source)}`];
  return patch ? [{ do: 'patch', ref: source, patch, drift }] : [];
}

/** Nothing reverts an edit to a direct install, so every edit counts as drift. */
function directDrift(wanted: KubeObject, { spec, live }: Facts, differing: readonly Difference[]): string[] {
  const found = live.find(wanted);
  if (!found) return [missingDrift(wanted, live.terminating)];
  // A refresh may pass the same options in another form than the run did, so their ConfigMap is no drift.
  if (objectId(wanted) === objectId(settingsRef(spec.install.namespace))) return [];
  if (!isDirect(found)) return ['Flux is not yet managed by this install'];
  const [version, wantedVersion] = [labelOf(found, 'version'), labelOf(wanted, 'version')];
  if (version && version !== wantedVersion) return [`Flux is at ${version}, not ${wantedVersion}`];
  const paths = differing.map(({ path }) => path);
  return [`${describeObject(wanted)} differs in ${firstNames(paths, 3)}`];
}
