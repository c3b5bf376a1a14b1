import type { Right } from '../../cluster/client.js';
import { crds, isKind, kindOfCrd, secretRef } from '../../flux/objects.js';
import { askedAmong } from '../../flux/readers.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { resumePatch, suspendPatch } from '../model/annotations.js';
import type { ClusterRead } from '../model/connections.js';
import { syncObjectsOf } from '../model/install.js';
import type { Batch, HealthCheck, Step, StepOf } from '../model/step.js';
import { awaitPods, checkContents } from '../wait/deletion.js';
import { awaitHealth } from '../wait/health.js';
import { awaitSyncsEnded } from '../wait/suspension.js';
import { setApproval, withdrawApprovals } from './approve.js';
import type { StepContext, StepResult, Write } from './context.js';
import { dropFluxFinalizer, listObjectsOf, suspendForDeletion } from './finalizers.js';
import { finishDeletion } from './finish-deletion.js';
import { changeHost, checkKeyRights, showKey, writeAtHost } from './host.js';
import { installRelease } from './install-release.js';
import { migrate } from './migrate.js';
import { applyObjects, deleteObject, mark, stopControllers, writeSecret } from './objects.js';
import { refreshObject, requestReconcile } from './request.js';
import { rightsOn, rightsOnObjectsOf, rightsToWait, rightsToWrite } from './rights.js';
import { confirmOrRestoreLogin, fetchWantedSource, syncUntilHealthy } from './sync.js';

/** Every kind of step: how it runs, the rights that it needs, and how it is reported. */

type Outcome = Promise<StepResult> | Promise<void>;

interface Traits<Name extends Step['do']> {
  /** Whether neighbouring steps of this kind run as one batch. */
  together?(a: StepOf<Name>, b: StepOf<Name>): boolean;
  /** Whether it spends most of its time waiting, and so takes no slot. */
  readonly isSlow?: true;
  /** Skips the step if it ran already. A new plan repeats it, because its target was observed only once. */
  readonly runsOnce?: true;
  /** The rights that the Kubernetes user needs for it. */
  rights(step: StepOf<Name>): Right[];
  /** Completes the object's name in a dry run. */
  readonly why?: string;
}

export type StepKind<Name extends Step['do']> = Traits<Name> &
  (
    | {
        run(context: StepContext, steps: Batch<Name>): Outcome;
        writes(step: StepOf<Name>): Write[];
        /** Set if the step leaves the objects and the Git host as they were, as a request to sync does. */
        readonly changesNothing?: true;
      }
    /** A wait gets no means to write. */
    | { wait(reader: ClusterRead, step: StepOf<Name>): Outcome }
  );

const atSameDepth = (a: Step, b: Step): boolean => a.depth === b.depth;
const always = (): boolean => true;
const refsOf = (steps: readonly { ref: KubeObject }[]): KubeObject[] => steps.map(({ ref }) => ref);
const none = (): never[] => [];
const canPatch = ({ ref }: { ref: ObjectRef }): Right[] => rightsOn(ref, 'patch');
const reportedAs =
  (action: string) =>
  ({ ref }: { ref: ObjectRef }): Write[] => [{ action, object: describeObject(ref) }];
const createOrUpdate = (step: StepOf<'apply' | 'write-secret'>): Write[] =>
  reportedAs(step.live ? 'update' : 'create')(step);
const reconciling = (refs: readonly ObjectRef[]): Write[] => refs.flatMap((ref) => reportedAs('reconcile')({ ref }));
const canWatch = ({ install }: HealthCheck): Right[] =>
  [...install.controllers, ...syncObjectsOf(install)].flatMap(rightsToWait);
const each =
  <Item>(run: (context: StepContext, step: Item) => Promise<unknown>) =>
  async (context: StepContext, steps: readonly Item[]): Promise<void> =>
    void (await Promise.all(steps.map((step) => run(context, step))));

