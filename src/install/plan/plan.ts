import { ownManager } from '../../cluster/ownership.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { createdElsewhere } from '../model/annotations.js';
import { droppedVersions } from '../model/definitions.js';
import type { Facts, Probe } from '../model/facts.js';
import { isHealthy } from '../model/health.js';
import { isSynced } from '../model/install.js';
import { foreignMarks, managedByOthers } from '../model/managers.js';
import { isFluxPart, labelOf } from '../model/parts.js';
import type { Plan, Step, StepOf } from '../model/step.js';
import { markStep, only, withProgress } from '../model/step.js';
import { isChange } from '../steps/table.js';
import { planApprovals } from './approvals.js';
import { planGuard } from './guard.js';
import { planHandOver } from './hand-over.js';
import { holdOf, planHold } from './hold.js';
import { confirmLogin } from './login.js';
import type { ApplyRules } from './objects.js';
import { finishDeletions, markOwner, planApplies } from './objects.js';
import { givenSecrets, writeSecrets } from './secrets.js';
import { deleteUnwanted } from './unwanted.js';

/** The parts of a plan in which a bootstrap and a direct install differ. */
export interface MethodSteps extends ApplyRules, Partial<Pick<Plan, 'setup' | 'commit'>> {
  /** Changes at the Git host, which come first. */
  readonly hosting?: readonly Step[];
  /** Gives the cluster the login for its source. */
  readonly login: Partial<Pick<Plan, 'before' | 'after' | 'cleanup'>>;
  /** Writes the record of a direct install, before the applies and after all else. */
  readonly record: Partial<Record<'opening' | 'closing', readonly Step[]>>;
  /** The steps that follow the applies of some objects. */
  afterApplying?(objects: readonly KubeObject[], applies: readonly StepOf<'apply'>[]): Step[];
  /** `isWriting` says whether the run changes anything else. */
  protection(isWriting: boolean): Partial<Pick<Plan, 'before' | 'after'>>;
}

/** Every step that closes the gap between the facts and the spec. */
export function planSteps(facts: Facts, probe: Probe, method: MethodSteps): Plan {
  const { spec, install, live } = facts;
  const { setup = [], hosting = [], commit, login, record } = method;
  const { applies, deferred } = planApplies(facts, probe, method);
  const hold = holdOf(facts, commit !== undefined);
  // In a hand-over, the root is applied only once its source has the new files.
  const isLate = (object: KubeObject): boolean => hold.roots.length > 0 && object === install.root;
  const namespaces = applies.filter(({ ref }) => ref.kind === 'Namespace');
  const applying = (objects: readonly KubeObject[]): Step[] => [
    ...applies.filter((step) => objects.includes(step.ref) && !namespaces.includes(step)),
    ...(method.afterApplying?.(objects, applies) ?? []),
  ];

  const writes = [
    ...namespaces.flatMap(markIfCreatedElsewhere),
    ...namespaces,
    ...(record.opening ?? []),
    // Before the Deployments, so that no helm-controller starts and finds a release half installed.
    ...(probe.firstSteps ?? []),
    // Before the Deployments, so that the first image pull and the first fetch have their credentials.
    ...(login.after ?? []),
    ...confirmLogin(facts, login.after ?? [], probe),
    ...writeSecrets(givenSecrets(facts), live),
    ...applying(install.objects.filter((object) => !isLate(object))),
    ...planTakeover(facts, commit !== undefined),
  ];
  const count = new Set([...applies, ...only('write-secret', writes)].map(({ ref }) => objectId(ref))).size;
  const messages = count > 0 ? { starting: `Applying ${count} objects`, done: `Applied ${count} objects` } : {};
  const migrating = applies.filter(({ ref, live: found }) => droppedVersions(ref, found).length > 0);
  const before = [...(login.before ?? []), ...migrating.map(migration)];
  const after = [
    ...withProgress(writes, messages),
    // Until its CRD is applied, Flux may write an object at the dropped version again.
    ...migrating.map(({ ref }): Step => ({ do: 'migrate', ref })),
    ...planHandOver(facts, hold, applying(install.objects.filter(isLate))),
    ...deleteUnwanted(facts),
    ...(record.closing ?? []),
  ];
  const affectsHealth = commit !== undefined || deferred.length > 0 || [...before, ...after].some(isChange);
  const marking = [...markOwner(facts, facts.owner), ...planGuard(facts)];
  const protection = method.protection(
    commit !== undefined || [...hosting, ...before, ...after, ...marking].some(isChange),
  );
  const { cleanup = [] } = login;
  const { granting, withdrawing } = planApprovals(facts, probe);
  return {
    setup: [...setup, ...finishDeletions(live.terminating, spec.install.namespace), ...planHold(facts, hold)],
    before: [...hosting, ...(protection.before ?? []), ...granting, ...before],
    commit,
    review: [],
    after: [...after, ...marking, ...(protection.after ?? [])],
    verify: [...planVerify(facts, probe, affectsHealth || withdrawing.length > 0, cleanup.length > 0), ...withdrawing],
    affectsHealth,
    cleanup,
    deferred,
  };
}

