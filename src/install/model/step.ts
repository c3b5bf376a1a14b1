import type { Approval } from '../../flux/guard/rules.js';
import type { Reader } from '../../flux/readers.js';
import type { Edit } from '../../git/types.js';
import type { DeployKey } from '../../hosts/deploy-keys.js';
import type { NewRepository } from '../../hosts/repositories.js';
import type { Role, Visibility } from '../../spec/hosting.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import type { GeneratedKey } from '../../support/operation.js';
import type { HoldReason } from './annotations.js';
import { isSuspendedByUs } from './annotations.js';
import type { FirstRelease } from './first-release.js';
import type { Install, SyncedInstall } from './install.js';
import type { WantedSecret } from './secret.js';

/** One write at the Git host. */
export type HostChange =
  | { readonly do: 'create-repository'; readonly name: string; readonly settings: NewRepository }
  | { readonly do: 'set-visibility'; readonly name: string; readonly visibility: Visibility }
  | { readonly do: 'grant-team'; readonly name: string; readonly role: Role; readonly repository: string }
  | {
      readonly do: 'add-deploy-key';
      readonly name: string;
      readonly key: string;
      readonly readOnly: boolean;
      /** Keys to remove first, on a host where titles are unique. They are restored if the new key is rejected. */
      readonly displaces?: readonly DeployKey[];
    }
  | { readonly do: 'remove-deploy-key' | 'remove-deploy-token'; readonly name: string; readonly id: string }
  /** A later step stores the token in `secret`. */
  | { readonly do: 'add-deploy-token'; readonly name: string; readonly secret: ObjectRef }
  | {
      readonly do: 'open-pull-request';
      readonly name: string;
      readonly base: string;
      readonly title: string;
      readonly body: string;
    }
  | { readonly do: 'close-pull-request'; readonly name: string; readonly base: string };

export interface HealthCheck {
  readonly install: Install;
  /** Patterns for the user's objects that must be ready too. */
  readonly waitFor: readonly string[];
  /** The user's objects that must act on the change. Only `sync` has any. */
  readonly readers: readonly Reader[];
  readonly onlyWarns: boolean;
}

type Action =
  | {
      readonly do: 'apply';
      readonly ref: KubeObject;
      readonly live?: KubeObject | undefined;
      readonly manager?: string;
      /** Set if the object has values from Secrets. It hides them in a text. */
      readonly mask?: ((text: string) => string) | undefined;
    }
  /** Installs the chart of the HelmRelease `ref`, in place of a Flux that cannot run yet. */
  | ({ readonly do: 'install-release'; readonly ref: ObjectRef } & FirstRelease)
  | {
      readonly do: 'write-secret';
      readonly ref: ObjectRef;
      readonly secret: WantedSecret;
      readonly live?: KubeObject | undefined;
    }
  | { readonly do: 'patch'; readonly ref: ObjectRef; readonly patch: object }
  /** Replaces all the annotations of one field manager. Flux's applies keep another manager's annotations. */
  | {
      readonly do: 'mark';
      readonly ref: ObjectRef;
      readonly manager: string;
      readonly annotations: Readonly<Record<string, string>>;
    }
  /** `resume` restores the `suspend` that its `ref` has. The `ref` of `migrate` is the wanted CRD. */
  | { readonly do: 'resume' | 'migrate'; readonly ref: KubeObject }
  /** Lets the deletion guard pass an object. Null withdraws that. */
  | { readonly do: 'approve'; readonly ref: ObjectRef; readonly approval: Approval | null }
  /** Once none of `approved` is left, it takes the mark off `ref`, which is Flux's namespace. */
  | {
      readonly do: 'withdraw-approvals';
      readonly ref: ObjectRef;
      readonly approved: readonly ObjectRef[];
      readonly keepsMark?: boolean;
    }
  /** Asks an object to reconcile, and waits until it has. */
  | { readonly do: 'refresh'; readonly ref: KubeObject }
  /** Asks a source to fetch with its new login. If that fails, the Secret's `keys` get their values from `former` back. */
  | {
      readonly do: 'confirm-login';
      readonly ref: KubeObject;
      readonly former: KubeObject;
      readonly keys: readonly string[];
    }
  /** Stops a teardown if these namespaces or CRDs have come to hold data that is not `listed`. */
  | { readonly do: 'check-contents'; readonly containers: readonly KubeObject[]; readonly listed: ReadonlySet<string> }
  | {
      readonly do: 'suspend';
      readonly ref: KubeObject;
      readonly reason: HoldReason;
      readonly inputs?: string;
    }
  /** `alone` suspends a Flux object first, so that Flux prunes nothing. `orphaned` also drops Flux's finalizers from it. */
  | { readonly do: 'delete'; readonly ref: KubeObject; readonly alone?: boolean; readonly orphaned?: boolean }
  /** Deletes a controller's Deployment, and waits until its pods have ended, and those of any controller in `namespace`. */
  | { readonly do: 'stop-controller'; readonly ref: KubeObject; readonly namespace?: string }
  /** Waits for the pods of controllers that an earlier run deleted: those of one component, or all. */
  | { readonly do: 'await-pods'; readonly namespace: string; readonly component?: string | undefined }
  /** Drops Flux's finalizers from a CRD's objects, which it lists once the controllers have stopped. */
  | { readonly do: 'drop-finalizers'; readonly ref: KubeObject }
  /** Suspends or deletes a CRD's objects in `namespace`, so that another Flux prunes nothing when that is deleted. */
  | { readonly do: 'delete-objects'; readonly ref: KubeObject; readonly namespace: string }
  /** Waits for a deletion, and removes Flux's finalizers if no controller is left in `namespace` to do so. */
  | {
      readonly do: 'finish-deletion';
      readonly ref: KubeObject;
      readonly namespace: string;
      readonly mayLinger?: boolean;
    }
  | { readonly do: 'reconcile'; readonly ref: ObjectRef }
  /** Waits until suspended Kustomizations and HelmReleases have ended the syncs that they had begun. */
  | { readonly do: 'await-syncs'; readonly suspended: readonly KubeObject[] }
  /** Asks the source to fetch, until it holds the wanted files. */
  | { readonly do: 'fetch-source'; readonly install: SyncedInstall }
  /** Asks the source, the root and then the readers to sync, until they have and Flux is healthy. */
  | ({ readonly do: 'sync' } & HealthCheck)
  | ({ readonly do: 'await-health' } & HealthCheck)
  /** `otherwise` runs in its place if the host rejects the change as invalid. */
  | { readonly do: 'host'; readonly change: HostChange; readonly otherwise?: readonly Step[] }
  /** Tests the right to change deploy keys, which a host reveals only by answering such a request. */
  | { readonly do: 'check-key-rights'; readonly repository: string }
  | { readonly do: 'show-key'; readonly key: GeneratedKey };