const stepKinds: { readonly [Name in Step['do']]: StepKind<Name> } = {
  apply: {
    run: ({ cluster }, steps) => applyObjects(cluster, steps),
    together: atSameDepth,
    rights: ({ ref, live }) => [
      ...rightsToWrite(ref, live !== undefined),
      ...(isKind(ref, crds) ? rightsToWait(ref) : []),
    ],
    writes: createOrUpdate,
  },
  'install-release': {
    run: (context, [step]) => installRelease(context, step),
    isSlow: true,
    rights: ({ release }) => rightsOn(secretRef('', release.storageNamespace), 'list', 'create', 'delete'),
    writes: reportedAs('install'),
    why: 'is installed with helm, since Flux needs it to start',
  },
  'write-secret': {
    run: each((context, { secret }) => writeSecret(context, secret)),
    together: always,
    rights: ({ ref, live }) => rightsToWrite(ref, live !== undefined),
    writes: createOrUpdate,
  },
  patch: {
    run: each(({ cluster }, { ref, patch }) => cluster.patch(ref, patch)),
    rights: canPatch,
    writes: reportedAs('update'),
  },
  mark: {
    run: each(({ cluster }, step) => mark(cluster, step)),
    together: always,
    rights: canPatch,
    writes: reportedAs('mark'),
  },
  approve: {
    run: each(({ cluster }, step) => setApproval(cluster, step.ref, step.approval)),
    together: always,
    rights: canPatch,
    writes: reportedAs('approve'),
    why: 'is approved, so that the deletion guard lets the change through',
  },
  'withdraw-approvals': {
    run: each(({ cluster }, step) => withdrawApprovals(cluster, step)),
    rights: ({ ref, approved }) => [ref, ...approved].flatMap((each) => rightsOn(each, 'patch')),
    writes: (step) => [...step.approved.flatMap((ref) => reportedAs('approve')({ ref })), ...reportedAs('mark')(step)],
    why: 'loses its mark, once the approvals for the deletion guard are withdrawn',
  },
  suspend: {
    run: each(({ cluster }, { ref, reason, inputs }) => cluster.patch(ref, suspendPatch(reason, inputs))),
    together: atSameDepth,
    rights: canPatch,
    writes: reportedAs('suspend'),
    why: 'is suspended until the whole change is in place',
  },
  resume: {
    run: each(({ cluster }, { ref }) => cluster.patch(ref, resumePatch(ref))),
    together: atSameDepth,
    rights: canPatch,
    writes: reportedAs('resume'),
    why: 'is resumed',
  },
  migrate: {
    run: each((context, { ref }) => migrate(context, ref)),
    together: always,
    rights: ({ ref }) => rightsOnObjectsOf(ref),
    writes: reportedAs('migrate'),
    why: 'has its stored objects migrated',
  },
  delete: {
    run: each(({ cluster }, step) => deleteObject(cluster, step)),
    // Plans rely on the order between a Flux object that is deleted alone and the plain deletions around it.
    together: (a, b) => a.alone === b.alone && atSameDepth(a, b),
    rights: (step) => [...rightsOn(step.ref, 'delete'), ...(step.alone ? canPatch(step) : [])],
    writes: reportedAs('delete'),
  },
  'stop-controller': {
    run: (context, steps) => stopControllers(context, refsOf(steps), steps[0]),
    together: always,
    rights: ({ ref }) => rightsOn(ref, 'delete'),
    writes: reportedAs('delete'),
  },
  'drop-finalizers': {
    run: each(async ({ cluster }, { ref }) =>
      Promise.all((await listObjectsOf(cluster, ref)).map((object) => dropFluxFinalizer(cluster, object))),
    ),
    together: always,
    rights: ({ ref }) => rightsOnObjectsOf(ref),
    writes: reportedAs('drop-finalizers'),
  },
  'delete-objects': {
    run: each(({ cluster }, { ref, namespace }) => suspendForDeletion(cluster, kindOfCrd(ref), namespace)),
    rights: ({ ref, namespace }) => rightsOnObjectsOf(ref, namespace),
    writes: reportedAs('delete-objects'),
  },
  'finish-deletion': {
    run: finishDeletion,
    together: always,
    isSlow: true,
    rights: ({ ref }) => rightsOn(ref, 'list', 'watch'),
    writes: reportedAs('finish-deletion'),
    changesNothing: true,
  },
  reconcile: {
    run: each(({ cluster }, { ref }) => requestReconcile(cluster, ref)),
    rights: canPatch,
    writes: reportedAs('reconcile'),
    changesNothing: true,
  },
  refresh: {
    run: each((context, { ref }) => refreshObject(context, ref)),
    together: atSameDepth,
    isSlow: true,
    rights: ({ ref }) => rightsOn(ref, 'patch', 'list', 'watch'),
    writes: reportedAs('reconcile'),
    changesNothing: true,
  },
  'confirm-login': {
    run: (context, [step]) => confirmOrRestoreLogin(context, step),
    isSlow: true,
    rights: ({ ref }) => rightsOn(ref, 'patch', 'list', 'watch'),
    writes: reportedAs('reconcile'),
    changesNothing: true,
  },
  'check-contents': { wait: checkContents, rights: none },
  'fetch-source': {
    run: (context, [{ install }]) => fetchWantedSource(context, install),
    isSlow: true,
    rights: ({ install }) => rightsOn(install.source, 'patch', 'list', 'watch'),
    writes: ({ install }) => reconciling([install.source]),
    changesNothing: true,
  },
  sync: {
    run: (context, [check]) => syncUntilHealthy(context, check),
    isSlow: true,
    rights: (check) => [...syncObjectsOf(check.install).flatMap((ref) => canPatch({ ref })), ...canWatch(check)],
    writes: ({ install, readers }) => reconciling([...syncObjectsOf(install), ...askedAmong(readers)]),
    changesNothing: true,
  },
  'await-health': {
    wait: async (reader, check) => ({ healthy: await awaitHealth(reader, check) }),
    isSlow: true,
    rights: canWatch,
  },
  'await-pods': { wait: (reader, step) => awaitPods(reader, [], step), isSlow: true, rights: none },
  'await-syncs': {
    wait: (reader, { suspended }) => awaitSyncsEnded(reader, suspended),
    isSlow: true,
    rights: none,
  },
  host: {
    run: (context, [step]) => changeHost(context, step),
    runsOnce: true,
    rights: none,
    writes: ({ change }) => [writeAtHost(change)],
  },
  'check-key-rights': {
    run: ({ host }, [{ repository }]) => checkKeyRights(host, repository),
    runsOnce: true,
    rights: none,
    writes: none,
    changesNothing: true,
  },
  'show-key': { wait: ({ operation }, { key }) => showKey(operation, key), isSlow: true, runsOnce: true, rights: none },
};

export function kindOfStep<Name extends Step['do']>(step: StepOf<Name>): StepKind<Name> {
  return stepKinds[step.do as Name];
}

export function rightsFor(step: Step): Right[] {
  return kindOfStep(step).rights(step);
}

export function writesOfStep(step: Step): Write[] {
  const kind = kindOfStep(step);
  return 'writes' in kind ? kind.writes(step) : [];
}

export function isChange(step: Step): boolean {
  const kind = kindOfStep(step);
  return 'run' in kind && !kind.changesNothing;
}
