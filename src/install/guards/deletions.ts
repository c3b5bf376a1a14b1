import type { Comparison, Deletion } from '../../flux/compare.js';
import { allDeletions, isAccepted, isAllowed, isUncertain, needsConsent } from '../../flux/consent.js';
import { describeDeleted, describeDeletion } from '../../flux/describe.js';
import { isDataKind } from '../../flux/objects.js';
import type { Loss } from '../../flux/prune.js';
import { describeSafeWay, safeWaysOf } from '../../flux/safe-ways.js';
import type { InstallSpec } from '../../spec/install.js';
import { matchesAny, patternOf } from '../../spec/object-patterns.js';
import { listAt } from '../../support/data.js';
import { explain } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { counted, firstLines, firstNames } from '../../support/wording.js';
import type { Facts } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal, unlessForced, warning } from '../model/finding.js';
import { liveSources } from '../model/inputs.js';
import { isFluxComponent } from '../model/parts.js';
import type { Teardown } from '../model/removal.js';
import { unlistedError } from '../model/removal.js';

const maxListed = 500;
const maxAtStake = 10;
const maxSafeWays = 5;
const forceIsNoConsent = '`force` does not allow a deletion; only `allowPrune` does.';

/** What the user has agreed to lose. */
export interface Consent extends Pick<InstallSpec, 'allowPrune' | 'force' | 'syncFolder'> {
  readonly root: ObjectRef | undefined;
  /** Whether an object is one that we generate from the options. */
  isGenerated(object: KubeObject): boolean;
  /** Whether it is from an extra file. */
  isExtra?(object: KubeObject): boolean;
  /** A further line for the remedy. */
  readonly advice?: string | undefined;
}

export function consentOf({ spec, install, live }: Facts, formerSource?: KubeObject): Consent {
  const sources = new Set([...(formerSource ? [formerSource] : []), ...liveSources(live)].map(objectId));
  const isGenerated = (object: KubeObject): boolean => isFluxComponent(object) || sources.has(objectId(object));
  return { ...spec.install, root: install.root, isGenerated };
}

/** Refuses a run after which Flux would delete anything that the user has not named, or taken out of the options. */
export function* guardDeletions(forecast: Comparison, consent: Consent): Iterable<Finding> {
  const { allowPrune, root, isGenerated, isExtra } = consent;
  const isRoot = (object: KubeObject): boolean => root !== undefined && objectId(object) === objectId(root);
  // Removing an object from the options is consent for that object alone. A CRD's contents still need their own.
  const wasConfigured = ({ object, cause, via, isShared, holdsData }: Deletion): boolean =>
    isRoot(cause) &&
    via === 'prune' &&
    (isGenerated(object) || (!isShared && !holdsData && isExtra?.(object) === true));
  const workloads = allDeletions(forecast).filter((each) => needsConsent(each) && !wasConfigured(each));
  const [first, ...others] = workloads.filter((each) => !isAllowed(allowPrune, each));
  if (first) yield refuseDeletions([first, ...others], forecast, consent);
  else if (workloads.length > 0) {
    yield warning({
      summary: `Flux will prune ${workloads.length} of the objects that ./${consent.syncFolder} leads to, as you allowed`,
      detail: listed(workloads),
    });
  }

  for (const obstacle of [...forecast.unknown, ...forecast.broken].filter(isUncertain)) {
    const { applier, reason, atStake } = obstacle;
    const names = atStake.toSorted((a, b) => Number(isDataKind(b)) - Number(isDataKind(a))).map(describeObject);
    const explanation = {
      summary: `Cannot forecast what ${describeObject(applier)} would prune after this change`,
      detail: lines(reason.summary, reason.detail, `At stake: ${firstNames(names, maxAtStake)}`),
    };
    const naming = `If you know that it loses nothing, add ${patternOf(applier)} to \`allowPrune\`.`;
    const remedy = lines(reason.remedy, naming, consent.force && forceIsNoConsent);
    yield isAccepted(allowPrune, obstacle)
      ? warning(explanation)
      : refusal({ ...explanation, remedy, field: 'allowPrune' });
  }

  for (const { applier, reason } of forecast.broken.filter((each) => !isUncertain(each))) {
    const explanation = {
      summary: `${describeObject(applier)} would stop syncing after this change`,
      detail: explain(reason),
    };
    yield isRoot(applier)
      ? unlessForced(consent, explanation)
      : warning({ ...explanation, remedy: 'What it has applied keeps running.' });
  }
}

function refuseDeletions(refused: readonly [Deletion, ...Deletion[]], forecast: Comparison, consent: Consent): Finding {
  const safeWays = safeWaysOf(forecast).slice(0, maxSafeWays).map(describeSafeWay);
  const isMatched = refused.some(({ object }) => matchesAny(consent.allowPrune, object));
  return refusal({
    summary: `Because of this change, Flux would prune ${refused.length} of the cluster's objects`,
    detail: listed(refused),
    remedy: lines(
      ...safeWays,
      `Check that this is the right cluster, and keep their manifests where Flux finds them. To let them go, name them in \`allowPrune\`, as in ${patternOf(refused[0].object)}.`,
      isMatched && 'A * in the kind does not cover an object that holds data. Name its kind.',
      consent.force && forceIsNoConsent,
      consent.advice,
    ),
    field: 'allowPrune',
  });
}

function listed(deletions: readonly Deletion[]): string {
  return firstLines(deletions.map(describeDeletion), maxListed);
}

function lines(...texts: readonly (string | false | undefined)[]): string {
  return texts.filter(Boolean).join('\n');
}

/** Refuses to delete workloads beyond those that a person confirmed, or that a Terraform plan showed. */
export function* guardConfirmed(
  teardown: Teardown | undefined,
  workloads: readonly string[],
  confirmed: readonly string[] | undefined,
): Iterable<Finding> {
  if (!teardown || !confirmed) return;
  // Controllers keep making owned objects, so those without data need not have been listed: their owners were.
  const isIncidental = (loss: Loss): boolean =>
    !needsConsent(loss) || (!loss.holdsData && listAt(loss.object.metadata, 'ownerReferences').length > 0);
  const seen = new Set([...confirmed, ...teardown.losses.filter(isIncidental).map(describeDeleted)]);
  const unseen = workloads.filter((name) => !seen.has(name));
  if (unseen.length > 0) yield unlistedError(unseen);
}

export function* guardKeptWorkloads(teardown: Teardown | undefined): Iterable<Finding> {
  if (!teardown?.kept.length) return;
  yield warning({
    summary: `${counted(teardown.kept.length, 'object')} of the workloads will stay, as Flux may not prune them`,
    detail: firstLines(teardown.kept.map(describeObject), 20),
    remedy: 'So do their namespaces and CRDs, and the Helm releases that hold those.',
  });
}