interface Remarks {
  /** Steps that apply, delete, suspend, resume or refresh run together only if this is equal. */
  readonly depth?: number;
  /** Completes the object's name in a dry run, where the action alone says too little. */
  readonly why?: string | undefined;
  /** The drift that this step repairs, for a refresh to report. */
  readonly drift?: readonly string[] | undefined;
  /** Progress messages. */
  readonly starting?: string | undefined;
  readonly done?: string | undefined;
}

export type Step = Action & Remarks;
export type StepOf<Name extends Step['do']> = Step & { readonly do: Name };

/** Everything that a run will do, in its order. */
export interface Plan {
  /** Steps whose result the rest depends on, such as creating the repository or suspending. The rest is planned again afterwards. */
  readonly setup: readonly Step[];
  /** Must precede the push. */
  readonly before: readonly Step[];
  /** With `sideBranch`, the commit goes there for review. `withdraws` marks one that undoes an earlier proposal. */
  readonly commit?: (Edit & { readonly sideBranch?: string | undefined; readonly withdraws?: boolean }) | undefined;
  /** Asks for the side branch to be merged. */
  readonly review: readonly Step[];
  readonly after: readonly Step[];
  readonly verify: readonly Step[];
  /** Removes a former login, once the source works with the new one. */
  readonly cleanup: readonly Step[];
  /** Applies that are left to the running Flux. */
  readonly deferred: readonly Step[];
  /** Whether the run may change Flux's health, so that the health observed before it no longer counts. */
  readonly affectsHealth: boolean;
}

export const emptyPlan: Plan = {
  setup: [],
  before: [],
  review: [],
  after: [],
  verify: [],
  cleanup: [],
  deferred: [],
  affectsHealth: false,
};

export function stepsOf({ setup, before, review, after, verify, cleanup }: Plan): Step[] {
  return [...setup, ...before, ...review, ...after, ...verify, ...cleanup];
}

export function only<Name extends Step['do']>(name: Name, steps: readonly Step[]): StepOf<Name>[] {
  return steps.filter((step): step is StepOf<Name> => step.do === name);
}

/** A step that sets all the annotations of one field manager. With no annotations, it removes them. */
export function markStep(
  ref: ObjectRef,
  manager: string,
  annotations: StepOf<'mark'>['annotations'],
  why?: string,
): StepOf<'mark'> {
  return { do: 'mark', ref, manager, annotations, why };
}

/** The same steps, with a progress message before the first and one after the last. */
export function withProgress(steps: readonly Step[], { starting, done }: Remarks): Step[] {
  return steps.map((step, index) => ({
    ...step,
    ...(index === 0 && starting && { starting }),
    ...(index === steps.length - 1 && done && { done }),
  }));
}

/** Neighbouring steps of one kind that run together. */
export type Batch<Name extends Step['do']> = readonly [StepOf<Name>, ...StepOf<Name>[]];

/** Undoes the approvals and suspensions among some steps, in reverse order. An object that an earlier run suspended stays so. */
export function releasing(steps: readonly Step[]): Step[] {
  const own = only('suspend', steps).filter(({ ref }) => !isSuspendedByUs(ref));
  return [
    ...own.map(({ ref, depth }): Step => ({ do: 'resume', ref, depth })),
    ...only('approve', steps).map(({ ref }): Step => ({ do: 'approve', ref, approval: null })),
  ].reverse();
}