/** Must come before our first apply, after which the namespace looks like one of ours. */
function markIfCreatedElsewhere({ ref, live }: StepOf<'apply'>): Step[] {
  if (!live || isFluxPart(live) || live.metadata.annotations?.[createdElsewhere]) return [];
  const why = 'is marked as made elsewhere, so that a destroy spares it';
  return [markStep(ref, ownManager, { [createdElsewhere]: 'true' }, why)];
}

/**
 * Removes the marks of Helm or Flux Operator. With some of them, Flux would never apply the object from Git. The objects
 * that show the former manager come last, so that a run which dies here is refused, and repeats all of it.
 */
function planTakeover({ install, live }: Facts, isRevised: boolean): Step[] {
  const showing = managedByOthers(install, live);
  const steps = (showing.length > 0 || isRevised ? install.objects : []).flatMap((wanted): StepOf<'patch'>[] => {
    const ref = live.find(wanted);
    const metadata = ref && foreignMarks(wanted, ref, showing.includes(ref));
    if (!ref || !metadata) return [];
    return [
      {
        do: 'patch',
        ref,
        patch: { metadata },
        why: `is taken over from ${labelOf(ref, 'managedBy') ?? 'its former manager'}`,
      },
    ];
  });
  const isShowing = ({ ref }: StepOf<'patch'>): number => Number(showing.some((each) => each === ref));
  return steps.toSorted((a, b) => isShowing(a) - isShowing(b));
}

function migration({ ref }: StepOf<'apply'>): Step {
  const objects = `the objects of ${describeObject(ref)}`;
  return { do: 'migrate', ref, starting: `Migrating ${objects}`, done: `Migrated ${objects}` };
}

function planVerify(
  { spec, install, live }: Facts,
  { readers = [] }: Probe,
  changed: boolean,
  removesLogin: boolean,
): Step[] {
  const { healthCheck, waitFor = [] } = spec.install;
  // Sync objects that are created after our push can hold nothing older.
  const reconcile = isSynced(install) && (live.roots.length > 0 || live.find(install.source) !== undefined);
  if (healthCheck === 'skip' && removesLogin && isSynced(install))
    return [{ do: 'fetch-source', install, starting: 'Waiting for the new login to work' }];
  if (healthCheck === 'skip') return changed && reconcile ? [{ do: 'reconcile', ref: install.source }] : [];
  if (!changed && isHealthy(install, live) && waitFor.length === 0) return [];
  const starting = 'Waiting for Flux to become healthy';
  const check = { install, waitFor, readers, onlyWarns: healthCheck === 'warn', starting };
  return [{ do: reconcile || readers.length > 0 ? 'sync' : 'await-health', ...check }];
}
