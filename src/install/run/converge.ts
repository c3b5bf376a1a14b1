import { Refusals } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { Executor, Journal } from '../execute/executor.js';
import type { Lease } from '../execute/lease.js';
import type { ClusterRun } from '../model/connections.js';
import { isHealthy, isReady } from '../model/health.js';
import type { Files } from '../model/prior.js';
import type { Step } from '../model/step.js';
import { stepsOf } from '../model/step.js';
import { isAsObserved } from '../observe/live.js';
import type { Write } from '../steps/context.js';
import { isChange } from '../steps/table.js';
import { changedObjects, deletionsOf, logWrites } from '../views/writes.js';
import type { Admit, Delivered, PlanAgain, PlanInputs, Planned, Run } from './method.js';

export interface Converged {
  readonly version: string;
  /** Our commit, or the tip if the branch got none. */
  readonly commit: string | undefined;
  readonly pushed: boolean;
  /** The pull request, or else the side branch, in which a change awaits review. */
  readonly review: string | undefined;
  /** Our files, as the branch holds them. */
  readonly files: Files;
  /** What was written, in its order. */
  readonly steps: readonly Write[];
  /** The objects that were created or changed. */
  readonly applied: readonly string[];
  /** The objects that Flux prunes because of the run. */
  readonly deletions: readonly string[];
  /** False after a health warning, or if the run did not wait for health. */
  readonly healthy: boolean;
  readonly server: string;
}

/** Create, update, adopt and repair: closes whatever gap there is between the spec, Git and the cluster. */
export async function converge(open: () => Promise<Run>, inputs: PlanInputs, lease: Lease): Promise<Converged> {
  const journal = new Journal();
  for (let run = await open(); ; ) {
    const executor = new Executor({ ...run, lease }, journal);
    let isAdmitted = false;
    const admitting: Admit = async (planned) => {
      const again = await admit(run, lease, planned);
      isAdmitted ||= !again;
      return again;
    };
    const outcome = await run.deliver(inputs, executor, admitting).catch(async (error: unknown): Promise<PlanAgain> => {
      // A guard may have refused only because it saw another run's half-done work.
      if (error instanceof Refusals && (await lease.isTaken())) return { setup: [] };
      if (!isAdmitted) await executor.release();
      throw error;
    });
    if ('planned' in outcome) return finish(run, executor, outcome);
    // What another run has done meanwhile may make the setup needless.
    const isFree = outcome.setup.length > 0 && (await lease.tryAcquire());
    const setup = isFree ? outcome.setup : [];
    await lease.acquire();
    await executor.run(setup);
    // Reconnecting would lose the SSH key, which was read from the namespace that has now been deleted.
    const onlyWaited = setup.length > 0 && setup.every((step) => step.do === 'finish-deletion');
    if (!onlyWaited) run = await open();
  }
}

/** A plan runs only under the lease, and only if no other run has written since its facts were observed. */
async function admit(run: Run, lease: Lease, { plan, facts, files }: Planned): Promise<PlanAgain | undefined> {
  if (plan.setup.length > 0) return { setup: plan.setup };
  const pushes = plan.commit !== undefined && plan.commit.sideBranch === undefined;
  if (lease.isOurs || !facts || !(pushes || stepsOf({ ...plan, review: [] }).some(isChange))) return undefined;
  // A push fails by itself if the branch has moved. Without a push, we must plan again to see whether our files changed.
  const isCurrent =
    (pushes || files.before.size === 0) &&
    (await lease.tryAcquire(pushes ? run.spec.install.fluxFolder : undefined)) &&
    (await run.withSlot(() => isAsObserved(run.cluster, facts)));
  return isCurrent ? undefined : { setup: [] };
}

/** Runs the steps that follow the commit, and builds the result. */
async function finish(run: Run, executor: Executor, delivered: Delivered): Promise<Converged> {
  const { spec, cluster, operation } = run;
  const { journal } = executor;
  const { planned, commit, pushed = false, review } = delivered;
  const { facts, plan, forecast, version, files } = planned;
  await executor.run(plan.after);
  if (facts && !journal.steps.some((step) => step.do !== 'host' && isChange(step)))
    operation.report({ type: 'done', message: 'The cluster is up to date' });
  await executor.run(plan.verify);
  const healthy =
    facts !== undefined && (executor.results.healthy ?? (!plan.affectsHealth && isHealthy(facts.install, facts.live)));
  if (healthy && plan.verify.length === 0 && spec.install.healthCheck !== 'skip')
    operation.report({ type: 'done', message: 'Flux is running' });
  if (facts?.install.source) await removeFormerLogin(run, executor, facts.install.source, plan.cleanup);
  if (healthy) await delivered.confirm?.();

  logWrites(journal.writes, 'Done', operation);
  return {
    version,
    commit,
    pushed,
    review,
    files: plan.commit?.sideBranch ? files.before : files.after,
    steps: journal.writes,
    applied: changedObjects(journal.steps),
    deletions: deletionsOf(forecast),
    healthy,
    server: cluster.server,
  };
}

async function removeFormerLogin(
  { cluster, operation }: ClusterRun,
  executor: Executor,
  source: KubeObject,
  steps: readonly Step[],
): Promise<void> {
  if (steps.length === 0) return;
  if (isReady(await cluster.get(source))) return executor.run(steps);
  const summary = `The cluster keeps its former login, since ${describeObject(source)} does not yet work with the new one`;
  operation.report({ type: 'warning', summary, remedy: 'Run again once it does.' });
}
