import type { ClusterReader } from '../../cluster/client.js';
import type { Comparison } from '../../flux/compare.js';
import type { Freshness } from '../../git/types.js';
import type { Releases } from '../../manifests/releases.js';
import type { InstallSpec } from '../../spec/install.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import type { Connections, Executor } from '../execute/executor.js';
import type { ClusterRun, Slotted } from '../model/connections.js';
import type { Facts, Probe } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { enforce } from '../model/finding.js';
import type { Files, PriorRun } from '../model/prior.js';
import type { Removal } from '../model/removal.js';
import type { Plan, Step } from '../model/step.js';
import { stepsOf } from '../model/step.js';
import type { Discovered } from '../render/settings.js';
import type { RenderInputs } from '../render/version.js';
import { isChange } from '../steps/table.js';
import { deletionsOf } from '../views/writes.js';
import type { Claims } from './claims.js';
import { forReviewer } from './reader.js';

/** A way of installing Flux: a bootstrap, or a direct install. The engine chooses it once, and no later stage asks which it is. */
export interface Method {
  /** Connects to whatever the method needs besides the cluster. It writes nothing. */
  open(run: SlottedRun): Promise<Run>;
  /** The settings of an existing install. With `followsBranch`, the branch is taken from the cluster too. */
  discover(run: SlottedRun, followsBranch: boolean): Promise<Discovered>;
  /** The cluster is undefined if it is gone. */
  openDestroy(run: Omit<SlottedRun, 'cluster'> & Connections, prior: PriorRun): Promise<DestroyRun>;
}

export interface SlottedRun extends ClusterRun {
  readonly withSlot: Slotted;
}

export interface PlanInputs extends RenderInputs {
  readonly claims: Claims;
  /** Whether a Kubernetes user who may write nothing is taken for a reviewer, and not refused. */
  readonly mayOnlyRead?: boolean;
  /** The findings for each cluster and commit, so that the clusters on one path do not all check each other anew. */
  readonly peerChecks: Map<string, Promise<Finding[]>>;
}

/** One install, with its connections open. */
export interface Run extends SlottedRun, Pick<Connections, 'host'> {
  readonly spec: { readonly install: InstallSpec };
  /** Observes, plans and guards. It writes nothing. */
  plan(inputs: PlanInputs, freshness?: Freshness): Promise<Planned>;
  /** Plans, and runs the plan up to its commit and pull request. `admit` may demand a new plan first. */
  deliver(inputs: PlanInputs, executor: Executor, admit: Admit): Promise<Delivered | PlanAgain>;
  /** Compares the cluster with the manifests that it should have. `remembered` files need no download if Git has them. */
  inspect(releases: Releases, remembered?: Files, freshness?: Freshness): Promise<Inspection>;
}

/** A plan that has passed every guard. */
export interface Planned {
  /** Undefined while a first install awaits review. */
  readonly facts: Facts | undefined;
  readonly plan: Plan;
  readonly forecast: Comparison;
  readonly version: string;
  /** Our files in Git, before the plan's commit and after it. */
  readonly files: Readonly<Record<'before' | 'after', Files>>;
  /** The release and each option that would change, a line each. */
  describeChanges(): string[];
}

/** The plan was not run. Once `setup` has run, a new one must be made. */
export interface PlanAgain {
  readonly setup: readonly Step[];
}

/** Decides whether a plan may run now. It returns undefined if so. */
export type Admit = (planned: Planned) => Promise<PlanAgain | undefined>;

export interface Delivered {
  readonly planned: Planned;
  /** Our commit, or the tip if the branch got none. */
  readonly commit?: string | undefined;
  readonly pushed?: boolean;
  /** The pull request, or else the side branch, in which a change awaits review. */
  readonly review?: string | undefined;
  /** Checks, once Flux is healthy, that the commit is still on the branch. */
  readonly confirm?: (() => Promise<void>) | undefined;
}

export interface Inspection {
  /** Those of our files that Git holds. */
  readonly files: Files;
  /** What converging would repair, a sentence each. */
  readonly drift: readonly string[];
  /** The Flux release in Git, or for a direct install the one that runs. */
  readonly version: string | undefined;
  readonly owner?: string | undefined;
  /** Whether the Flux folder has left Git, or the root has left the path. */
  readonly mayHaveMoved?: boolean;
  /** The live controllers. */
  readonly controllers: readonly KubeObject[];
  /** The live source and root. */
  readonly sync: readonly KubeObject[];
}

/** The connections and options of one destroy or uninstall. */
export interface DestroyRun extends Connections {
  readonly options: Pick<InstallSpec, 'namespace' | 'keepNamespace'> & Partial<Pick<InstallSpec, 'onDestroy'>>;
  /** Finds Flux's objects, and any findings that show this to be the wrong cluster. */
  observe(cluster: ClusterReader): Promise<{ readonly removal: Removal; readonly findings: Iterable<Finding> }>;
  readonly repository?: RepositoryRemoval;
}

/** The part of a destroy that is in Git and at the Git host. */
export interface RepositoryRemoval {
  readonly folder: string;
  /** `hasSynced` says whether the cluster is known to have synced the folder, or is gone. */
  plan(hasSynced: boolean): Promise<Plan>;
  /** Makes the plan's commit, and asks for its review. */
  commit(plan: Plan, executor: Executor): Promise<void>;
}

/** The stages that turn one method's facts into a plan. */
export interface Stages<Known extends Facts> {
  /** Whether this is the right cluster at all. If it is not, any other finding would be noise. */
  guardTarget?(facts: Known): Iterable<Finding>;
  plan(facts: Known, probe?: Probe): Plan;
  probe(plan: Plan): Promise<Probe>;
  guard(facts: Known, plan: Plan, probe: Probe, prior: PriorRun): Iterable<Finding>;
}

/** Plans twice: the probe checks the first plan against the servers, and the second plan uses its results. */
export async function planAndGuard<Known extends Facts>(
  facts: Known,
  stages: Stages<Known>,
  { prior, mayOnlyRead }: PlanInputs,
  { report }: Operation,
): Promise<Pick<Planned, 'plan' | 'forecast'>> {
  enforce(stages.guardTarget?.(facts) ?? [], report);
  const first = stages.plan(facts);
  const probed = await stages.probe(first);
  const probe = mayOnlyRead ? forReviewer(probed, first, report) : probed;
  // The probe of a plan that writes nothing can still find work: a failing login, `installFirst` or `waitFor`.
  const hasFoundWork = probe.loginError || probe.firstSteps?.length || probe.readers?.length;
  const isIdle = !first.commit && !stepsOf(first).some(isChange) && !hasFoundWork;
  const plan = isIdle ? first : stages.plan(facts, probe);
  enforce(stages.guard(facts, plan, probe, prior), report, deletionsOf(probe.forecast));
  return { plan, forecast: probe.forecast };
}
